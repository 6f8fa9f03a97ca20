"""GconAttn, one subgraph at a time."""

import torch
from torch.nn.functional import gelu

from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Output
from tests.oracles.plain import members

VARIANTS = [{"concepts": 2}]


def forward(model, text, graphs, gates):
    e, rows = gelu(model.concept(graphs.x)), []
    nodes = torch.zeros_like(e)
    for g, t in enumerate(text.vector):
        sides = [members(graphs, g, side)[: model.concepts] for side in (NodeType.QUESTION, NodeType.ANSWER)]
        parts = []
        for mine, other in (sides, sides[::-1]):
            x = e[mine]
            aligned = (x @ e[other].T).softmax(1) @ e[other]
            nodes[mine] = h = model.mlp(torch.cat([x, aligned, x - aligned, x * aligned], dim=1))
            parts += [h.mean(0), h.amax(0)] if mine else [e.new_zeros(2 * model.width)]
        rows.append(torch.cat([*parts, t]))
    return Output(model.head(torch.stack(rows))[:, 0], nodes)
