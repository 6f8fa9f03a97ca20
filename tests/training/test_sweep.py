import json
import shutil
from dataclasses import replace
from statistics import mean

import pytest

from kgreason.data.questions import load_questions
from kgreason.errors import InputError
from kgreason.progress import listen
from kgreason.runs.recipe import load_recipe
from kgreason.runs.store import open_checkpoint
from kgreason.training import predictor, sweep
from kgreason.training.evaluation import evaluate
from kgreason.training.predictor import load_predictor
from kgreason.training.sweep import train
from tests.farmyard import TRIPLES, contents, questions, write_encoder, write_graph, write_questions

TUNED = {"encoder.tuning": "lora"}


def no_training():
    return listen(lambda label, *_: "epoch" in label and pytest.fail(f"{label} started"))


@pytest.mark.parametrize("model", ["qagnn-ibks", "greaselm"])
@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("tuning", ["frozen", "lora", "full"])
def test_every_kind_of_tuning_trains_saves_and_loads(farm, tuning, joint, model):
    encoder = {"tuning": tuning, "joint": joint, "packed": model != "greaselm"}
    checkpoint = farm.train({"model": model, "encoder": encoder})
    adapters, tuned = checkpoint.adapters(), tuning != "frozen"
    inside = {name: array for name, array in checkpoint.weights().arrays.items() if name.startswith("encoder.")}
    assert (list(adapters), bool(inside)) == (["text"] * (tuned and not joint), tuned and joint)
    stored = inside or (adapters["text"].arrays if adapters else {})
    assert any("word_embeddings" in name for name in stored) == (tuning == "full")
    moved = [array.any() for name, array in stored.items() if "lora_B" in name]
    assert moved == [True] * 12 * (tuning == "lora")
    dev = load_questions(farm.folder / "dev.jsonl")
    assert evaluate(load_predictor(checkpoint), dev, controls=True) == checkpoint.record.metrics["dev"]


def test_a_seed_gives_one_result_and_the_test_answers_play_no_part(farm, monkeypatch):
    changes = TUNED | {"data.test": str(farm.folder / "test.jsonl")}
    write_questions(farm.folder / "test.jsonl", questions("Bee. "))
    first = farm.train(changes).record
    write_questions(farm.folder / "test.jsonl", [replace(q, answer=0) for q in questions("Bee. ")])
    monkeypatch.setenv("KGREASON_HOME", str(farm.folder / "another home"))
    second = farm.train(changes).record
    assert (second.weights, second.adapters, second.metrics["dev"]) == (
        first.weights,
        first.adapters,
        first.metrics["dev"],
    )
    assert second.metrics["test"].fingerprint != first.metrics["test"].fingerprint
    other = farm.train(changes | {"seed": 1}).record
    assert other.weights != first.weights and other.adapters == first.adapters


def test_a_finished_run_is_skipped_and_a_damaged_one_is_repaired(farm, capsys):
    first = farm.train(TUNED).record
    before = contents(farm.out)
    with no_training():
        assert farm.train(TUNED | {"training.micro_batch_size": 2, "backbones.rgcn.width": 4}).record == first
    assert contents(farm.out) == before and "is up to date" in capsys.readouterr().err
    for path in (path for path in before if path.endswith(".safetensors")):
        (farm.out / path).write_bytes(before[path][:-1])
        assert load_predictor(farm.train(TUNED)).weights.hash == first.weights


CHANGES = {
    "an answer": lambda at: write_questions(at / "train.jsonl", [replace(q, answer=1) for q in questions()]),
    "a question": lambda at: write_questions(at / "train.jsonl", questions("Cow. ")),
    "the graph": lambda at: write_graph(at / "farm.csv", TRIPLES[1:]),
    "the encoder": lambda at: write_encoder(at / "encoder", seed=1) and None,
    "retrieval": lambda at: {"retrieval.max_nodes": 3},
    "reading": lambda at: {"encoder.pooling": "first"},
    "tuning": lambda at: {"encoder.schedule.learning_rate": 0.02},
    "the selector": lambda at: {"selector.p2": 0.6},
}


