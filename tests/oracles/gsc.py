"""GSC with one row per edge."""

import torch
from torch.nn.functional import one_hot

from kgreason.graph.batch import edge_type_count
from kgreason.models.backbone import Output
from tests.oracles.plain import add_by, edge_gates

VARIANTS = [{"layers": 3}]


def forward(model, text, graphs, gates):
    edges, types = graphs.edges, one_hot(graphs.node_type, 4)
    u, v = edges.source, edges.target
    kind = torch.cat([one_hot(edges.type, edge_type_count(graphs.relations)), types[u], types[v]], dim=1)
    c = model.count(kind.to(gates.dtype) @ model.kind_parts.weight)
    z = (edge_gates(graphs, gates) * (u != v))[:, None]
    h, states = c.new_zeros(len(types), 1), []
    for _ in range(model.width):
        h = add_by(z * (h[u] + c), v, len(h))
        states.append(h)
    logits = model.graph_head(h[graphs.concepts :]) + model.text_head(text.vector)
    return Output(logits[:, 0], torch.cat(states, dim=1).log1p())
