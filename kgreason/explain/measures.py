"""Set-wide measurements of a selector and of explanations, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

from kgreason.runs.summary import Count, Estimate

METHODS = {
    "effect": "Effect",
    "attention": "Attention",
    "keep_probability": "Keep probability",
    "gnnexplainer": "GNNExplainer",
    "prior": "Prior only",
    "random": "Random",
}
DEFINITIONS = {
    "sparsity": "The share of the model's kept edges that is left out of the explanation.",
    "fidelity_plus": "How far the predicted choice's probability falls when the explanation's edges are removed. "
    "Higher is better: the edges were needed.",
    "fidelity_minus": "How far the predicted choice's probability moves, either way, when only the explanation's edges "
    "are kept. Lower is better: the edges were enough.",
    "top_five": "How far the predicted choice's probability falls when the five edges ranked first are removed.",
}


@dataclass(frozen=True)
class Curve:
    """Accuracy against the share of each subgraph's triples that is kept."""

    questions: int
    shares: list[float]
    accuracy: dict[str, list[Estimate]]
    """By `learned`, `prior`, `random` and `inverted`. The first and the last need a selector."""


@dataclass(frozen=True)
class Faithfulness:
    """Each dictionary is by the keys of `METHODS` that apply to the model. See `DEFINITIONS`."""

    questions: int
    sparsities: list[float]
    fidelity_plus: dict[str, list[Estimate]]
    fidelity_minus: dict[str, list[Estimate]]
    top_five: dict[str, Estimate]
    seconds: dict[str, float]
    """To rank one question's edges, on the machine that measured this."""


@dataclass(frozen=True)
class Agreement:
    """The Jaccard index of two checkpoints' kept edges, averaged over all pairs of them."""

    checkpoints: list[str]
    questions: int
    observed: float
    chance: float
    """If each kept as many edges of each subgraph at random."""


@dataclass(frozen=True)
class RationaleMatch:
    """Among the gold choice's edges that are not direct links: those touching a rationale's concept, and the rest.

    A concept that the question or the choice names itself never counts as the rationale's.
    """

    questions: int
    touching: Count
    rest: Count
    lift: float | None
    """The first keep rate over the second."""
    random_lift: float | None
    """The same for random selection of as many edges per subgraph."""
    prior_lift: float | None
    """And for the prior that the selector was trained towards."""


def to_dict(measure: Curve | Faithfulness | Agreement | RationaleMatch) -> dict[str, Any]:
    return asdict(measure)
