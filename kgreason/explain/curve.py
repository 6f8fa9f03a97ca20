"""Accuracy against the share of edges kept, for learned selection and for what it has to beat."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from kgreason.data.question import QuestionSet
from kgreason.errors import InputError
from kgreason.explain.measures import Curve
from kgreason.graph.batch import GraphBatch
from kgreason.models import gating
from kgreason.models.selector import Selection
from kgreason.runs.intervals import proportion
from kgreason.training.evaluation import CONTROLS, Policy, score
from kgreason.training.predictor import Predictor

_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.75)


def _learned(graphs: GraphBatch, own: Selection) -> Tensor:
    assert own.keep_probability is not None
    return own.keep_probability


_RANKINGS: dict[str, Callable[[GraphBatch, Selection], Tensor]] = {
    "learned": _learned,
    "prior": lambda graphs, own: gating.direct_first(graphs),
    "random": lambda graphs, own: gating.uniform(graphs),
    "inverted": lambda graphs, own: -_learned(graphs, own),
}


def share_curve(predictor: Predictor, questions: QuestionSet) -> Curve:
    """On the questions that have an answer."""
    reasoner, answered = predictor.reasoner, [q for q in questions.questions if q.answer is not None]
    if not answered:
        raise InputError(f"No question of {questions.name} has an answer, so there is no accuracy to measure.")
    if not reasoner.backbone.reads_edges:
        raise InputError(f"{predictor.settings.model} reads no edges, so keeping fewer changes nothing.")

    def keeping(name: str, share: float) -> Policy:
        return lambda graphs, own: gating.top(
            _RANKINGS[name](graphs, own), graphs, (graphs.triple_count * share).round()
        )

    names = list(_RANKINGS) if reasoner.selector else ["prior", "random"]
    policies = {f"{name} {share}": keeping(name, share) for name in names for share in _SHARES}
    ends = {name: CONTROLS[name] for name in ("no_edges", "all_edges")}
    scores = score(reasoner, predictor.prepare(answered), ends | policies)
    gold = np.array([question.answer for question in answered])
    accuracy = {name: proportion(result.predictions == gold) for name, result in scores.items()}
    return Curve(
        questions=len(answered),
        shares=[0.0, *_SHARES, 1.0],
        accuracy={
            name: [accuracy[key] for key in ("no_edges", *(f"{name} {share}" for share in _SHARES), "all_edges")]
            for name in names
        },
    )
