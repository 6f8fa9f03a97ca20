"""What the oracles share, in plain torch.

`tests/oracles/<name>.py` defines `forward(model, text, graphs, gates) -> Output`. It reads the weights of
`model`, the backbone registered under that name, and uses nothing from `kgreason.models.sparse`.
"""

import torch

from kgreason.graph.subgraphs import NodeType


def edge_gates(graphs, gates):
    return torch.cat([gates, gates, gates.new_ones(len(graphs.edges.type) - 2 * len(gates))])


def add_by(values, group, size):
    return values.new_zeros(size, *values.shape[1:]).index_add(0, group, values)


def divide(top, bottom):
    """An empty sum over an empty sum is zero."""
    return top / torch.where(bottom == 0, 1, bottom)


def softmax_by(scores, group, size, weights):
    """z e^s / Σ z e^s within each group, for scores [E, H]."""
    index = group[:, None].expand_as(scores)
    shift = scores.new_zeros(size, scores.shape[1]).scatter_reduce(
        0, index, scores.detach(), "amax", include_self=False
    )
    terms = weights[:, None] * (scores - shift[group]).exp()
    return divide(terms, add_by(terms, group, size)[group])


def present(graphs, gates):
    """Grounded concepts always count in pooling, other concepts while they have a triple, context nodes never."""
    degree = add_by(torch.cat([gates, gates]), torch.cat([graphs.head, graphs.tail]), len(graphs.node_type))
    return (graphs.node_type <= NodeType.ANSWER) + (graphs.node_type == NodeType.OTHER) * degree.clamp(max=1)


def pool(module, t, items, graph, weights):
    query, key, value = (x.unflatten(1, (2, -1)) for x in (module.query(t), module.key(items), module.value(items)))
    attention = softmax_by((query[graph] * key).sum(2) / key.shape[2] ** 0.5, graph, len(t), weights)
    return add_by(module.dropout(attention)[:, :, None] * value, graph, len(t)).flatten(1)


def answers(graphs, nodes):
    mine = (graphs.node_type == NodeType.ANSWER)[:, None].to(nodes.dtype)
    return divide(add_by(mine * nodes, graphs.node_graph, graphs.size), add_by(mine, graphs.node_graph, graphs.size))


def at_least_one(total):
    return torch.where(total > 1, total, 1)


def members(graphs, g, node_type):
    return ((graphs.node_graph == g) & (graphs.node_type == node_type)).nonzero()[:, 0].tolist()


def open_edges(graphs, gates):
    """For each node, the (source, edge type, triple) of the open edges that end at it, sorted."""
    incoming = [[] for _ in range(len(graphs.node_type))]
    columns = (graphs.head.tolist(), graphs.relation.tolist(), graphs.tail.tolist(), gates.tolist())
    for triple, (head, relation, tail, gate) in enumerate(zip(*columns, strict=True)):
        if gate:
            incoming[tail].append((head, relation, triple))
            incoming[head].append((tail, relation + graphs.relations, triple))
    return [sorted(edges) for edges in incoming]
