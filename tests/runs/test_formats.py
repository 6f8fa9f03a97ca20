"""What users stored in format 1 keeps opening. Never write the files in format1/ again: add a migration instead."""

import json
from pathlib import Path

import pytest

import kgreason
from kgreason.explain.explanation import Explanation
from kgreason.runs.recipe import load_recipe
from kgreason.runs.store import open_checkpoint

STORED = Path(__file__).parent / "format1"
SAVED = (STORED / "explanation.json").read_text(encoding="utf-8")


def test_an_explanation_opens_whole():
    assert json.loads(Explanation.from_json(SAVED).to_json()) == json.loads(SAVED)


def test_a_checkpoint_gives_the_answer_that_it_gave():
    saved = Explanation.from_json(SAVED)
    now = kgreason.load(STORED / "checkpoint").explain(saved.asked, effects=False)
    assert now.probabilities == pytest.approx(saved.probabilities, abs=5e-3)
    assert now.retrieved == saved.retrieved


def test_a_recipe_describes_the_runs_that_it_did():
    runs, trained = load_recipe(STORED / "recipe.toml").runs(), open_checkpoint(STORED / "checkpoint").record.settings
    assert [run.name for run in runs] == ["recipe/qagnn-ibks+gib+beta=0.1", "recipe/qagnn-ibks+gib+beta=0.1+seed1"]
    # The recipe names no prior, and the changelog says that its default has changed.
    selector = trained.selector.model_copy(update={"prior": "choice"})
    assert (runs[0].settings.selector, runs[0].settings.data) == (selector, trained.data)
