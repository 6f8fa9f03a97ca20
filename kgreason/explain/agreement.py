"""Whether a selector's kept edges agree with another seed's, and with people's rationales."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray

from kgreason.data.question import Question, QuestionSet
from kgreason.errors import InputError
from kgreason.explain.measures import Agreement, RationaleMatch
from kgreason.explain.summarize import own_prior
from kgreason.graph.grounding import ground
from kgreason.graph.subgraphs import NodeType, Subgraphs, take_ragged
from kgreason.progress import progress
from kgreason.runs.summary import Count
from kgreason.training.evaluation import OWN, Policy
from kgreason.training.inputs import Inputs
from kgreason.training.predictor import Predictor

if TYPE_CHECKING:
    from kgreason.explain.model import Model, Questions


def kept_agreement(models: Sequence["Model"], questions: "Questions") -> Agreement:
    """For two or more checkpoints with a selector that retrieve the same subgraphs, such as one recipe's seeds."""
    if len(models) < 2:
        raise InputError("Agreement needs at least two checkpoints.")
    loaded = models[0].with_questions(questions)[1]
    predictors = [model.with_questions(loaded)[0].predictor for model in models]
    if len({(p.graph.fingerprint, p.settings.retrieval.model_dump_json()) for p in predictors}) > 1:
        raise InputError("These checkpoints retrieve different subgraphs. Use the same graph and retrieval settings.")
    inputs = [predictor.prepare(loaded.questions) for predictor in predictors]
    gates = [_gates(predictor, own, OWN)["own"] for predictor, own in zip(predictors, inputs, strict=True)]
    if not any(own.any() for own in gates):
        raise InputError(f"No edge is kept for any question of {loaded.name}, so there is nothing to compare.")
    observed, chance = [], []
    for one, other in combinations(gates, 2):
        total, expected = one.sum() + other.sum(), _expected(inputs[0].subgraphs, one) @ other
        observed.append((one & other).sum() / max(1, (one | other).sum()))
        chance.append(expected / max(1, total - expected))
    names = [model.checkpoint.name for model in models]
    return Agreement(names, len(loaded.questions), float(np.mean(observed)), float(np.mean(chance)))


def rationale_match(predictor: Predictor, questions: QuestionSet, rationales: Mapping[str, str]) -> RationaleMatch:
    """On the questions that have an answer and a rationale.

    Rationales repeat the question and the answer, and most edges touch one of those. So only bridge concepts count.
    """
    asked = [question for question in questions.questions if question.answer is not None and question.id in rationales]
    if not asked:
        raise InputError(f"No question of {questions.name} has a rationale. ECQA covers part of CommonsenseQA.")
    inputs, selector = predictor.prepare(asked), predictor.reasoner.selector
    gates = _gates(predictor, inputs, OWN | ({"prior": own_prior(selector)} if selector else {}))
    rows = inputs.choice_ptr[:-1] + np.array([question.answer for question in asked], np.int64)
    gold, taken = inputs.subgraphs.take(rows), take_ragged(inputs.subgraphs.triple_ptr, rows)[0]
    named = []
    for question, concepts in zip(asked, np.split(gold.concept, gold.node_ptr[1:-1]), strict=True):
        mentions = ground(predictor.graph, Question(question.id, rationales[question.id], ("",)))[0].question
        names = {mention.name for mention in mentions}
        named += [gold.names[concept] in names for concept in concepts]
    ends = gold.triples[:, ::2] + gold.node_ptr[:-1].repeat(np.diff(gold.triple_ptr))[:, None]
    touching = (np.array(named, bool) & (gold.node_type == NodeType.OTHER))[ends].any(1)
    rest = ~touching & (gold.node_type[ends].sum(1) != NodeType.QUESTION + NodeType.ANSWER)

    def lift(kept: NDArray) -> float | None:
        return float(kept[touching].mean() / kept[rest].mean()) if touching.any() and kept[rest].any() else None

    own = gates["own"][taken]
    counts = (Count(int(own[group].sum()), int(group.sum())) for group in (touching, rest))
    return RationaleMatch(
        len(asked), next(counts), next(counts), lift(own), lift(_expected(gold, own)), lift(gates["prior"][taken])
    )


@torch.no_grad()
def _gates(predictor: Predictor, inputs: Inputs, policies: Mapping[str, Policy]) -> dict[str, NDArray[np.bool_]]:
    """Each policy's gates `[T]`, without the second pass."""
    reasoner, device = predictor.reasoner, predictor.reasoner.text_weight.device
    if reasoner.selector is None:
        raise InputError(f"{predictor.settings.model} has no selector, so it keeps every edge. Use an -ibks model.")
    parts: dict[str, list[NDArray[np.bool_]]] = {name: [] for name in policies}
    with progress("Selecting edges", len(inputs), " questions") as advance:
        for part in inputs.parts(device):
            batch = inputs.batch(part, device)
            selection = reasoner.select(reasoner.read(batch).text, batch.graphs)
            for name, policy in policies.items():
                parts[name].append(policy(batch.graphs, selection).cpu().numpy() > 0)
            advance(len(part))
    return {name: np.concatenate(own) for name, own in parts.items()}


def _expected(subgraphs: Subgraphs, gates: NDArray[np.bool_]) -> NDArray[np.float64]:
    """`[T]` each triple's chance of being kept, if as many of its subgraph's were kept at random."""
    sizes = np.diff(subgraphs.triple_ptr)
    graph = np.arange(len(sizes)).repeat(sizes)
    return (np.bincount(graph, gates, len(sizes)) / sizes.clip(1))[graph]
