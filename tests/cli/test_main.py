"""Exit codes, messages and standard output, whatever the command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kgreason.cli.main import kgreason
from kgreason.storage import ROOT

COMMAND = [sys.executable, "-m", "kgreason"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["questions", "missing.csv"], "missing.csv"),
        (["questions", "starter:test"], "starter:dev"),
        (["questions", "starter:dev", "--index-base", 2], "--index-base"),
        (["graph", "wikidata"], "'wikidata'"),
        (["predict", "starter/nothing", "--questions", "starter:dev"], "starter/qagnn-ibks"),
        (["predict", "starter/qagnn"], "--questions"),
        (["predict", "starter/qagnn", "--questions", "starter:dev", "--map-relation", "makes"], "OLD=NEW"),
        (["predict", "x", "--questions", "y", "--map-relation", "a=IsA", "--drop-relation", "a"], "more than once"),
        (["explain", "starter/qagnn", "--question", "Why?", "--choice", "one"], "2 to 26"),
        (["explain", "starter/qagnn", "--question", "Why?", "--choice", "a", "--choice", "b", "--drop", "a,b"], "TAIL"),
        (["explain", "starter/qagnn", "--question", "Why?", "--choice", "a", "--format", "pdf"], "'pdf'"),
        (["train", "stater"], "starter"),
        (["train", "--set", "training.epocs=1"], "training.epocs"),
        (["train", "--set", "epochs"], "KEY=VALUE"),
        (["dashboard", "--port", 0], "--port"),
        (["serve"], "'serve'"),
    ],
)
def test_bad_input_gives_one_line_that_names_the_cause(run, arguments, cause):
    message = run(*arguments).refusal
    assert cause in message and message.count("\n") == 1


def test_a_cache_folder_that_cannot_be_made_is_named(run, farm, monkeypatch):
    monkeypatch.setenv("KGREASON_HOME", str(farm / "inside a file"))
    message = run("graph", farm).refusal
    assert "inside a file" in message and "KGREASON_HOME" in message


@pytest.mark.parametrize("fault", [ZeroDivisionError, EOFError])
def test_our_own_faults_keep_their_traceback(run, monkeypatch, fault):
    def fail(source):
        raise fault

    monkeypatch.setattr("kgreason.graph.sources.open_graph", fail)
    with pytest.raises(fault):
        run("graph", "starter")


def test_text_is_utf8_in_any_locale_and_cannot_steer_a_terminal(tmp_path):
    text = "Café \x1b[2J \x9b31m \u202e 猫?"
    (tmp_path / "q.jsonl").write_text(json.dumps({"question": text, "choices": ["a", "b"]}))
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([*COMMAND, "questions", tmp_path / "q.jsonl"], env=environment).decode()
    assert "Café" in printed and "猫" in printed and printed.rstrip("\n").isprintable()
    assert json.loads(printed)["question"] == text


def test_a_name_in_a_message_cannot_steer_a_terminal(run):
    assert "\\u001b[2Jx.csv" in run("questions", "\x1b[2Jx.csv").refusal


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "questions", "starter:dev"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gives_one_message():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*COMMAND, "questions", "starter:dev"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert "No space left" in result.stderr and result.stderr.count("\n") == 1


def test_help_lists_the_commands(run):
    outcome = run()
    assert outcome.status == 0 and all(f"\n  {name} " in outcome.out for name in kgreason.commands)


def test_the_manual_has_exactly_the_options_that_exist():
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    parameters = [parameter for command in kgreason.commands.values() for parameter in command.params]
    options = {flag for parameter in parameters for flag in parameter.opts + parameter.secondary_opts if "--" in flag}
    assert set(re.findall(r"--[a-z][a-z-]*", manual)) == options | {"--help", "--version"}
