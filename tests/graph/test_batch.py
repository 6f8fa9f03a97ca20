from dataclasses import replace

import numpy as np
import torch

from kgreason.graph.batch import collate
from tests.graphs import permute_triples, random_subgraphs


def test_edges_are_triples_inverses_context_links_and_loops():
    subgraphs = random_subgraphs(shapes=[(0, 0, 1, 0), (1, 1, 1, 1)])
    graphs = collate(replace(subgraphs, triples=np.array([[0, 1, 2]], np.int16)))
    edges = torch.stack([graphs.edges.source, graphs.edges.type, graphs.edges.target], dim=1).tolist()
    assert graphs.node_graph.tolist() == [0, 1, 1, 1, 0, 1]
    assert edges[:6] == [[1, 1, 3], [3, 4, 1], [5, 6, 1], [5, 7, 2], [1, 8, 5], [2, 9, 5]]
    assert edges[6:] == [[node, 10, node] for node in range(6)]
    assert graphs.edges.gates(torch.tensor([0.5])).tolist() == [0.5, 0.5] + [1] * 10


def test_kinds_and_arrivals_describe_each_edge():
    graphs = collate(random_subgraphs())
    edges, (kind, kinds), arrivals = graphs.edges, graphs.kinds, graphs.arrivals
    expected = torch.stack([edges.type, graphs.node_type[edges.source], graphs.node_type[edges.target]], dim=1)
    assert torch.equal(kinds[kind], expected)
    assert torch.equal(arrivals.node[arrivals.of_edge], graphs.triple_edges.target)
    assert torch.equal(arrivals.label[arrivals.of_edge], graphs.triple_edges.type)


def test_triple_keys_follow_content_not_position():
    subgraphs = random_subgraphs()
    keys, (shuffled, order) = collate(subgraphs).triple_key, permute_triples(subgraphs)
    assert len(keys.unique()) == len(keys)
    assert torch.equal(collate(shuffled).triple_key, keys[order])
    assert torch.equal(collate(subgraphs.take(np.array([7]))).triple_key, keys[subgraphs.triple_ptr[7] :])
