import json
import shlex
from dataclasses import replace

import numpy as np
import pytest

from kgreason.cli.main import main
from kgreason.runs import store
from kgreason.runs.checkpoint import Metrics, pack_outcomes
from kgreason.runs.published import NOT_RUN, read_papers
from kgreason.runs.recipe import load_recipe
from kgreason.runs.report import build_report
from kgreason.runs.results import Results, stored_results
from kgreason.runs.tables import Point, Table

BASE = store.read_record(store.SHIPPED / "starter" / "qagnn")
EXPERIMENTS = [experiment for paper in read_papers() for experiment in paper.experiments]


def record(name, correct, seed=0, questions="q", **settings):
    """A record that got the questions in `correct` right, of 100."""
    outcomes = np.isin(np.arange(100), list(correct))
    dev = Metrics(
        name="made up",
        fingerprint=questions,
        questions=100,
        accuracy=outcomes.mean(),
        edge_save_ratio=0.25,
        truncated=0,
        coverage=0.9,
        correct=pack_outcomes(outcomes),
    )
    settings |= {"model": name.split("/")[1].split("+")[0], "seed": seed}
    return BASE.model_copy(
        update={"name": name, "metrics": {"dev": dev}, "settings": BASE.settings.model_copy(update=settings)}
    )


def results_of(*records):
    results = Results()
    for one in records:
        results.add(one)
    return results


def table(results, title, paper="", **match):
    """The one row of a table whose cells match, as a dictionary, or the whole table."""
    sections = [section for section in build_report(results) if paper in section.title]
    found = next(table for section in sections for table in section.tables if table.title.startswith(title))
    if not match:
        return found
    rows = [dict(zip(found.columns, row, strict=True)) for row in found.rows]
    (row,) = [row for row in rows if match.items() <= row.items()]
    return row


@pytest.fixture
def results():
    return results_of(
        record("csqa-seeds/qagnn", range(2, 54), seed=1),
        record("csqa-seeds/qagnn+seed2", range(54), seed=2),
        record("csqa-seeds/qagnn-ibks", range(56), seed=1),
        record("csqa-small/qagnn", range(50)),
        record("csqa-small/qagnn-ibks", range(5, 65)),
        record("csqa-small/text", range(40)),
        record("copy/qagnn", range(50)),
        record("other-setting/qagnn", range(99), seed=3, start_from="elsewhere"),
        record("other-questions/qagnn", range(99), seed=4, questions="other"),
    )


def test_seeds_are_grouped_by_settings_and_data_across_recipes(results):
    row = table(results, "Seeds", Checkpoint="csqa-small/qagnn")
    assert row["Dev"] == "52.0 ±2.0 (3)"
    noise = results.seed_noise(results.records["csqa-small/qagnn"])
    assert (noise.seeds, noise.fixed, noise.broken) == (3, pytest.approx(10 / 3), pytest.approx(2 / 3))
    assert (noise.share, row["Disagree"]) == (pytest.approx(0.04), "4.0")
    assert results.seed_noise(results.records["csqa-small/text"]) is None


def test_gains_are_paired(results):
    row = table(results, "With selection", Checkpoint="csqa-small/qagnn-ibks")
    # (16 - 6) / 102 ± 1.96 √((22 / 102 - (10 / 102)²) / 102)
    assert (row["Gain"], row["Fixed"], row["Broken"], row["95% interval"]) == ("+10.0", "15", "5", "+1.0 to +18.6")
    assert row["Gain over seeds"] == "+7.0 ±4.2 (2)"
    assert table(results, "With the graph", Checkpoint="csqa-small/qagnn")["Gain"] == "+10.0"


def test_runs_on_different_questions_are_never_paired():
    results = results_of(record("a/qagnn", range(9)), record("a/qagnn-ibks", range(50), questions="other"))
    assert build_report(results)[1].tables == []


