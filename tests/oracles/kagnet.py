"""KagNet, with its paths listed in Python and read one at a time."""

from collections import Counter, defaultdict
from itertools import product

import torch
from torch.nn.functional import gelu

from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Output
from tests.oracles.plain import add_by, members, open_edges

VARIANTS = [{"length": 4, "paths": 4}, {"length": 3, "paths": 1}]


def forward(model, text, graphs, gates):
    paths = all_paths(graphs, gates, model.hops, model.paths)
    usage = torch.zeros_like(gates)
    for _, _, triples in (path for pair in paths.values() for path in pair):
        usage[triples] += gates[triples].prod()
    edges, on_a_path = graphs.triple_edges, usage.clamp(max=1).repeat(2)[:, None]
    h = e = gelu(model.concept(graphs.x))
    for convolution in model.convolutions:
        h = convolution(add_by(on_a_path * h[edges.source], edges.target, len(h))).relu()
    x = torch.cat([e, h], dim=1)

    rows, attention = [], gates.new_zeros(len(graphs.edges.type))
    ends = zip(graphs.edges.source.tolist(), graphs.edges.target.tolist(), graphs.edges.type.tolist(), strict=True)
    edge_of = {edge: index for index, edge in enumerate(ends)}
    for g, t in enumerate(text.vector):
        pairs = list(product(members(graphs, g, NodeType.QUESTION), members(graphs, g, NodeType.ANSWER)))
        pooled = t.new_zeros(2 * e.shape[1])
        if pairs:
            both = torch.stack([torch.cat([x[q], x[a]]) for q, a in pairs])
            vectors = model.pair(model.pair_concepts(both) + model.pair_text(t))
            for pair, vector, share in zip(pairs, vectors, (vectors @ model.pair_query(t)).softmax(0), strict=True):
                summary = torch.zeros_like(vector)
                if paths[pair]:
                    states = torch.stack([read(model, x, nodes, types) for nodes, types, _ in paths[pair]])
                    z = torch.stack([gates[triples].prod() for _, _, triples in paths[pair]])
                    weights = (states @ model.path_query(vector) + z.log()).softmax(0)
                    summary = weights @ states
                    for (nodes, types, _), weight in zip(paths[pair], (share * weights).detach(), strict=True):
                        link = (graphs.concepts + g, nodes[0], 2 * graphs.relations)
                        attention[[edge_of[edge] for edge in [link, *zip(nodes, nodes[1:], types, strict=False)]]] += (
                            weight
                        )
                pooled = pooled + share * torch.cat([vector, summary])
        rows.append(torch.cat([pooled, t]))
    return Output(model.head(torch.stack(rows))[:, 0], x, attention[None, :, None])


def all_paths(graphs, gates, length, cap):
    """(question concept, answer concept) to its paths, each as its nodes, edge types and triples."""
    incoming, node_type, paths = open_edges(graphs, gates), graphs.node_type.tolist(), defaultdict(list)
    for a in (node for node, kind in enumerate(node_type) if kind == NodeType.ANSWER):
        level, kept = [([a], [], [])], Counter()
        for _ in range(length):
            shorter, level = level, []
            for nodes, types, triples in shorter:
                for u, edge_type, triple in incoming[nodes[0]]:
                    if u not in nodes and kept[u] < cap:
                        kept[u] += 1
                        level.append(([u, *nodes], [edge_type, *types], [triple, *triples]))
                        if node_type[u] == NodeType.QUESTION:
                            paths[u, a].append(level[-1])
    return paths


def read(model, x, nodes, types):
    state = None
    for node, edge_type in zip(nodes, [*types, -1], strict=True):
        state = model.lstm(torch.cat([x[node], model.relation.weight[edge_type]]), state)
    return state[0]
