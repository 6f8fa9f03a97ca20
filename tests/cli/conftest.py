import json
from dataclasses import dataclass

import pytest

from kgreason.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def refusal(self):
        assert (self.status, self.out) == (2, "")
        assert self.err.count("Error: ") == 1 and "Traceback" not in self.err
        return self.err.partition("Error: ")[2]


@pytest.fixture
def run(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def quiz(tmp_path):
    path = tmp_path / "My quiz.csv"
    path.write_text(
        "Frage;Links;Rechts;Nr\n"
        "What does a bee make?;honey;milk;1\n"
        "What does a cow give?;honey;milk;2\n"
        "Where does a bee live?;barn;hive;2\n"
        "Where does a cow live?;barn;hive;1\n",
        encoding="utf-8",
    )
    columns = ["--question-column", "Frage", "--choice-column", "Links", "--choice-column", 3, "--answer-column", "Nr"]
    return [path, *columns]


@pytest.fixture
def farm(tmp_path):
    path = tmp_path / "farm.csv"
    path.write_text(
        "head,relation,tail\nbee,makes,honey\ncow,makes,milk\nbee,AtLocation,hive\ncow,AtLocation,barn\n"
        "cow,fears,bee\nbee,makes,honey\n"
    )
    return path
