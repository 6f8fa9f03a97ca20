"""Paths from question concepts to answer concepts, found through the open triples."""

import math

import torch
from torch import Tensor

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.grouping import join, nodes_of, within_cap
from kgreason.models.sparse import gather


def find_paths(graphs: GraphBatch, gates: Tensor, length: int, cap: int | None = None) -> list[Tensor]:
    """Simple paths as indices into `graphs.edges`: one `[P, k]` tensor for each k from 1 to `length`.

    Paths grow backwards from the answer concepts. With a cap, each concept keeps that many paths to each answer
    concept, and only those grow: shorter ones first, then in the order of their nodes, which retrieval sorts by
    relevance. If the gates need a gradient, paths with one closed triple are found too, beside the cap.
    """
    edges, size = graphs.triple_edges, len(graphs.node_type)
    rank = (edges.target * size + edges.source) * 2 * graphs.relations + edges.type
    is_closed, spare = edges.gates(gates) == 0, int(gates.requires_grad and torch.is_grad_enabled())
    from_question = graphs.node_type[edges.source] == NodeType.QUESTION

    nodes = nodes_of(graphs, NodeType.ANSWER)[:, None]
    steps, closed, counted = nodes[:, :0], torch.zeros_like(nodes[:, 0]), nodes[:0, 0]
    found = []
    for step in range(1, length + 1):
        usable = (torch.bincount(nodes[:, 0], minlength=size) > 0)[edges.target] & (is_closed <= spare)
        edge = (usable & from_question if step == length else usable).nonzero()[:, 0]
        edge = edge[rank[edge].argsort()]
        path, position = join(nodes[:, 0].contiguous(), edges.target[edge])
        edge = edge[position]
        nodes, closed = torch.cat([edges.source[edge, None], nodes[path]], dim=1), closed[path] + is_closed[edge]
        keep = ((nodes[:, 1:] != nodes[:, :1]).all(1) & (closed <= spare)).nonzero()[:, 0]
        if cap is not None:
            ends, is_open = (nodes[:, -1] * size + nodes[:, 0])[keep], closed[keep] == 0
            fits = within_cap(torch.cat([counted, ends]), torch.cat([is_open.new_ones(len(counted)), is_open]), cap)
            fits = fits[len(counted) :]
            keep, counted = keep[fits], torch.cat([counted, ends[fits & is_open]])
        nodes, closed, steps = nodes[keep], closed[keep], torch.cat([edge[keep, None], steps[path[keep]]], dim=1)
        found.append(steps[from_question[steps[:, 0]]])
    return found


def path_gates(graphs: GraphBatch, gates: Tensor, paths: list[Tensor]) -> Tensor:
    """The product of the gates along each path, for all lengths in one vector."""
    edge_gates = graphs.triple_edges.gates(gates)
    # The backward pass of `Tensor.prod` takes a slow route as soon as one factor is zero.
    return torch.cat([math.prod(gather(edge_gates, step) for step in steps.unbind(1)) for steps in paths])  # type: ignore[misc]


def path_ends(graphs: GraphBatch, paths: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Each path's question concept and answer concept, for all lengths in one vector."""
    first, last = (torch.cat([steps[:, column] for steps in paths]) for column in (0, -1))
    return graphs.triple_edges.source[first], graphs.triple_edges.target[last]
