"""The best simple paths from question concepts to answer concepts in one subgraph, found best first."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgreason.graph.subgraphs import NodeType

# Far more than a search needs on a real subgraph. It bounds the time on a dense one with equal weights.
_MAX_EXPANSIONS = 2000


@dataclass(frozen=True)
class Digraph:
    """A subgraph's T triples as 2T steps: step i follows triple i, and step T + i goes against it."""

    node_type: NDArray[np.int8]  # [N]
    source: NDArray[np.int64]  # [2T]
    target: NDArray[np.int64]  # [2T]

    @cached_property
    def is_answer(self) -> NDArray[np.bool_]:
        return self.node_type == NodeType.ANSWER

    @cached_property
    def is_question(self) -> NDArray[np.bool_]:
        return self.node_type == NodeType.QUESTION


@dataclass(frozen=True, order=True)
class Path:
    cost: float
    """Minus the score of a finished path, or minus a bound on the score of any way to finish it."""
    nodes: tuple[int, ...]
    steps: tuple[int, ...] = ()
    finished: bool = False
    state: Any = field(default=None, compare=False)


def best_first(starts: Iterable[Path], expand: Callable[[Path], Iterable[Path]], count: int) -> list[Path]:
    """Of several paths through the same concepts, by parallel relations, only the best is returned."""
    heap = sorted(starts)
    seen: set[tuple[tuple[int, ...], bool]] = set()
    found: list[Path] = []
    while heap and len(found) < count and len(seen) < _MAX_EXPANSIONS:
        path = heapq.heappop(heap)
        if path.cost < 0 and (path.nodes, path.finished) not in seen:
            seen.add((path.nodes, path.finished))
            if path.finished:
                found.append(path)
            else:
                for longer in expand(path):
                    heapq.heappush(heap, longer)
    return found


def strongest_paths(
    graph: Digraph, start: NDArray[np.float64], weight: NDArray[np.float64], hops: int, count: int
) -> list[Path]:
    """By the product of `start` `[N]` and the steps' `weight` `[2T]`, in [0, 1]. A path ends at its first answer."""
    # best[h][u]: the strongest way from u to an answer in at most h steps, which makes the search nearly direct.
    best = [graph.is_answer.astype(np.float64)]
    for _ in range(hops):
        best.append(best[0].copy())
        np.maximum.at(best[-1], graph.source, weight * best[-2][graph.target])

    def expand(path: Path) -> Iterator[Path]:
        steps = np.flatnonzero(graph.source == path.nodes[-1])
        targets, scores = graph.target[steps], path.state * weight[steps]
        bounds = scores * best[hops - len(path.nodes)][targets]
        for step, node, score, bound in zip(*(a.tolist() for a in (steps, targets, scores, bounds)), strict=True):
            if bound > 0 and node not in path.nodes:
                yield Path(-bound, (*path.nodes, node), (*path.steps, step), bool(graph.is_answer[node]), score)

    questions = np.flatnonzero(graph.is_question).tolist()
    return best_first((Path(-start[u] * best[hops][u], (u,), state=start[u]) for u in questions), expand, count)
