"""The five edges that the dashboard ranks first, beside GNNExplainer's five, on CommonsenseQA's dev questions."""

import time
from dataclasses import replace

import numpy as np

import kgreason
from benchmarks.timing import Row
from kgreason.explain.effects import with_effects
from kgreason.explain.explanation import top_edges
from kgreason.explain.gnnexplainer import gnnexplainer_scores
from kgreason.explain.scene import prepare_scene
from kgreason.runs.intervals import mean

CHECKPOINTS = ("csqa-small/qagnn-ibks", "csqa-small/qagnn")
QUESTIONS = 40


def measure(checkpoint: str, questions: str, limit: int) -> Row:
    model, loaded = kgreason.load(checkpoint).with_questions(questions)
    model.warm_up(loaded.questions[0])
    seconds, falls = [], []
    for question in loaded.questions[:limit]:
        # Without any stored effects, so that they are measured here.
        explanation = replace(model.explain(question, effects=False), toggles=None)
        scene = prepare_scene(model.predictor, question)
        if not scene.selected.any():
            continue
        start = time.perf_counter()
        ours = [triple for triple, _ in top_edges(with_effects(scene, explanation, ()))]
        middle = time.perf_counter()
        scores = gnnexplainer_scores(scene, scene.selected)
        seconds.append((middle - start, time.perf_counter() - middle))
        triples = list(scene.places)
        theirs = [triples[row] for row in np.argsort(-scores)[:5] if scores[row] > 0]
        after = (model.explain(question, drop=drop, effects=False).probabilities for drop in (ours, theirs))
        falls.append([max(explanation.probabilities) - row[explanation.prediction] for row in after])
    (own_seconds, their_seconds), (own, their) = np.median(seconds, axis=0), np.array(falls).T
    gain = mean(100 * (own - their))
    return Row(
        f"Ranking one question's edges, {checkpoint}",
        own_seconds,
        "GNNExplainer, PyG's defaults",
        their_seconds,
        "20x, and a fall at least as large",
        f"Dropping the top five lowers the predicted probability by {100 * own.mean():.1f} points against "
        f"{100 * their.mean():.1f} (95% interval of the difference {gain.low:+.1f} to {gain.high:+.1f}; "
        f"{len(falls)} questions)",
    )


def run() -> list[Row]:
    return [measure(checkpoint, "csqa:dev", QUESTIONS) for checkpoint in CHECKPOINTS]
