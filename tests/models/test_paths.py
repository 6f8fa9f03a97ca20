import networkx as nx
import pytest
import torch

from kgreason.graph.batch import collate
from kgreason.graph.subgraphs import NodeType
from kgreason.models.grouping import nodes_of
from kgreason.models.paths import find_paths, path_ends, path_gates
from tests.graphs import random_gates, random_subgraphs


def listed(paths):
    return sorted(path for steps in paths for path in steps.tolist())


@pytest.mark.parametrize("seed", range(3))
def test_without_a_cap_every_open_simple_path_is_found(seed):
    subgraphs = random_subgraphs(seed)
    graphs, gates, network = collate(subgraphs), random_gates(subgraphs, seed), nx.MultiDiGraph()
    edges = graphs.triple_edges
    network.add_nodes_from(range(len(graphs.node_type)))
    for edge in edges.gates(gates).nonzero()[:, 0].tolist():
        network.add_edge(int(edges.source[edge]), int(edges.target[edge]), edge)
    expected = [
        [edge for _, _, edge in path]
        for question in nodes_of(graphs, NodeType.QUESTION).tolist()
        for answer in nodes_of(graphs, NodeType.ANSWER).tolist()
        for path in nx.all_simple_edge_paths(network, question, answer, 4)
    ]
    assert listed(find_paths(graphs, gates, 4)) == sorted(expected)


def test_gates_that_need_a_gradient_add_paths_with_one_closed_triple():
    subgraphs = random_subgraphs()
    graphs, gates = collate(subgraphs), random_gates(subgraphs)
    closed = (graphs.triple_edges.gates(gates) == 0).tolist()
    everything = listed(find_paths(graphs, torch.ones_like(gates), 3))
    near = [path for path in everything if sum(closed[edge] for edge in path) <= 1]
    assert listed(find_paths(graphs, gates.requires_grad_(), 3)) == near


def test_a_cap_bounds_the_search_in_a_complete_graph():
    # Without the cap there would be millions of paths.
    subgraphs = random_subgraphs(shapes=[(5, 2, 23, 30 * 29 * 3)])
    graphs, gates = collate(subgraphs), random_gates(subgraphs).requires_grad_()
    paths = find_paths(graphs, gates, 4, cap=100)
    question, answer = path_ends(graphs, paths)
    _, counts = (question * 30 + answer)[path_gates(graphs, gates, paths) == 1].unique(return_counts=True)
    assert counts.tolist() == [100] * 10
