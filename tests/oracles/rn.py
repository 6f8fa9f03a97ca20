"""RN, with its tuples listed in Python."""

from collections import defaultdict

import torch
from torch.nn.functional import gelu

from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Output
from tests.oracles.plain import at_least_one, members, open_edges, pool

VARIANTS = [{"pooling": "mean", "tuples": 5}, {"tuples": 3}]


def forward(model, text, graphs, gates):
    e, incoming, rows = gelu(model.concept(graphs.x)), open_edges(graphs, gates), []
    relation = torch.cat([model.relation, -model.relation])
    for g, t in enumerate(text.vector):
        questions, tuples = members(graphs, g, NodeType.QUESTION), defaultdict(list)
        for a in members(graphs, g, NodeType.ANSWER):
            for u, last, last_triple in incoming[a]:
                if u in questions:
                    tuples[1, u, a, (last,)].append([last_triple])
                for q, first, first_triple in incoming[u]:
                    if q in questions:
                        tuples[2, q, a, (first, last)].append([first_triple, last_triple])
        kept, pooled = sorted(tuples)[: model.tuples], t.new_zeros(model.width)
        if kept:
            inputs = [torch.cat([e[q], e[a], relation[list(path)].prod(0)]) for _, q, a, path in kept]
            states = model.mlp(torch.stack(inputs))
            z = torch.stack([gates[torch.tensor(tuples[key])].prod(1).sum().clamp(max=1) for key in kept])
            if model.pool:
                pooled = pool(model.pool, t[None], states, torch.zeros_like(z).long(), z)[0]
            else:
                pooled = z @ states / at_least_one(z.sum())
        rows.append(torch.cat([pooled, t]))
    return Output(model.head(torch.stack(rows))[:, 0], e)
