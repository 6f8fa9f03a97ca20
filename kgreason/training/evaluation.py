"""Predictions and accuracies under the model's own gates, and under the controls'."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgreason.data.question import Question, QuestionSet
from kgreason.errors import InputError
from kgreason.graph.batch import GraphBatch
from kgreason.graph.provenance import connected
from kgreason.models import gating
from kgreason.models.reasoner import Reasoner, by_question
from kgreason.models.selector import Selection
from kgreason.progress import progress
from kgreason.runs.checkpoint import Metrics, pack_outcomes
from kgreason.training.inputs import Inputs
from kgreason.training.predictor import Predictor
from kgreason.training.processes import Processes

Policy = Callable[[GraphBatch, Selection], Tensor]
"""Sets the gates `[T]`, given what the model itself selected."""

_PREDICT_CHUNK = 512


def _as_many(ranking: Callable[[GraphBatch], Tensor]) -> Policy:
    return lambda graphs, own: gating.top(ranking(graphs), graphs, gating.per_graph(own.gates, graphs))


OWN: dict[str, Policy] = {"own": lambda graphs, own: own.gates}
CONTROLS: dict[str, Policy] = {
    "all_edges": lambda graphs, own: torch.ones_like(own.gates),
    "no_edges": lambda graphs, own: torch.zeros_like(own.gates),
    "random": _as_many(gating.uniform),
    "prior": _as_many(gating.direct_first),
}


@dataclass(frozen=True)
class Scores:
    """What one policy gave on B questions."""

    probabilities: list[NDArray[np.float32]]
    kept: NDArray[np.int64]  # [B] triples, over the question's choices
    retrieved: NDArray[np.int64]  # [B]

    @property
    def predictions(self) -> NDArray[np.int64]:
        return np.array([row.argmax() for row in self.probabilities])

    @property
    def edge_save_ratio(self) -> float | None:
        return float(self.kept.sum() / self.retrieved.sum()) if self.retrieved.any() else None


@dataclass(frozen=True)
class Prediction:
    id: str
    probabilities: list[float]
    prediction: int
    edge_save_ratio: float | None


@torch.no_grad()
def score(
    reasoner: Reasoner, inputs: Inputs, policies: Mapping[str, Policy] = OWN, processes: Processes | None = None
) -> dict[str, Scores]:
    """Every question once under each policy. `processes` share the questions, and all get every result."""
    reasoner.eval()
    processes, device = processes or Processes.alone(), reasoner.text_weight.device
    parts = processes.share(list(inputs.parts(device)))
    rows = []
    with progress("Evaluating", sum(map(len, parts))) as advance:
        for part in parts:
            batch = inputs.batch(part, device)
            text, graphs = reasoner.read(batch).text, batch.graphs
            selection, starts = reasoner.select(text, graphs), np.cumsum([0, *batch.choices[:-1]])
            for name, policy in policies.items():
                gates = policy(graphs, selection)
                probabilities = (
                    by_question(reasoner.score(text, graphs, gates).logits, batch.choices).softmax(1).cpu().numpy()
                )
                kept = np.add.reduceat(gating.per_graph(gates, graphs).long().cpu().numpy(), starts)
                rows += [(name, *row) for row in zip(part.tolist(), probabilities, kept, strict=True)]
            advance(len(part))
    rows = sorted(processes.gather(rows), key=lambda row: row[1])
    retrieved = np.diff(inputs.subgraphs.triple_ptr[inputs.choice_ptr])
    return {
        name: Scores(
            [row[2][: inputs.choices[row[1]]] for row in rows if row[0] == name],
            np.array([row[3] for row in rows if row[0] == name]),
            retrieved,
        )
        for name in policies
    }


def predict(predictor: Predictor, questions: Iterable[Question]) -> Iterator[Prediction]:
    """A chunk at a time, so that memory does not grow with the number of questions."""
    remaining = iter(questions)
    while chunk := list(islice(remaining, _PREDICT_CHUNK)):
        scores = score(predictor.reasoner, predictor.prepare(chunk))["own"]
        for question, row, kept, total in zip(chunk, scores.probabilities, scores.kept, scores.retrieved, strict=True):
            yield Prediction(question.id, row.tolist(), int(row.argmax()), float(kept / total) if total else None)


def answers(questions: QuestionSet) -> NDArray[np.int64]:
    if missing := [question.id for question in questions.questions if question.answer is None]:
        raise InputError(
            f"{len(missing)} questions of {questions.name} have no answer, the first being {missing[0]!r}. "
            "Training and evaluation need answers; `predict` does not."
        )
    return np.array([question.answer for question in questions.questions])


def evaluate(
    predictor: Predictor, questions: QuestionSet, controls: bool = False, processes: Processes | None = None
) -> Metrics:
    gold = answers(questions)
    reasoner, inputs = predictor.reasoner, predictor.prepare(questions.questions)
    scores = score(reasoner, inputs, OWN | CONTROLS if controls else OWN, processes)
    if controls:
        scores["other_graph"] = score(reasoner, with_other_graphs(inputs), OWN, processes)["own"]
    own = scores.pop("own")
    correct = own.predictions == gold
    return Metrics(
        name=questions.name,
        fingerprint=questions.fingerprint,
        questions=len(gold),
        accuracy=float(correct.mean()),
        edge_save_ratio=own.edge_save_ratio,
        truncated=int(inputs.truncated.sum()),
        coverage=_coverage(inputs, gold, reasoner.backbone.hops) if reasoner.backbone.reads_edges else None,
        controls={name: float((result.predictions == gold).mean()) for name, result in scores.items()},
        correct=pack_outcomes(correct),
    )


def with_other_graphs(inputs: Inputs) -> Inputs:
    """Each question with the subgraphs of the one half the set away, since neighbours may share a topic."""
    owner = np.repeat(np.arange(len(inputs)), inputs.choices)
    other = (owner + len(inputs) // 2) % len(inputs)
    slot = (np.arange(len(owner)) - inputs.choice_ptr[owner]) % inputs.choices[other]
    return replace(inputs, subgraphs=inputs.subgraphs.take(inputs.choice_ptr[other] + slot))


def _coverage(inputs: Inputs, gold: Sequence[int] | NDArray[np.int64], hops: int) -> float:
    graphs = inputs.subgraphs.take(inputs.choice_ptr[:-1] + gold)
    return float(connected(graphs, np.ones(len(graphs.triples), bool), hops).mean())
