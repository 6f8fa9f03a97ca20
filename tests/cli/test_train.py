import subprocess
import sys

import pytest
import torch

from kgreason.progress import listen
from kgreason.runs.store import read_record
from kgreason.storage import ROOT
from tests.checkpoints import RECIPE

QUICK = ["--model", "qagnn", "--set", "training.epochs=2"]


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.toml").write_text(RECIPE)
    return ["train", tmp_path / "tiny.toml", *QUICK, "--out", tmp_path / "out"]


def test_own_files_train_the_default_recipe_and_the_result_runs_anywhere(run, quiz, farm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = run("train", *QUICK, "--questions", "My quiz.csv", *quiz[1:], "--graph", "farm.csv", "--out", "out")
    assert outcome.status == 0, outcome.err
    folder = tmp_path / "out" / "My-quiz" / "qagnn"
    record = read_record(folder)
    assert (record.train_questions, record.metrics["dev"].questions, list(record.metrics)) == (3, 1, ["dev"])
    assert (record.settings.data.train, record.graph.source) == (str(quiz[0]), str(farm))
    assert "My-quiz/qagnn" in outcome.out and str(tmp_path / "out") in outcome.out
    assert "epoch 2" in outcome.err and "epoch" not in outcome.out
    monkeypatch.chdir(folder)
    assert run("predict", ".", "--questions", *quiz).lines[0]["graph"] == "farm.csv"


@pytest.mark.parametrize(
    ("file", "options", "name"),
    [
        ("Starter.csv", [], "own-Starter"),
        ("csqa small.csv", [], "own-csqa-small"),
        ("replaced.csv", [], "own-replaced"),
        ("bees.csv", ["--name", "starter"], "starter"),
    ],
)
def test_own_questions_take_a_shipped_name_only_when_told_to(run, tiny, quiz, farm, tmp_path, file, options, name):
    questions = quiz[0].rename(tmp_path / file)
    outcome = run(*tiny, "--questions", questions, "--dev", questions, *quiz[1:], "--graph", farm, *options)
    assert outcome.status == 0, outcome.err
    assert [folder.name for folder in (tmp_path / "out").iterdir()] == [name]
    assert read_record(tmp_path / "out" / name / "qagnn").metrics["dev"].questions == 4


def test_another_graph_alone_gets_its_own_name_too(run, tiny, farm, tmp_path):
    assert run(*tiny, "--graph", farm).status == 0
    assert read_record(tmp_path / "out" / "tiny-farm" / "qagnn").graph.name == "farm.csv"


def test_own_questions_need_a_graph(run, tiny, quiz):
    assert "--graph" in run(*tiny, "--questions", *quiz).refusal


def test_ctrl_c_is_quiet_and_the_same_command_resumes(run, tiny):
    def interrupt(label, done, total):
        if "epoch 2/" in label:
            raise KeyboardInterrupt

    with listen(interrupt):
        stopped = run(*tiny, "--set", "seed=71")
    assert (stopped.status, stopped.out) == (130, "") and "resumes" in stopped.err
    resumed = run(*tiny, "--set", "seed=71")
    assert resumed.status == 0 and "resuming at step 3" in resumed.err


def test_running_out_of_memory_names_the_settings_that_help(run, tiny):
    with listen(lambda label, done, total: "epoch" in label and torch.empty(2**58)):
        message = run(*tiny, "--set", "seed=72").refusal
    assert "training.micro_batch_size" in message and "encoder.schedule.micro_batch_size" in message


def test_the_script_is_the_command():
    result = subprocess.run([sys.executable, ROOT / "train.py", "--set", "sed=1"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, "Error: Unknown setting 'sed'.\n")
