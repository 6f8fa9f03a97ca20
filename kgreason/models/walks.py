"""Sums and maxima over all the walks in a subgraph, without listing them.

A walk's weight is a product of factors: one for its first node, one per edge, and one per turn from a relation to
the next. So it is enough to keep one state per arrival, that is, per node and last relation. S counts arrivals,
and K is the longest length.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgreason.graph.batch import GraphBatch
from kgreason.models.grouping import join
from kgreason.models.sparse import edge_sum, gather, segment_max, segment_sum


@dataclass(frozen=True)
class Walks:
    graphs: GraphBatch
    start: Tensor  # [N], factors
    step: Tensor  # [2T]
    turns: Tensor  # [2R, 2R], from a relation to the next
    departure: Tensor  # [2T], the arrival of an edge's inverse, which names the node and relation it leaves by
    before: Tensor  # [pairs], an arrival
    after: Tensor  # [pairs], a departure from the same node
    turn: Tensor  # [pairs, 1]

    @classmethod
    def weighted(cls, graphs: GraphBatch, start: Tensor, start_kind: Tensor, step: Tensor, turns: Tensor) -> "Walks":
        """From scores: `start` `[G, kinds]` with each node's kind `[N]`, `step` `[G, 2R]` and `turns` `[2R, 2R]`."""
        edges, arrivals, types = graphs.triple_edges, graphs.arrivals, 2 * graphs.relations
        # A shift scales all walks of one length alike, so no mean changes.
        start, step = ((scores - scores.detach().amax(1, keepdim=True)).exp() for scores in (start, step))
        turns = (turns - turns.detach().max()).exp()
        after, before = join(arrivals.node, arrivals.node)
        leaving = (arrivals.label + graphs.relations) % types
        return cls(
            graphs=graphs,
            start=gather(start.flatten(), graphs.node_graph * start.shape[1] + start_kind),
            step=gather(step.flatten(), graphs.triple_graph.repeat(2) * types + edges.type),
            turns=turns,
            departure=arrivals.of_edge.roll(len(graphs.head)),
            before=before,
            after=after,
            turn=gather(turns.view(-1, 1), arrivals.label[before] * types + leaving[after]),
        )

    def sums(self, gates: Tensor, values: Tensor, scales: Tensor) -> Tensor:
        """`[K, N, d]`: over the walks that end at each node, the sum of their weight times their first node's
        `values` `[N, d]`, scaled at every step by its row of `scales` `[K, 2R, d]`."""
        arrivals = self.graphs.arrivals
        weights = self._steps(gates)[:, None]
        leaving, source = (values * self.start[:, None])[:, None], self.graphs.triple_edges.source
        states: list[Tensor] = []
        for scale in scales:
            if states:
                leaving = edge_sum(self.turn, states[-1], self.after, self.before, len(arrivals.node))
                source = self.departure
            arrived = edge_sum(weights, leaving, arrivals.of_edge, source, len(arrivals.node))
            states.append(arrived * gather(scale, arrivals.label)[:, None])
        return torch.stack([segment_sum(state[:, 0], arrivals.node, len(values)) for state in states])

    def totals(self, gates: Tensor, length: int) -> Tensor:
        """`[K, N]` the weight of the walks of each length that end at each node."""
        target = self.graphs.triple_edges.target
        return torch.stack([segment_sum(ending, target, len(self.start)) for ending in self._ending(gates, length)])

    def crossings(self, gates: Tensor, credit: Tensor) -> Tensor:
        """`[2T]` the weight of the walks through each edge, once per crossing, times `credit` `[K, N]` at their end."""
        edges, arrivals, steps = self.graphs.triple_edges, self.graphs.arrivals, self._steps(gates)
        total, onward = torch.zeros_like(steps), torch.zeros_like(steps)
        for ending, at_end in zip(self._ending(gates, len(credit))[::-1], credit.flip(0), strict=True):
            onward = (
                at_end[edges.target] + self._through(onward * steps, self.departure, backwards=True)[arrivals.of_edge]
            )
            total += ending * onward
        return total

    def heaviest(self, gates: Tensor, preference: Tensor, lengths: Tensor, longest: int) -> list[list[int]]:
        """For each subgraph, the edges of the heaviest walk that ends at its node of highest `preference` `[N]` and
        has that node's length `[N]`. No walk where every preference is -inf. Content breaks ties."""
        graphs, edges, arrivals = self.graphs, self.graphs.triple_edges, self.graphs.arrivals
        size, graph = len(arrivals.node), graphs.triple_graph.repeat(2)
        steps, turn = self._steps(gates).log(), self.turn[:, 0].log()
        best = [self.start.log()[edges.source] + steps]
        for _ in range(longest - 1):
            arrived = segment_max(best[-1], arrivals.of_edge, size)
            best.append(segment_max(arrived[self.before] + turn, self.after, size)[self.departure] + steps)

        # `_first_best` gives the position past the end where there is nothing, so these have one more entry.
        none = steps.new_zeros(1).long()
        sources, types = torch.cat([edges.source, none]), torch.cat([edges.type, none])
        node = _first_best(preference, graphs.node_key, graphs.node_graph, graphs.size)
        length, chosen = torch.cat([lengths, none])[node], []
        key, following = torch.cat([graphs.triple_key, ~graphs.triple_key]), torch.zeros_like(node)
        for k in range(longest, 0, -1):
            turning = torch.where((k < length)[graph], self.turns[edges.type, following[graph]].log(), 0)
            scores = (best[k - 1] + turning).masked_fill(
                (edges.target != node[graph]) | (k > length)[graph], -torch.inf
            )
            edge = _first_best(scores, key, graph, graphs.size)
            node, following = torch.where(k <= length, sources[edge], node), types[edge]
            chosen.append(edge)
        rows = torch.stack(chosen[::-1], dim=1).tolist()
        return [[edge for edge in row if edge < len(steps)] for row in rows]

    def _steps(self, gates: Tensor) -> Tensor:
        return self.step * self.graphs.triple_edges.gates(gates)

    def _ending(self, gates: Tensor, length: int) -> list[Tensor]:
        """For each length, `[2T]` the weight of the walks whose last step is this edge."""
        steps = self._steps(gates)
        ending = [gather(self.start, self.graphs.triple_edges.source) * steps]
        for _ in range(length - 1):
            ending.append(gather(self._through(ending[-1], self.graphs.arrivals.of_edge), self.departure) * steps)
        return ending

    def _through(self, values: Tensor, slot: Tensor, backwards: bool = False) -> Tensor:
        """Sum edges' `values` into their arrivals or departures, and carry them over every turn to the other."""
        size = len(self.graphs.arrivals.node)
        here, there = (self.after, self.before) if backwards else (self.before, self.after)
        return segment_sum(gather(segment_sum(values, slot, size), here) * self.turn[:, 0], there, size)


def _first_best(scores: Tensor, key: Tensor, group: Tensor, size: int) -> Tensor:
    """`[size]` the position of each group's highest score, by lowest key; `len(scores)` if all are -inf."""
    order = key.argsort()
    is_best = (scores == segment_max(scores, group, size)[group]) & (scores > -torch.inf)
    rank = torch.arange(len(order), device=order.device).masked_fill(~is_best[order], len(order))
    first = rank.new_full((size,), len(order)).scatter_reduce_(0, group[order], rank, "amin")
    return torch.cat([order, order.new_full((1,), len(order))])[first]
