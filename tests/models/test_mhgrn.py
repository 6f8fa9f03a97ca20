"""MHGRN's attention and decoding against a list of every walk."""

from collections import defaultdict

import pytest
import torch
from torch.testing import assert_close

from kgreason.graph.batch import collate
from kgreason.graph.subgraphs import NodeType
from tests.contract import build, inputs
from tests.graphs import delete_triples, permute_triples, random_gates
from tests.oracles import mhgrn
from tests.oracles.plain import members


def every_walk(model, t, graphs, gates):
    """(last node, length) to {walk: weight}, a walk being a tuple of edges."""
    edges = graphs.triple_edges
    source, target, kind = edges.source.tolist(), edges.target.tolist(), edges.type.tolist()
    start, step, turn = (x.exp().tolist() for x in (model.start_score(t), model.step_score(t), model.turn_score))
    graph, node_type = graphs.node_graph.tolist(), graphs.node_type.tolist()
    steps = {e: step[graph[source[e]]][kind[e]] for e in edges.gates(gates).nonzero()[:, 0].tolist()}
    level = {(e,): start[graph[source[e]]][node_type[source[e]]] * weight for e, weight in steps.items()}
    walks = defaultdict(dict)
    for length in range(1, model.hops + 1):
        if length > 1:
            level = {
                (*walk, e): weight * turn[kind[walk[-1]]][kind[e]] * steps[e]
                for walk, weight in level.items()
                for e in steps
                if source[e] == target[walk[-1]]
            }
        for walk, weight in level.items():
            walks[target[walk[-1]], length][walk] = weight
    return walks


@pytest.mark.parametrize(("hops", "share"), [(1, 0.6), (2, 0.6), (3, 0.6), (3, 0.15)])
@torch.no_grad()
def test_attention_and_decoding_follow_the_walks(hops, share):
    model = build("mhgrn", {"hops": hops}, seed=hops)
    text, subgraphs = inputs(model, seed=hops)
    graphs, gates = collate(subgraphs), random_gates(subgraphs, share=share)
    walks = every_walk(model, text.vector, graphs, gates)
    nodes, by_hop = mhgrn.encode(model, text.vector, graphs, mhgrn.adjacency(graphs, gates))
    is_answer = (graphs.node_type == NodeType.ANSWER).float()
    by_node = model.pool.attend(text.vector, nodes, graphs.node_graph, is_answer).mean(1)

    expected = [0.0] * len(graphs.edges.type)
    for (node, length), weights in walks.items():
        credit = float(by_node[node] * by_hop[length - 1, node]) / sum(weights.values())
        for walk, weight in weights.items():
            for edge in walk:
                expected[edge] += credit * weight
    assert_close(model(text, graphs, gates).attention[0, :, 0], torch.tensor(expected))

    decoded = model.decode(text, graphs, gates)
    assert any(decoded)
    for g, walk in enumerate(decoded):
        reached = [a for a in members(graphs, g, NodeType.ANSWER) if (a, 1) in walks]
        assert bool(walk) == bool(reached)
        if reached:
            answer = max(reached, key=lambda a: by_node[a])
            rivals = walks[answer, int(by_hop[:, answer].argmax()) + 1]
            assert rivals[tuple(walk)] == pytest.approx(max(rivals.values()))


def test_decoding_ignores_edge_order_and_closed_triples():
    model = build("mhgrn", {"hops": 3})
    text, subgraphs = inputs(model, shapes=[(6, 2, 6, 150)] * 4)
    gates = random_gates(subgraphs)

    def decode(subgraphs, gates):
        graphs = collate(subgraphs)
        table = torch.stack([graphs.edges.source, graphs.edges.type, graphs.edges.target], dim=1)
        return [table[walk].tolist() for walk in model.decode(text, graphs, gates)]

    rest, _ = permute_triples(delete_triples(subgraphs, gates))
    assert decode(subgraphs, gates) == decode(rest, torch.ones(len(rest.triples)))
