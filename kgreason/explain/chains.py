"""Each choice's chains of evidence, by the rule that suits what the backbone reveals."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from kgreason.explain.explanation import Chain, Hop
from kgreason.explain.paths import Digraph, Path, strongest_paths
from kgreason.explain.routes import Routes
from kgreason.explain.scene import Floats, Gates, Scene, as_floats
from kgreason.explain.wording import in_words
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Output

_COUNT = 3
# The weight of a kept edge that does not help the choice, or has no attention, so that a path is still found.
_UNHELPFUL, _UNATTENDED = 0.01, 1e-12

_ROUTES = (
    "A chain's score is its share of all the model's routes from question concepts to answer concepts, "
    "with identity steps folded away."
)
_ATTENTION = (
    "Best-first search from the Q node, through a question concept, to the first answer concept. A chain's score is "
    "the product of last-layer attention along it, averaged over heads, which favours short chains."
)
_SLOPES = (
    "A chain's score is the product, over its edges, of the keep probability (if there is a selector) and the edge's "
    "first-order effect on this choice, relative to the most helpful edge's."
)
_DECODED = (
    " The chain without a score is the walk that the model itself decodes. It comes first if it starts at a "
    "question concept, and otherwise only follows chains that do."
)


@dataclass(frozen=True)
class Evidence:
    rule: str
    chains: list[tuple[Chain, ...]]
    hops: list[tuple[Hop, ...]]


def find_evidence(scene: Scene, gates: Gates, output: Output) -> Evidence:
    """`output` is the model's under `gates`."""
    count, hops = len(scene.subgraphs), scene.hops
    if not hops:
        return Evidence("This model reads no edges, so it has no chains.", [()] * count, [()] * count)
    backbone = scene.predictor.reasoner.backbone
    with torch.no_grad():
        walks = backbone.decode(scene.reading.text, scene.graphs, scene.tensor(gates))
    attention = None if output.attention is None else as_floats(output.attention.mean(2))
    shares = None if output.route_share is None or not backbone.layered else as_floats(output.route_share)
    # Where a model decodes its own walk, its attention is not a per-step weight that could be multiplied.
    by_slopes = shares is None and (attention is None or walks is not None)
    slopes = scene.slopes(gates)[1] if by_slopes else None
    chains, layers = [], []
    for choice in range(count):
        graph, steps = _digraph(scene, choice)
        triples = steps[: len(steps) // 2]
        is_open, evidence = np.tile(gates[triples], 2), tuple[Hop, ...]()
        if slopes is not None:
            weight = np.tile(_helpfulness(scene, slopes, gates, triples), 2)
            paths = strongest_paths(graph, np.ones(len(graph.node_type)), weight * is_open, hops, _COUNT)
        elif attention is not None and shares is not None:
            entering, waiting = _at_nodes(scene, choice, shares)
            routes = Routes(graph, entering, shares[:, steps] * is_open, waiting)
            paths, evidence = routes.best(hops, _COUNT), routes.hops(attention[:, steps], hops)
        else:
            assert attention is not None
            last = attention[-1:].clip(_UNATTENDED, 1)
            paths = strongest_paths(graph, _at_nodes(scene, choice, last)[0][0], last[0, steps] * is_open, hops, _COUNT)
        if walks is not None:
            paths = _with_decoded(paths, walks[choice], graph, steps)
        chains.append(tuple(_chain(scene, choice, path, triples) for path in paths))
        layers.append(evidence)
    rule = _SLOPES if by_slopes else _ATTENTION if shares is None else _ROUTES
    limit = f" Chains use kept edges only, at most {hops}."
    return Evidence(rule + ("" if walks is None else _DECODED) + limit, chains, layers)


def _digraph(scene: Scene, choice: int) -> tuple[Digraph, NDArray[np.int64]]:
    """One choice's subgraph, and its steps' positions in `GraphBatch.edges`."""
    subgraphs = scene.subgraphs
    triples = np.arange(*subgraphs.triple_ptr[choice : choice + 2])
    head, _, tail = subgraphs.triples[triples].astype(np.int64).T
    node_type = subgraphs.node_type[slice(*subgraphs.node_ptr[choice : choice + 2])]
    graph = Digraph(node_type, np.concatenate([head, tail]), np.concatenate([tail, head]))
    return graph, np.concatenate([triples, triples + len(subgraphs.triples)])


def _at_nodes(scene: Scene, choice: int, values: Floats) -> tuple[Floats, Floats]:
    """From `[L, E]`, one choice's `[L, N]` values on the links from the context node, and on the self-loops."""
    subgraphs, nodes = scene.subgraphs, slice(*scene.subgraphs.node_ptr[choice : choice + 2])
    grounded, first = np.flatnonzero(subgraphs.node_type <= NodeType.ANSWER), 2 * len(subgraphs.triples)
    links = np.zeros((len(values), len(subgraphs.node_type)))
    links[:, grounded] = values[:, first : first + len(grounded)]
    return links[:, nodes], values[:, first + 2 * len(grounded) :][:, nodes]


def _helpfulness(scene: Scene, slopes: Floats, gates: Gates, triples: NDArray[np.int64]) -> Floats:
    helps = (slopes * gates)[triples]
    weight = (helps / (helps.max(initial=0) or 1)).clip(_UNHELPFUL)
    return weight if scene.keep_probability is None else weight * np.nan_to_num(scene.keep_probability[triples], nan=1)


def _with_decoded(paths: list[Path], walk: list[int], graph: Digraph, steps: NDArray[np.int64]) -> list[Path]:
    own = [int(step) for edge in walk for step in np.flatnonzero(steps == edge)]
    if not own:
        return paths
    nodes = (int(graph.source[own[0]]), *graph.target[own].tolist())
    decoded, others = Path(np.nan, nodes, tuple(own)), [path for path in paths if path.nodes != nodes][: _COUNT - 1]
    if graph.is_question[nodes[0]]:
        return [decoded, *others]
    # Alone, it would pass for a path from the question.
    return [*others, decoded] if others else []


def _chain(scene: Scene, choice: int, path: Path, positions: NDArray[np.int64]) -> Chain:
    first = scene.subgraphs.node_ptr[choice]
    triples = tuple(scene.triples[positions[step % len(positions)]] for step in path.steps)
    score = None if np.isnan(path.cost) else float(-path.cost)
    concepts = tuple(scene.names[first + node] for node in path.nodes)
    return Chain(concepts, triples, score, "; ".join(map(in_words, triples)))
