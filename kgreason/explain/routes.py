"""A layered model's routes, with identity steps folded away.

Waiting a layer and then stepping is the same evidence as stepping and then waiting, so both count towards one hop.
Route shares are read as a Markov chain over (layer, node), and summed over the places where a route can wait.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kgreason.explain.explanation import Hop
from kgreason.explain.paths import Digraph, Path, best_first

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Routes:
    """Each array holds shares of all routes in one subgraph, by layer."""

    graph: Digraph
    entering: Floats  # [L, N], from the context node
    stepping: Floats  # [L, 2T]
    waiting: Floats  # [L, N], on the identity edge

    @cached_property
    def _chances(self) -> tuple[Floats, Floats]:
        """Given a route's node before a layer, how likely it is to take each step `[L, 2T]`, and to wait `[L, N]`."""
        leaving = self.waiting + self._by_node(self.stepping, self.graph.source)
        leaving[leaving == 0] = 1
        return self.stepping / leaving[:, self.graph.source], self.waiting / leaving

    def best(self, hops: int, count: int) -> list[Path]:
        """The simple paths that carry the largest shares of all routes."""
        graph, (step_chance, wait_chance) = self.graph, self._chances

        def expand(path: Path) -> Iterator[Path]:
            node = path.nodes[-1]
            present = _present(path.state, wait_chance[:, node])
            if graph.is_answer[node]:
                yield Path(-present[-1], path.nodes, path.steps, True)
            if len(path.steps) < hops:
                steps = np.flatnonzero((graph.source == node) & step_chance.any(0))
                for step, flow in zip(steps.tolist(), step_chance[:, steps].T * present[:-1], strict=True):
                    if (target := int(graph.target[step])) not in path.nodes:
                        yield Path(-flow.sum(), (*path.nodes, target), (*path.steps, step), state=flow)

        questions = np.flatnonzero(graph.is_question).tolist()
        starts = (Path(-self.entering[:, u].sum(), (u,), state=self.entering[:, u]) for u in questions)
        return best_first(starts, expand, count)

    def hops(self, attention: Floats, hops: int) -> tuple[Hop, ...]:
        """Every step that carries routes, and those that closed gates cut off. `attention` is `[L, 2T]`."""
        graph, (step_chance, wait_chance) = self.graph, self._chances
        triples = len(graph.source) // 2
        depth, remaining = self._distance(graph.is_question, hops), self._distance(graph.is_answer, hops)
        arriving, found = self.entering, []
        for hop in range(1, hops + 1):
            flow = _present(arriving, wait_chance)[:-1, graph.source] * step_chance
            share = flow.sum(0)
            possible = (depth[graph.source] == hop - 1) & (remaining[graph.target] <= hops - hop)
            steps = np.flatnonzero((share > 0) | possible)
            mean = (flow * attention).sum(0) / np.where(share > 0, share, 1)
            for step, weight, part in zip(steps.tolist(), mean[steps].tolist(), share[steps].tolist(), strict=True):
                found.append(Hop(hop, step % triples, step < triples, round(weight, 6), float(f"{part:.6g}")))
            arriving = self._by_node(flow, graph.target)
        return tuple(found)

    def _by_node(self, values: Floats, node: NDArray[np.int64]) -> Floats:
        return np.array([np.bincount(node, layer, len(self.graph.node_type)) for layer in values], np.float64)

    def _distance(self, start: NDArray[np.bool_], hops: int) -> NDArray[np.int64]:
        distance = np.where(start, 0, hops + 1)
        for _ in range(hops):
            np.minimum.at(distance, self.graph.target, distance[self.graph.source] + 1)
        return distance


def _present(arriving: Floats, wait_chance: Floats) -> Floats:
    """`[L + 1, ...]` the share at a node before each layer and after the last, from what arrives in each layer."""
    present = np.zeros((len(arriving) + 1, *arriving.shape[1:]))
    for layer in range(len(arriving)):
        present[layer + 1] = arriving[layer] + present[layer] * wait_chance[layer]
    return present
