from functools import cache

import pytest

import kgreason
from kgreason.data.question import QuestionSet
from kgreason.data.questions import load_questions
from tests.checkpoints import tiny_checkpoint


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A model by name. Each is trained once, when a test first asks for it."""
    root = tmp_path_factory.mktemp("explained")

    @cache
    def load(name, seed=0):
        changes = {"dictionary": {"source": "starter", "injection": "attention"}} if "inferem" in name else {}
        return kgreason.load(tiny_checkpoint(root / f"{name}-{seed}", name, seed=seed, **changes).folder)

    return load


@pytest.fixture(scope="session")
def model(tiny):
    return tiny("qagnn-ibks")


@pytest.fixture(scope="session")
def trained():
    """For what needs a model whose answers really rest on edges."""
    return kgreason.load("starter/qagnn-ibks")


@pytest.fixture(scope="session")
def questions():
    return QuestionSet("some", load_questions("starter:dev").questions[:12])


@pytest.fixture(scope="session")
def question(model, questions):
    """One whose predicted choice has a chain."""
    explanations = (model.explain(question) for question in questions.questions)
    return next(e.asked for e in explanations if e.choices[e.prediction].chains)


@pytest.fixture(scope="session")
def explanation(model, question):
    return model.explain(question)
