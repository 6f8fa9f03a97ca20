import math

import networkx as nx
import pytest
import torch

from kgreason.graph.batch import collate
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbones.inferem import InferEM
from kgreason.runs.settings import Sizes
from tests.graphs import SIZES, delete_triples, permute_triples, random_gates, random_subgraphs, random_text
from tests.oracles import inferem as oracle

SPARSE = [(2, 2, 5, 9), (1, 1, 6, 8), (3, 1, 2, 7), (0, 1, 2, 3), (2, 0, 2, 3)]


def build(seed=0, **options):
    torch.manual_seed(seed)
    return InferEM(SIZES, width=16, **options).eval()


def routes(graphs, gates, depth):
    """Every path of `depth` edges from a context node, as edge indices, enumerated on the unrolled graph."""
    edges, kind = graphs.edges, graphs.node_type.tolist()
    unrolled = nx.MultiDiGraph()
    listed = zip(edges.source.tolist(), edges.target.tolist(), edges.gates(gates).tolist(), strict=True)
    for edge, (u, v, gate) in enumerate(listed):
        if kind[u] == NodeType.CONTEXT and kind[v] == NodeType.QUESTION:
            unrolled.add_edge("source", (1, v), key=edge)
        elif gate and NodeType.CONTEXT not in (kind[u], kind[v]):
            unrolled.add_edges_from(((m, u), (m + 1, v), edge, {}) for m in range(1, depth))
    sinks = [node for node in unrolled if node[0] == depth]
    return [[edge for *_, edge in path] for path in nx.all_simple_edge_paths(unrolled, "source", sinks)]


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("seed", range(3))
def test_layers_and_shares_are_those_of_all_paths(seed, depth):
    subgraphs = random_subgraphs(seed, SPARSE)
    graphs, gates = collate(subgraphs), random_gates(subgraphs, seed, 0.8)
    with torch.no_grad():
        output = build(seed, layers=depth, neighbours=0)(random_text(graphs.size), graphs, gates)
    paths, weights = routes(graphs, gates, depth), output.attention.mean(2).tolist()
    for layer in range(depth):
        assert set(output.attention[layer, :, 0].nonzero()[:, 0].tolist()) == {path[layer] for path in paths}

    expected, totals = torch.zeros_like(output.route_share), torch.zeros(graphs.size)
    for path in paths:
        sink = graphs.edges.target[path[-1]]
        if graphs.node_type[sink] == NodeType.ANSWER:
            weight = math.prod(weights[layer][edge] for layer, edge in enumerate(path))
            expected[range(depth), path] += weight
            totals[graphs.node_graph[sink]] += weight
    expected /= totals.clamp(min=1e-30)[graphs.node_graph[graphs.edges.source]]
    torch.testing.assert_close(output.route_share, expected)
    assert depth < 3 or expected.any()


@pytest.mark.parametrize(
    "options",
    [{}, {"layers": 5, "reverse": False}, {"neighbours": 1, "heads": 8}, {"neighbours": 2, "heads": 1, "gru": True}],
    ids=str,
)
@pytest.mark.parametrize("seed", range(2))
def test_recursion_equals_encoding_each_pair_alone(seed, options):
    subgraphs, model = random_subgraphs(seed), build(seed, **options)
    inputs = random_text(len(subgraphs), seed), collate(subgraphs), random_gates(subgraphs, seed)
    with torch.no_grad():
        torch.testing.assert_close(vars(model(*inputs)), vars(oracle.forward(model, *inputs)), atol=1e-4, rtol=1e-4)


def test_sampling_limits_three_heads_in_four():
    graphs = collate(random_subgraphs(0, [(4, 2, 4, 90)]))
    attention = build(neighbours=2)(random_text(1), graphs, torch.ones(90)).attention[-1, :180]
    incoming = torch.zeros(11, 4).index_add(0, graphs.edges.target[:180], (attention > 0).float())[:10]
    assert (incoming[:, :3] == 2).all()
    assert incoming[:, 3].sum() == 180


@pytest.mark.parametrize("seed", range(4))
def test_sampling_follows_gates_and_content(seed):
    subgraphs, model = random_subgraphs(seed), build(seed, neighbours=1)
    text, gates = random_text(len(subgraphs)), random_gates(subgraphs, seed)
    rest = collate(permute_triples(delete_triples(subgraphs, gates), seed)[0])
    expected = model(text, rest, torch.ones(len(rest.head))).logits
    torch.testing.assert_close(model(text, collate(subgraphs), gates).logits, expected)


def test_the_only_link_to_an_answer_has_a_gradient_while_closed():
    graphs, gates = collate(random_subgraphs(0, [(1, 1, 0, 1)])), torch.zeros(1, requires_grad=True)
    build(neighbours=1)(random_text(1), graphs, gates).logits.sum().backward()
    assert 1e-4 < gates.grad.abs() < 1e3


def test_default_model_is_small():
    model = InferEM(Sizes(text=416, token=384, concept=384, relations=17))
    assert sum(parameter.numel() for parameter in model.parameters()) <= 160_000
