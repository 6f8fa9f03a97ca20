import pytest

from kgreason.errors import InputError
from kgreason.runs.recipe import load_recipe, parse_changes, recipe_names
from kgreason.runs.settings import RunSettings

BASE = 'models = ["qagnn", "qagnn-ibks"]\ndata.train = "starter:train"\n'


@pytest.fixture
def runs(tmp_path):
    def expand(text="", *assignments, models=(), base=BASE):
        (tmp_path / "mine.toml").write_text(base + text)
        recipe = load_recipe(tmp_path / "mine.toml", parse_changes(assignments))
        return {run.name.removeprefix("mine/"): run.settings for run in recipe.runs(models)}

    return expand


@pytest.mark.parametrize("name", recipe_names())
def test_every_shipped_recipe_expands(name):
    assert all(run.name.startswith(f"{name}/{run.settings.model}") for run in load_recipe(name).runs())


def test_extending_inherits_settings_key_by_key_but_not_the_sweep(runs, tmp_path):
    parent = (
        'seeds = [0, 1]\ntraining = { epochs = 3, batch_size = 5 }\ngrid = { "selector.beta" = [1, 2] }\n[variants.a]'
    )
    (tmp_path / "parent.toml").write_text(BASE + parent)
    found = runs("training.epochs = 7", base='extends = "parent.toml"\n')
    assert list(found) == ["qagnn", "qagnn-ibks"]
    assert (found["qagnn"].training.epochs, found["qagnn"].training.batch_size) == (7, 5)
    assert runs(base='extends = "starter"\n')["qagnn"].data.dev == "starter:dev"


def test_who_wins(runs):
    layers = [
        "training.epochs = 1",
        "overrides.qagnn.training.epochs = 2",
        "overrides.qagnn-ibks.training.epochs = 3",
        "variants.a.training.epochs = 4",
        "grid.training.epochs = [5]",
    ]
    for count, expected in enumerate([(1, 1), (2, 2), (2, 3), (4, 4), (5, 5)], 1):
        text = "\n".join(layers[:count])
        assert tuple(settings.training.epochs for settings in runs(text).values()) == expected
        assert {settings.training.epochs for settings in runs(text, "training.epochs=6").values()} == {6}


def test_variants_seeds_and_the_grid_multiply_and_name_their_runs(runs):
    text = """seeds = [3, 4]
    grid = { "selector.beta" = [0.1, 1e-5] }
    variants = { plain = {}, "p1-0.5" = { models = ["rgcn-ibks"], selector.p1 = 0.5 } }"""
    found = runs(text)
    assert list(found) == [
        f"{name}{seed}"
        for name in [
            "qagnn+plain",
            *(f"{start}+beta={beta}" for start in ("qagnn-ibks+plain", "rgcn-ibks+p1-0.5") for beta in (0.1, 1e-5)),
        ]
        for seed in ("", "+seed4")
    ]
    last = found["rgcn-ibks+p1-0.5+beta=1e-05+seed4"]
    assert (last.model, last.seed, last.selector.p1, last.selector.beta) == ("rgcn-ibks", 4, 0.5, 1e-5)
    assert list(runs(text, "seed=9", models=["gsc"])) == ["gsc+plain"]


def test_a_changed_setting_narrows_the_grid_so_that_names_stay_true(runs):
    found = runs("grid.selector.beta = [1, 2]", "selector.beta=3", "model=qagnn-ibks")
    assert {name: settings.selector.beta for name, settings in found.items()} == {"qagnn-ibks+beta=3": 3}


def test_a_single_seed_counts_in_a_file_as_on_the_command_line(runs):
    assert runs("seed = 3")["qagnn"].seed == runs("seeds = [1, 2]", "seed=3")["qagnn"].seed == 3


