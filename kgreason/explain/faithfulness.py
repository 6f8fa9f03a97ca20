"""Whether the edges that a ranking puts first are the ones that the prediction rests on."""

import time
from collections import defaultdict
from collections.abc import Callable
from itertools import islice

import numpy as np
import torch

from kgreason.data.question import QuestionSet
from kgreason.errors import InputError
from kgreason.explain.attention import by_direction, reduce_attention
from kgreason.explain.effects import estimates, measure, shortlist
from kgreason.explain.gnnexplainer import gnnexplainer_scores
from kgreason.explain.measures import Faithfulness
from kgreason.explain.scene import Floats, Scene, as_floats, prepare_scene, softmax
from kgreason.models import gating
from kgreason.progress import progress
from kgreason.runs.intervals import mean
from kgreason.training.predictor import Predictor

_SPARSITIES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98)
_TOP = 5


def faithfulness(predictor: Predictor, questions: QuestionSet, limit: int) -> Faithfulness:
    """On the first `limit` questions with a kept edge. Each method ranks the distinct triples that the model keeps."""
    if limit < 1:
        raise InputError(f"Faithfulness needs at least one question, not {limit}.")
    if not predictor.reasoner.backbone.reads_edges:
        raise InputError(f"{predictor.settings.model} reads no edges, so there is no ranking of edges to test.")
    # Only the gates need gradients; the weights' would slow GNNExplainer, and pile up on a shared model.
    predictor.reasoner.requires_grad_(False)
    scenes = (prepare_scene(predictor, question) for question in questions.questions)
    falls, seconds = defaultdict(list), defaultdict(list)
    with progress("Testing explanations", min(limit, len(questions.questions)), " questions") as advance:
        for scene in islice((scene for scene in scenes if scene.selected.any()), limit):
            for name, method in _METHODS.items():
                start = time.perf_counter()
                if (scores := method(scene)) is not None:
                    seconds[name].append(time.perf_counter() - start)
                    falls[name].append(_falls(scene, scores))
            advance(1)
    if not falls:
        raise InputError(f"The model keeps no edge for any question of {questions.name}, so there is nothing to rank.")
    steps, tables = len(_SPARSITIES), {name: np.array(rows).T for name, rows in falls.items()}
    return Faithfulness(
        questions=len(falls["random"]),
        sparsities=list(_SPARSITIES),
        fidelity_plus={name: [mean(row) for row in table[:steps]] for name, table in tables.items()},
        fidelity_minus={name: [mean(np.abs(row)) for row in table[steps:-1]] for name, table in tables.items()},
        top_five={name: mean(table[-1]) for name, table in tables.items()},
        seconds={name: float(np.median(times)) for name, times in seconds.items()},
    )


def _falls(scene: Scene, scores: Floats) -> Floats:
    """The predicted choice's loss without the best edges at each sparsity, with only them, and without the top five."""
    gates, logits = scene.selected, scene.logits(scene.selected)
    kept = np.unique(scene.distinct[gates])
    ties = _by_triple(scene, as_floats(gating.uniform(scene.graphs, 1)))
    rank = np.zeros(len(scores), np.int64)
    rank[kept[np.lexsort((ties[kept], -scores[kept]))]] = np.arange(len(kept))
    best = [rank[scene.distinct] < max(1, round((1 - sparsity) * len(kept))) for sparsity in _SPARSITIES]
    variants = [*(gates & ~top for top in best), *(gates & top for top in best), gates & (rank[scene.distinct] >= _TOP)]
    return (softmax(logits) - scene.variants(gates, logits, variants))[:, logits.argmax()]


def _by_triple(scene: Scene, values: Floats) -> Floats:
    """`[T]` to each distinct triple's largest value where it is kept."""
    largest = np.full(len(scene.places), -np.inf)
    np.maximum.at(largest, scene.distinct[scene.selected], values[scene.selected])
    return largest


def _effect(scene: Scene) -> Floats:
    """The order of `top_edges`, and after those the gradient's estimate of the effect."""
    logits, slopes = scene.slopes(scene.selected)
    prediction, rows = logits.argmax(), {triple: row for row, triple in enumerate(scene.places)}
    scores = np.tanh(estimates(scene, scene.selected, logits, slopes)[:, prediction])
    for toggle in measure(scene, scene.selected, logits, shortlist(scene, scene.selected, logits, slopes)):
        if not toggle.restores:
            fall = softmax(logits)[prediction] - toggle.probabilities[prediction]
            scores[rows[toggle.triple]] = fall + (fall > 0)
    return scores


def _in_predicted_first(scene: Scene, values: Floats) -> Floats:
    """Attention and keep probability say nothing of whom an edge helps, so the predicted choice's subgraph leads."""
    own = scene.choice_of == scene.references[0].argmax()
    return _by_triple(scene, values + own * (np.ptp(values) + 1))


@torch.no_grad()
def _attention(scene: Scene) -> Floats | None:
    attention, count = scene.run(scene.tensor(scene.selected)).attention, len(scene.selected)
    if attention is None:
        return None
    detail = by_direction(attention.float().cpu().numpy(), count)
    return _in_predicted_first(scene, reduce_attention(detail, scene.predictor.reasoner.backbone.layered).astype(float))


_METHODS: dict[str, Callable[[Scene], Floats | None]] = {
    "effect": _effect,
    "attention": _attention,
    "keep_probability": lambda s: None if s.keep_probability is None else _in_predicted_first(s, s.keep_probability),
    "gnnexplainer": lambda scene: gnnexplainer_scores(scene, scene.selected),
    "prior": lambda scene: _in_predicted_first(scene, as_floats(gating.direct_first(scene.graphs))),
    "random": lambda scene: _in_predicted_first(scene, as_floats(gating.uniform(scene.graphs))),
}