def test_ours_stand_beside_the_published_and_the_rest_is_not_run(results):
    row = table(results, "Table 4", Model="QA-GNN", Split="dev")
    assert (row["csqa-small"], row["Paper, RoBERTa-large"]) == ("52.0 ±2.0 (3)", "76.54 ±0.21")
    assert row["csqa-roberta-large"] == NOT_RUN
    row = table(results, "Table 4", Model="QA-GNN + IBKS", Split="test")
    assert (row["csqa-small"], row["Paper, BERT-large"]) == ("not measured", "62.33 ±1.53")
    whole = table(results, "Table 4")
    assert "kgreason train csqa-small --model rgcn --model rgcn-ibks --model mhgrn --model mhgrn-ibks" in whole.commands
    assert all(word in whole.notes[-1] for word in (BASE.graph.name, BASE.settings.encoder.name, BASE.device))


def test_a_figure_has_points_only_where_we_ran_it():
    depth = table(results_of(record("csqa-depth/inferem+layers=2", range(45))), "Figure 5", "InferEM")
    assert depth.points == [Point("Accuracy", "2", 45), Point("Coverage", "2", 90)]


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda experiment: experiment.title.partition(":")[0])
def test_each_printed_command_trains_the_cells_that_it_stands_for(experiment):
    trained = set()
    for command in table(Results(), experiment.title).commands:
        program, verb, recipe, *options = shlex.split(command)
        assert (program, verb, set(options[::2])) == ("kgreason", "train", {"--model"})
        for run in load_recipe(recipe).runs(options[1::2]):
            # A grid's best point is also saved under the name without a point.
            trained |= {run.name, replace(run, point="", extra_seed=False).name}
    assert {name for row in experiment.rows for name in experiment.names(row) if name} <= trained
    ours = sum(bool(column.run) for column in experiment.columns)
    for row in experiment.rows:
        assert len(experiment.names(row)) == ours
        assert len(row.published) in (0, (len(experiment.columns) - ours) * len(experiment.measures))


def test_inferem_has_a_dictionary_wherever_the_table_says_so():
    experiment = next(experiment for experiment in EXPERIMENTS if experiment.title.startswith("Table 1:"))
    for row in experiment.rows[-2:]:
        for name in filter(None, experiment.names(row)):
            runs = load_recipe(name.partition("/")[0]).runs(["inferem"])
            settings = next(run.settings for run in runs if replace(run, point="").name == name)
            assert (settings.dictionary.injection != "none") == {"InferEM": True, "InferEM*": False}[row.title], name


def test_local_runs_are_marked_and_a_damaged_one_hides_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(store, "SHIPPED", tmp_path)
    files = {
        "a/qagnn": record("a/qagnn", range(10)).model_dump_json(),
        "local/a/qagnn": record("a/qagnn", range(30)).model_dump_json(),
        "a/text": "{",
    }
    for name, content in files.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / store.RECORD).write_text(content)
    assert stored_results().local == ["a/qagnn"]
    with pytest.raises(SystemExit):
        main(["report", "--json"])
    checkpoints = json.loads(capsys.readouterr().out)[0]
    assert checkpoints["tables"][0]["rows"] == [["a/qagnn", "30.0", "25.0"]]
    assert "Trained locally: a/qagnn." in checkpoints["tables"][0]["notes"] and "damaged" in checkpoints["note"]


def test_names_stay_text_in_markdown():
    lines = Table("T", ["Name", "N"], [["a|b\n<i>![x](y)", "1"]]).markdown().splitlines()
    assert lines[-1] == r"| a\|b \<i>!\[x](y) | 1   |" and len({len(line) for line in lines[2:]}) == 1


def test_runs_are_seeds_of_one_model_whatever_the_parts_that_it_does_not_use():
    results = stored_results()
    runs = results.seeds(results.records["csqa-small/qagnn"])
    assert [run.settings.seed for run in runs] == [0, 1, 2]