def test_changing_one_value_of_a_schedule_leaves_its_other_defaults(runs):
    default = RunSettings(model="qagnn", data={"train": ""})
    changed = runs("", "encoder.schedule.micro_batch_size=2", "dictionary.pretraining.schedule.epochs=2")["qagnn"]
    assert changed.encoder.schedule == default.encoder.schedule.model_copy(update={"micro_batch_size": 2})
    assert changed.dictionary.pretraining.schedule == default.dictionary.pretraining.schedule.model_copy(
        update={"epochs": 2}
    )


def test_values_are_toml_or_else_text():
    texts = ["a.b = 3", "b=1e-3", "c=true", "d=[1, 2]", "e=csqa:dev", 'f="7"', "g=C:\\my data\\x=1.csv", "h=007"]
    values = [3, 0.001, True, [1, 2], "csqa:dev", "7", "C:\\my data\\x=1.csv", "007"]
    assert parse_changes(texts) == dict(zip(["a.b", *"bcdefgh"], values, strict=True))


def test_none_gives_the_default_again(runs):
    found = runs("training.patience = 2\ngrid.selector.beta = [1, 2]", "training.patience=none", "grid=none")
    assert found["qagnn-ibks"].training.patience is None


def test_files_are_found_beside_the_recipe_or_from_the_command_line_and_names_stay_names(runs, tmp_path, monkeypatch):
    for folder in ("encoder", "other", "starter", "elsewhere/scorer"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "elsewhere")
    text = 'data.graph = "starter"\nencoder.name = "encoder"\noverrides.qagnn-ibks.encoder.name = "other"'
    plain, selecting = runs(text, "retrieval.relevance_lm=scorer").values()
    found = [plain.data.graph, plain.encoder.name, selecting.encoder.name, plain.retrieval.relevance_lm]
    assert found == ["starter", *(str(tmp_path / name) for name in ("encoder", "other", "elsewhere/scorer"))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trainig.epochs = 1", "Unknown setting 'trainig'"),
        ("training.epoch = 1", "Unknown setting 'training.epoch'"),
        ("training.epochs = 0", "Bad value 0 for 'training.epochs'"),
        ("training.learning_rate = nan", "Bad value nan"),
        ("training = 3", "Bad value 3 for 'training'"),
        ('encoder.tuning = "some"', "'frozen', 'lora' or 'full'"),
        ("seeds = []", "'seeds'"),
        ("overrides.rgcn.selector.p1 = 1", "Bad value 1 for 'selector.p1'"),
        ("overrides.rgcn = 1", "'overrides.rgcn'"),
        ('variants = { a = {}, b = { models = ["rgcn"], selector.bta = 1 } }', "Unknown setting 'selector.bta'"),
        ('variants.a.models = "rgcn"', "'variants.a.models'"),
        ("variants.a.seed = 1", "List `seeds`"),
        ("grid.seed = [1, 2]", "List `seeds`"),
        ('variants = { "a b" = {}, a-b = { training.epochs = 1 } }', "Two different runs"),
        ("grid.selector.beta = [1, -1]", "Bad value -1 for 'selector.beta'"),
        ("grid.selector.beta = []", "'grid.selector.beta'"),
        ("grid.selector.beta = 1", "'grid.selector.beta'"),
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "missing"', "no recipe 'missing'.*starter"),
        ("epochs 3", "not UTF-8 TOML.*line 3"),
    ],
)
def test_a_fault_anywhere_is_refused_even_if_the_chosen_model_would_not_meet_it(runs, text, message):
    with pytest.raises(InputError, match=message):
        runs(text, models=["qagnn"])


def test_other_refusals(runs):
    with pytest.raises(InputError, match="KEY=VALUE"):
        parse_changes(["epochs"])
    with pytest.raises(InputError, match="'data' is required"):
        runs(base='models = ["text"]')
    with pytest.raises(InputError, match="No variant"):
        runs('variants.a.models = ["rgcn"]', models=["gsc"])
    with pytest.raises(InputError, match="cannot name a folder"):
        load_recipe("starter", name="..")