@pytest.mark.parametrize("change", CHANGES)
def test_after_a_change_warm_caches_give_what_empty_ones_do(farm, monkeypatch, change):
    monkeypatch.setattr(predictor, "_CACHE_FROM", 1)
    before = farm.train(TUNED).record
    changes = TUNED | (CHANGES[change](farm.folder) or {})
    warm = farm.train(changes).record
    monkeypatch.setenv("KGREASON_HOME", str(farm.folder / "another home"))
    cold = farm.train(changes, out=farm.folder / "another out").record
    assert warm.weights != before.weights
    assert [epoch.loss for epoch in warm.curve] == pytest.approx([epoch.loss for epoch in cold.curve], abs=1e-3)
    assert warm.adapters == cold.adapters


def test_a_checkpoint_refuses_an_encoder_folder_that_has_changed_or_gone(farm):
    checkpoint = farm.train()
    write_encoder(farm.folder / "encoder", seed=1)
    for work in (lambda: load_predictor(checkpoint), lambda: farm.train({"start_from": "farm"}, name="next")):
        with pytest.raises(InputError, match="encoder, which has changed"):
            work()
    shutil.rmtree(farm.folder / "encoder")
    with pytest.raises(InputError, match="no longer there"):
        load_predictor(checkpoint)
    write_encoder(farm.folder / "encoder")
    assert load_predictor(checkpoint).weights.hash == checkpoint.record.weights


def test_a_replaced_run_is_kept_announced_and_opens(farm, capsys):
    old = farm.train(TUNED).record
    farm.train({"data.limit": 2})
    (kept,) = (farm.out / "replaced" / old.name).iterdir()
    accuracy = old.metrics["dev"].accuracy
    assert f"replaces an earlier run ({accuracy:.1%} on dev.jsonl), which is kept in {kept}" in capsys.readouterr().err
    assert evaluate(load_predictor(kept), load_questions(farm.folder / "dev.jsonl"), True) == old.metrics["dev"]


def test_the_grid_is_chosen_by_mean_dev_accuracy_and_rerun_for_nothing(farm):
    # The test set has dev's questions with wrong answers, so the point that learns is the worst on it.
    wrong = farm.folder / "test.jsonl"
    write_questions(wrong, [replace(q, answer=int(not q.answer)) for q in questions("The animal. ")])
    grid = {"training.learning_rate": [1e-7, 0.02, 1e-6]}
    recipe = farm.recipe({"seeds": [0, 1], "grid": grid, "training.epochs": 20, "data.test": str(wrong)})
    *runs, chosen = train(recipe, ["qagnn"], farm.out)
    dev, test = (
        [mean(r.metrics[split].accuracy for r in runs[i : i + 2]) for i in (0, 2, 4)] for split in ("dev", "test")
    )
    assert dev[1] > max(dev[::2]) and test[1] < min(test[::2])
    assert chosen == runs[2].model_copy(update={"name": "farm/qagnn"})
    before = contents(farm.out)
    (farm.out / "farm/qagnn" / f"{chosen.weights}.safetensors").unlink()
    with no_training():
        assert train(recipe, ["qagnn"], farm.out) == [*runs, chosen]
    assert contents(farm.out).items() >= before.items()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": ["qagnn", "qagn"]}, "no model 'qagn'"),
        ({"models": ["qagnn", "text-ibks"]}, "reads no edges"),
        ({"models": ["qagnn", "greaselm"]}, "encoder.packed=false"),
        ({"overrides.qagn.training.epochs": 1}, "no model 'qagn'"),
        ({"overrides.rgcn.backbones.rgcn.depth": 1}, "Unknown setting 'backbones.rgcn.depth'"),
        ({"variants": {"a": {}, "b": {"backbones.qagnn.heads": 3}}}, "multiple of its 3 heads"),
        ({"variants": {"a": {}, "b": {"data.test": "./missing.csv"}}}, "no file missing.csv"),
        ({"variants": {"a": {}, "b": {"start_from": "missing"}}}, "start_from=none"),
        ({"data.graph": "missing.csv"}, "neither a file"),
        ({"data.layout.answers": "x"}, "Unknown setting 'data.layout.answers'"),
        ({"data.layout.index_base": 2}, "index.base"),
        ({"encoder.name": "./no/such/folder"}, "neither a folder"),
        ({"retrieval.concept_encoder": "./no/such/folder"}, "neither a folder"),
        ({"retrieval.relevance_lm": "./no/such/folder"}, "neither a folder"),
        (
            {"dictionary": {"injection": "concat", "source": "starter", "encoder": "./no/such/folder"}},
            "neither a folder",
        ),
        ({"dictionary": {"injection": "concat", "source": "missing.csv"}}, "no dictionary"),
    ],
)
def test_what_can_be_checked_is_refused_before_any_training(farm, changes, message):
    with no_training(), pytest.raises(InputError, match=message):
        farm.train(TUNED | changes)


