"""RGCN, one relation at a time."""

import torch
from torch.nn.functional import gelu

from kgreason.models.backbone import Output
from tests.oracles.plain import add_by, answers, at_least_one, pool, present

VARIANTS = [{"node_types": False, "read_answers": False, "layers": 3, "bases": 2}]


def forward(model, text, graphs, gates):
    edges, z = graphs.triple_edges, torch.cat([gates, gates])[:, None]
    h = embed(model, graphs)
    for layer in model.layers:
        *matrices, own = relation_matrices(layer)
        total = h @ own
        for relation, matrix in enumerate(matrices):
            mine = edges.type == relation
            summed = add_by(z[mine] * (h[edges.source[mine]] @ matrix), edges.target[mine], len(h))
            total = total + summed / at_least_one(add_by(z[mine], edges.target[mine], len(h)))
        h = model.dropout(gelu(total))
    return read_out(model, text, graphs, gates, h)


def embed(model, graphs):
    return gelu(model.concept(graphs.x)) + (model.type_features(graphs.node_type) if model.type_features else 0)


def relation_matrices(layer):
    return torch.einsum("rb,obi->rio", layer.mixture, layer.bases.weight.unflatten(1, (layer.mixture.shape[1], -1)))


def read_out(model, text, graphs, gates, h):
    pooled = pool(model.pool, text.vector, h, graphs.node_graph, present(graphs, gates))
    pooled = pooled + model.read_answers * answers(graphs, h)
    return Output(model.head(torch.cat([pooled, text.vector], dim=1))[:, 0], h)
