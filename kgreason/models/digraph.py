"""InferEM's layered digraph: which edges a layer may take, which neighbours it keeps, and where its routes run."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.sparse import gather, reciprocal, segment_sum


@dataclass(frozen=True)
class Step:
    """One layer of the digraph, with S candidate edges. Those whose weight is 0 are outside it."""

    edge: Tensor  # [S], indices into `GraphBatch.edges`
    source: Tensor  # [S]
    target: Tensor  # [S]
    type: Tensor  # [S]
    counted: Tensor  # [S], the source's reach times the gate that reachability sees
    weight: Tensor  # [S], the source's reach times the gate that messages see
    before: Tensor  # [N], how far each concept had been reached, from 0 to 1
    reach: Tensor  # [N], the same after this layer


def unfold(graphs: GraphBatch, start: NodeType, layers: int, gates: Tensor, counted: Tensor) -> list[Step]:
    """Equation 7, for all sinks at once: each layer takes every edge that leaves the nodes of the one before.

    Layer 1 leads from the context node to the concepts of type `start`, and no layer returns to it. Edges behind
    a closed gate stay candidates, so that the gate has a gradient.
    """
    edges = graphs.edges
    source_type, target_type = graphs.node_type[edges.source], graphs.node_type[edges.target]
    inner = (source_type != NodeType.CONTEXT) & (target_type != NodeType.CONTEXT)
    first = (source_type == NodeType.CONTEXT) & (target_type == start)
    candidates = [mask.nonzero()[:, 0] for mask in (first, inner & (source_type == start), inner)]
    gates, counted = edges.gates(gates), edges.gates(counted)
    frontier = (graphs.node_type == NodeType.CONTEXT).to(gates.dtype)
    reach, steps = torch.zeros_like(frontier), []
    for layer in range(layers):
        edge = candidates[min(layer, 2)]
        source, target = edges.source[edge], edges.target[edge]
        arrived = gather(frontier, source)
        taken = arrived * gather(counted, edge)
        entering = segment_sum(taken * (source != target), target, len(reach))
        frontier = reach + (1 - reach) * entering.clamp(max=1)
        steps.append(
            Step(edge, source, target, edges.type[edge], taken, arrived * gather(gates, edge), reach, frontier)
        )
        reach = frontier
    return steps


class Sampler:
    """Keeps at most `limit` incoming edges per node and head, besides the identity step.

    Heads take these rules in turn: highest attention, most relevant source, source of lowest degree, no limit.
    """

    def __init__(self, graphs: GraphBatch, counted: Tensor, limit: int) -> None:
        self.limit, self.relevance = limit, graphs.relevance
        ends = torch.cat([graphs.head, graphs.tail])
        self.degree = segment_sum(counted.detach().repeat(2), ends, len(graphs.node_type))
        self.key = graphs.triple_key.repeat(2)

    def keep(self, step: Step, attention: Tensor) -> Tensor:
        """`[S, H]` booleans. A closed edge takes no place, and is marked if it would get one by opening."""
        kept = torch.ones_like(attention, dtype=torch.bool)
        is_open, is_triple = (step.counted > 0).long(), step.edge < len(self.key)
        # Only nodes with too many neighbours need sorting.
        crowd = torch.zeros_like(step.reach, dtype=torch.long).index_add_(0, step.target, is_open * is_triple)
        rivals = (is_triple & (crowd[step.target] >= self.limit)).nonzero()[:, 0]
        rivals = rivals[self.key[step.edge[rivals]].argsort()]
        source, target, is_open = step.source[rivals], step.target[rivals], is_open[rivals]
        crowd = crowd * (crowd >= self.limit)
        earlier = (crowd.cumsum(0) - crowd)[target]
        for head in range(attention.shape[1]):
            if head % 4 == 3:
                continue
            cost = (-attention.detach()[rivals, head], self.relevance[source], self.degree[source])[head % 4]
            order = cost.argsort(stable=True)
            order = order[target[order].argsort(stable=True)]
            ahead = is_open[order].cumsum(0) - is_open[order] - earlier[order]
            kept[rivals[order], head] = ahead < self.limit
        return kept


def route_shares(graphs: GraphBatch, steps: list[Step], weights: list[Tensor]) -> list[Tensor]:
    """Each candidate's share `[S]` of all routes to an answer concept, where a route weighs its edges' product."""
    nodes = len(graphs.node_type)
    mass = (graphs.node_type == NodeType.CONTEXT).to(weights[0].dtype)
    flows = []
    for step, weight in zip(steps, weights, strict=True):
        flows.append(gather(mass, step.source) * weight)
        mass = segment_sum(flows[-1], step.target, nodes)
    is_answer = graphs.node_type == NodeType.ANSWER
    ahead = is_answer * gather(
        reciprocal(segment_sum(mass * is_answer, graphs.node_graph, graphs.size)), graphs.node_graph
    )
    shares = []
    for step, weight, flow in zip(steps[::-1], weights[::-1], flows[::-1], strict=True):
        onward = gather(ahead, step.target)
        shares.append(flow * onward)
        ahead = segment_sum(weight * onward, step.source, nodes)
    return shares[::-1]