def test_unanswered_questions_and_an_unwritable_folder_are_refused_before_any_training(farm):
    (farm.folder / "open.jsonl").write_text(json.dumps({"id": "x", "question": "Bee?", "choices": ["hen", "cow"]}))
    with no_training(), pytest.raises(InputError, match="have no answer"):
        farm.train({"data.test": str(farm.folder / "open.jsonl")})
    with no_training(), pytest.raises(InputError, match="Cannot write checkpoints"):
        farm.train(out=farm.folder / "farm.csv" / "out")


@pytest.mark.parametrize(
    ("training", "what"),
    [({"learning_rate": 1e30}, "loss is"), ({"learning_rate": 1e6, "epochs": 1, "batch_size": 99}, "weights are")],
)
def test_divergence_stops_with_one_message_and_changes_no_checkpoint(farm, training, what):
    farm.train()
    before = contents(farm.out)
    with pytest.raises(InputError, match=f"the {what} no longer finite.*Lower the learning rate"):
        farm.train({"training": training})
    assert contents(farm.out) == before


def test_starting_from_a_checkpoint_on_a_graph_with_some_of_its_relations_in_any_spelling(farm):
    start = farm.train(TUNED).record
    write_graph(farm.folder / "part.csv", [(h, r.upper(), t) for h, r, t in TRIPLES if r != "IsA"])
    changes = TUNED | {
        "start_from": "farm",
        "data.graph": str(farm.folder / "part.csv"),
        "training.learning_rate": 1e-12,
    }
    checkpoint = farm.train(changes, name="next")
    record = checkpoint.record
    assert (record.weights, record.adapters, record.best_epoch) == (start.weights, start.adapters, 0)
    assert load_predictor(checkpoint).graph.fingerprint == record.graph.fingerprint
    with pytest.raises(InputError, match=r"another encoder\.tuning"):
        farm.train({"start_from": "farm"}, name="next")


@pytest.mark.parametrize("joint", [False, True])
def test_on_a_graph_with_other_relations_only_the_encoder_is_reused(farm, capsys, joint):
    tuning = TUNED | {"encoder.joint": joint}
    start = farm.train(tuning)
    write_graph(farm.folder / "more.csv", [*TRIPLES, ("cow", "fears", "bee")])
    changes = {"start_from": "farm", "data.graph": str(farm.folder / "more.csv"), "data.dev": "none"}
    checkpoint = farm.train(tuning | changes | {"encoder.frozen_epochs": 2}, name="next")
    assert "other relations than farm/qagnn-ibks, so only its encoder is reused" in capsys.readouterr().err
    record, old, new = checkpoint.record, start.weights().arrays, checkpoint.weights().arrays
    assert (record.adapters, record.train_questions, record.metrics["dev"].questions) == (start.record.adapters, 15, 3)
    assert [(new[name] == old[name]).all() for name in old if name.startswith("encoder.")] == [True] * 24 * joint
    assert "fears" in load_predictor(checkpoint).graph.relations


def test_a_recipe_may_ship_its_metrics_without_its_weights(farm, monkeypatch):
    monkeypatch.setattr(sweep, "SHIPPED", farm.out)
    assert farm.train(TUNED | {"ship_weights": False}).record.weights is None
    assert list(contents(farm.out)) == ["farm/qagnn-ibks/checkpoint.json"]
    farm.train({"ship_weights": False}, out=farm.folder / "mine")
    assert open_checkpoint(farm.folder / "mine/farm/qagnn-ibks").weights().arrays


def test_the_starter_trains_without_wordnet_or_a_download(empty_home, monkeypatch):
    monkeypatch.delenv("KGREASON_DATA", raising=False)
    monkeypatch.setenv("WNSEARCHDIR", str(empty_home))
    monkeypatch.setattr("requests.get", lambda *_, **__: pytest.fail("A download started."))
    recipe = load_recipe("starter", {"data.limit": 16, "training.epochs": 1})
    (record,) = train(recipe, ["inferem-ibks"], empty_home / "out")
    assert record.adapters == open_checkpoint("csqa-small/inferem-ibks").record.adapters
