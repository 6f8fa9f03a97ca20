"""MHGRN with a dense adjacency matrix per subgraph and relation, as its authors' release has."""

import torch
from torch.nn.functional import gelu

from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Output
from tests.oracles.plain import divide, pool

VARIANTS = [{"hops": 3}, {"hops": 1}]


def forward(model, text, graphs, gates):
    return from_adjacency(model, text.vector, graphs, adjacency(graphs, gates))


def from_adjacency(model, t, graphs, a):
    nodes, _ = encode(model, t, graphs, a)
    pooled = pool(model.pool, t, nodes, graphs.node_graph, (graphs.node_type == NodeType.ANSWER).to(t.dtype))
    return Output(model.head(torch.cat([pooled, t], dim=1))[:, 0], nodes)


def places(graphs):
    """Each node's position within its subgraph."""
    same = graphs.node_graph == torch.arange(graphs.size, device=graphs.x.device)[:, None]
    return ((same.cumsum(1) - 1) * same).sum(0)


def adjacency(graphs, gates):
    """[G, 2R, n, n], from column to row."""
    edges, place = graphs.triple_edges, places(graphs)
    n = int(place.max()) + 1
    index = (graphs.node_graph[edges.source], edges.type, place[edges.target], place[edges.source])
    return gates.new_zeros(graphs.size, 2 * graphs.relations, n, n).index_put(index, torch.cat([gates, gates]))


def encode(model, t, graphs, a):
    """Node states [N, d], and each node's attention over hops [K, N]."""
    at, node_type = (graphs.node_graph, places(graphs)), graphs.node_type % 3
    e = model.dropout(gelu(model.concept(graphs.x)))
    x = model.typed(e).unflatten(1, (3, -1))[torch.arange(len(e), device=e.device), node_type]
    start = model.start_score(t).exp()[graphs.node_graph, node_type, None]
    step, turn = model.step_score(t).exp()[:, :, None, None], model.turn_score.exp()

    # The last channel carries the denominator.
    first = torch.cat([x, torch.ones_like(start)], dim=1) * start
    state = e.new_zeros(graphs.size, a.shape[2], model.width + 1).index_put(at, first)[:, None]
    hops = []
    for k, scale in enumerate(model.step_scale):
        if k:
            state = torch.einsum("grnd,rs->gsnd", state, turn)
        state = a @ (state * step * torch.cat([scale, torch.ones_like(scale[:, :1])], dim=1)[:, None])
        total = state.sum(1)[at]
        y = divide(total[:, :-1], total[:, -1:])
        for padding in model.padding[k:]:
            y = y * padding
        hops.append(y)
    y = torch.stack(hops)
    by_hop = ((y * model.hop_query(t)[graphs.node_graph]).sum(2) / model.width**0.5).softmax(0)
    return model.dropout(gelu(model.skip(torch.cat([e, (by_hop[:, :, None] * y).sum(0)], dim=1)))), by_hop
