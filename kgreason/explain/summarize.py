"""Running a model and its controls over a question set, in one pass."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgreason.data.question import QuestionSet
from kgreason.explain.flags import connected, flags
from kgreason.explain.verdict import judge
from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models import gating
from kgreason.models.selector import Selection, Selector
from kgreason.runs.intervals import paired_gain, proportion
from kgreason.runs.summary import Count, Origin, Overlap, Summary, Totals
from kgreason.training.evaluation import CONTROLS, Policy, Scores, score, with_other_graphs
from kgreason.training.predictor import Predictor

_BINS = 20
HOPS = ("question to answer", "within question or answer", "to a bridge concept", "between bridge concepts")


class Tally:
    """A policy that passes the model's own gates on, and counts what they keep."""

    def __init__(self, selector: Selector | None, rivals: dict[str, Policy]) -> None:
        self.selector, self.rivals, self.gates = selector, rivals, list[NDArray[np.bool_]]()
        self.sums: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(1))

    def __call__(self, graphs: GraphBatch, own: Selection) -> Tensor:
        gates, ends = own.gates, graphs.node_type[torch.stack([graphs.head, graphs.tail])]
        hop = torch.where(graphs.direct, 0, 1 + (ends == NodeType.OTHER).sum(0))
        for name, group, size in (("relation", graphs.relation, graphs.relations), ("hop", hop, len(HOPS))):
            self._add(name, torch.stack([group[gates > 0].bincount(minlength=size), group.bincount(minlength=size)]))
        if self.selector is not None and own.keep_probability is not None:
            self._add("distance", (own.keep_probability - self.selector.prior(graphs)).abs().sum())
            self._add("histogram", (own.keep_probability * _BINS).long().clamp(max=_BINS - 1).bincount(minlength=_BINS))
        kept = gating.per_graph(gates, graphs)
        for name, policy in self.rivals.items():
            self._add(name, (policy(graphs, own) * gates).sum())
        self._add("chance", (kept**2 / graphs.triple_count.clamp(min=1)).sum())
        self.gates.append(gates.cpu().numpy() > 0)
        return gates

    def counts(self, name: str, labels: tuple[str, ...]) -> dict[str, Count]:
        pairs = zip(labels, self.sums[name].astype(int).T.tolist(), strict=True)
        return {label: Count(kept, retrieved) for label, (kept, retrieved) in pairs if retrieved}

    def _add(self, name: str, values: Tensor) -> None:
        self.sums[name] = self.sums[name] + values.cpu().numpy()


def own_prior(selector: Selector) -> Policy:
    """As many triples as the selector keeps, ranked by the prior that it was trained towards."""
    return lambda graphs, own: gating.top(selector.prior(graphs), graphs, gating.per_graph(own.gates, graphs))


def summarize(predictor: Predictor, questions: QuestionSet, origin: Origin) -> Summary:
    reasoner, inputs = predictor.reasoner, predictor.prepare(questions.questions)
    backbone, selector, subgraphs = reasoner.backbone, reasoner.selector, inputs.subgraphs
    policies: dict[str, Policy] = {"no_edges": CONTROLS["no_edges"]} if backbone.reads_edges else {}
    if selector is not None:
        policies = CONTROLS | {"selector_prior": own_prior(selector)}
    tally = Tally(selector, {name: policies[name] for name in ("prior", "selector_prior") if name in policies})
    scores = score(reasoner, inputs, {"own": tally, **policies})
    own = scores.pop("own")
    if backbone.reads_edges:
        scores.setdefault("all_edges", own)
    answers = np.array([-1 if question.answer is None else question.answer for question in questions.questions])
    if backbone.reads_graph and len(answers) > 1 and (answers >= 0).any():
        scores["other_graph"] = score(reasoner, with_other_graphs(inputs))["own"]

    gates, hops, first = np.concatenate(tally.gates), backbone.hops * backbone.reads_edges, inputs.choice_ptr[:-1]
    kept = np.diff(np.concatenate([[0], gates.cumsum()])[subgraphs.triple_ptr]) * bool(hops)
    retrieved = np.diff(subgraphs.triple_ptr) * bool(hops)
    flagged = flags(subgraphs, gates, hops, backbone.reads_graph, inputs.truncated.repeat(inputs.choices))
    focus = first + np.where(answers >= 0, answers, own.predictions)
    columns = _columns(questions, own, scores, np.add.reduceat(kept, first), np.add.reduceat(retrieved, first))
    columns["has_chain"] = connected(subgraphs, gates, hops)[first + own.predictions]
    table = pa.table(columns | {name: values[focus] for name, values in flagged.items()})

    answered = answers >= 0
    right = {name: (result.predictions == answers)[answered] for name, result in scores.items() if answered.any()}
    own_right = (own.predictions == answers)[answered]
    is_gold = np.isin(np.arange(len(kept)), focus[answered])
    groups = {"gold": is_gold, "wrong": answered.repeat(inputs.choices) & ~is_gold} if answered.any() and hops else {}
    edges, gains = (
        Count(int(kept.sum()), int(retrieved.sum())),
        {n: paired_gain(r, own_right) for n, r in right.items()},
    )
    overlaps = {
        name: Overlap(tally.sums[name].item() / edges.kept, tally.sums["chance"].item() / edges.kept)
        for name in tally.rivals
        if edges.kept
    }
    distance = tally.sums["distance"].item() / edges.retrieved if selector is not None and edges.retrieved else None
    totals = Totals(
        questions_name=questions.name,
        questions_fingerprint=questions.fingerprint,
        questions=len(answers),
        answered=len(own_right),
        accuracy=proportion(own_right) if answered.any() else None,
        controls={name: proportion(outcomes) for name, outcomes in right.items()},
        gains=gains,
        edges=edges,
        by_relation=tally.counts("relation", subgraphs.relations) if hops else {},
        by_hop=tally.counts("hop", HOPS) if hops else {},
        by_choice={name: Count(int(kept[rows].sum()), int(retrieved[rows].sum())) for name, rows in groups.items()},
        histogram=tally.sums["histogram"].astype(int).tolist() if selector is not None else [],
        overlaps=overlaps,
        verdict=judge(selector is not None, edges, overlaps, distance, gains),
    )
    return Summary(origin, totals, table)


def _columns(
    questions: QuestionSet, own: Scores, controls: dict[str, Scores], kept: NDArray, retrieved: NDArray
) -> dict[str, object]:
    asked = questions.questions
    columns: dict[str, object] = {
        "id": [question.id for question in asked],
        "question": [question.text for question in asked],
        "choices": [question.choices for question in asked],
        "answer": pa.array([question.answer for question in asked], pa.int8()),
    }
    for suffix in ("", "_all_edges", "_no_edges"):
        result = controls.get(suffix[1:], own)
        columns[f"prediction{suffix}"] = result.predictions.astype(np.int8)
        columns[f"probabilities{suffix}"] = pa.array(result.probabilities, pa.list_(pa.float32()))
    return columns | {
        "margin": np.array([np.ptp(np.sort(row)[-2:]) for row in own.probabilities], np.float32),
        "kept": kept.astype(np.int32),
        "retrieved": retrieved.astype(np.int32),
        "edge_save_ratio": pa.array((kept / retrieved.clip(1)).astype(np.float32), mask=retrieved == 0),
    }
