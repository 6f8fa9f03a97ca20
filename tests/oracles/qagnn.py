"""QA-GNN's equations with one row per edge, organised as its authors' release is."""

import torch
from torch.nn.functional import gelu, linear, one_hot

from kgreason.graph.batch import edge_type_count
from kgreason.models.backbone import Output
from tests.oracles.plain import add_by, answers, edge_gates, pool, present, softmax_by

VARIANTS = [{"layers": 3, "heads": 1, "width": 10, "read_answers": False}]


def forward(model, text, graphs, gates):
    h = first = embed(model, graphs, gelu(model.context(text.vector)))
    side, attention = side_features(model, graphs), []
    for layer in model.layers:
        h, alpha = step(model, layer, h, side, graphs, gates)
        attention.append(alpha)
    return read_out(model, text.vector, graphs, gates, first, h, attention)


def embed(model, graphs, context):
    return model.dropout(torch.cat([gelu(model.concept(graphs.x[: graphs.concepts])), context]))


def side_features(model, graphs):
    frequencies = graphs.relevance.new_tensor([1.1**j for j in range(model.width // 2)])
    relevance = model.relevance_features(torch.sin(graphs.relevance[:, None] * frequencies))
    return gelu(torch.cat([model.type_features(graphs.node_type), relevance], dim=1))


def step(model, layer, h, side, graphs, gates):
    u, v, z = graphs.edges.source, graphs.edges.target, edge_gates(graphs, gates)
    types = one_hot(graphs.node_type, 4)
    kind = torch.cat([one_hot(graphs.edges.type, edge_type_count(graphs.relations)), types[u], types[v]], dim=1)
    r = model.kind_mlp(kind.to(h.dtype) @ model.kind_parts.weight)

    (w_q, w_k, w_m), (b_q, b_k, b_m) = layer.node.weight.chunk(3), layer.node.bias.chunk(3)
    r_k, r_m = layer.edge.weight.chunk(2)
    x = torch.cat([h, side], dim=1)
    x_u, x_v, heads = x.index_select(0, u), x.index_select(0, v), (layer.heads, -1)
    query = linear(x_u, w_q, b_q).unflatten(1, heads)
    key = linear(torch.cat([x_v, r], dim=1), torch.cat([w_k, r_k], dim=1), b_k).unflatten(1, heads)
    message = linear(torch.cat([x_u, r], dim=1), torch.cat([w_m, r_m], dim=1), b_m).unflatten(1, heads)

    alpha = softmax_by((query * key).sum(2) / query.shape[2] ** 0.5, u, len(h), z)
    degree = add_by(z, u, len(h))[u]
    total = add_by(message * (alpha * degree[:, None])[:, :, None], v, len(h))
    return layer.dropout(gelu(layer.mlp(total.flatten(1)))), alpha


def read_out(model, t, graphs, gates, first, last, attention):
    nodes = gelu(model.skip(torch.cat([first, last], dim=1)))
    pooled = pool(model.pool, t, nodes, graphs.node_graph, present(graphs, gates))
    pooled = pooled + model.read_answers * answers(graphs, nodes)
    logits = model.head(model.dropout(torch.cat([pooled, t, nodes[graphs.concepts :]], dim=1)))
    return Output(logits[:, 0], nodes, torch.stack(attention))
