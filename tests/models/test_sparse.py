import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from kgreason.models import sparse
from kgreason.models.grouping import join, within_cap

SIZE = 5


@pytest.fixture(params=["kernels", "torch"])
def route(request, monkeypatch):
    """Both the CPU's loops and the operations that an accelerator runs."""
    torch.manual_seed(0)
    if request.param == "torch":
        monkeypatch.setattr(torch.Tensor, "is_cpu", False)
        monkeypatch.setattr(sparse, "_on_cpu", None)


def leaf(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def operations(edges):
    """Each operation, its plain form and its inputs. The last segment stays empty."""
    i, j = torch.randint(SIZE - 1, (edges,)), torch.randint(3, (edges,))
    member = (i == torch.arange(SIZE)[:, None]).double()

    def softmax(scores, z):
        terms = z[:, None] * scores.exp()
        return terms / (member @ terms)[i]

    return {
        "edge_dot": (
            lambda a, b: sparse.edge_dot(a, b, i, j),
            lambda a, b: (a[i] * b[j]).sum(2),
            (leaf(SIZE, 2, 3), leaf(3, 2, 3)),
        ),
        "edge_sum": (
            lambda w, b: sparse.edge_sum(w, b, i, j, SIZE),
            lambda w, b: torch.einsum("se,eh,ehd->shd", member, w, b[j]),
            (leaf(edges, 2), leaf(3, 2, 3)),
        ),
        "gather": (lambda x: sparse.gather(x, i), lambda x: x[i], (leaf(SIZE, 2),)),
        "segment_sum": (lambda x: sparse.segment_sum(x, i, SIZE), lambda x: member @ x, (leaf(edges),)),
        "segment_softmax": (
            lambda scores, z: sparse.segment_softmax(scores, i, SIZE, z),
            softmax,
            (leaf(edges, 2), leaf(edges).sigmoid()),
        ),
    }


@pytest.mark.parametrize("edges", [0, 1, 9])
@pytest.mark.parametrize("name", ["edge_dot", "edge_sum", "gather", "segment_sum", "segment_softmax"])
def test_values_and_gradients(route, name, edges):
    fast, plain, inputs = operations(edges)[name]
    assert_close(fast(*inputs), plain(*inputs))
    assert gradcheck(fast, inputs)


@pytest.mark.parametrize("name", ["edge_sum", "segment_sum"])
def test_crowded_segments(route, name):
    fast, plain, inputs = operations(1001)[name]
    assert_close(fast(*inputs), plain(*inputs))


def test_a_zero_weight_has_a_gradient(route):
    fast, _, (weights, rows) = operations(9)["edge_sum"]
    assert gradcheck(fast, (torch.zeros_like(weights, requires_grad=True), rows))
    assert gradgradcheck(fast, (weights, rows), fast_mode=True)


def test_a_closed_entry_with_a_huge_score_leaves_the_softmax_alone(route):
    scores = torch.tensor([[-200.0], [-200.0], [300.0], [5.0]], requires_grad=True)
    gates = torch.tensor([1.0, 1, 0, 0], requires_grad=True)
    attention = sparse.segment_softmax(scores, torch.tensor([0, 0, 0, 1]), 3, gates)
    assert attention[:, 0].tolist() == [0.5, 0.5, 0, 0]
    for gradient in torch.autograd.grad(attention[:, 0] @ torch.arange(4.0), [scores, gates]):
        assert gradient.abs().max() < 100


def test_the_only_open_gate_of_a_mean_has_a_gradient():
    gates = torch.tensor([1.0, 1, 1, 0], requires_grad=True)
    weights = gates * sparse.mean_scale(gates, torch.tensor([0, 1, 1, 2]), 3)
    assert weights.tolist() == [1, 0.5, 0.5, 0]
    assert torch.autograd.grad(weights.sum(), gates)[0].tolist() == [1, 0, 0, 1]


def test_segment_max():
    values, i = torch.tensor([-3.0, -1, 2]), torch.tensor([0, 0, 2])
    assert sparse.segment_max(values, i, 3).tolist() == [-1, -torch.inf, 2]


@pytest.mark.parametrize("seed", range(5))
def test_join_lists_every_match_in_order(seed):
    torch.manual_seed(seed)
    left, right = torch.randint(6, (2 * seed,)), torch.randint(5, (8,)).sort().values
    assert torch.equal(torch.stack(join(left, right), dim=1), (left[:, None] == right).nonzero())


def test_a_cap_counts_open_items_and_keeps_closed_ones_that_could_enter():
    group = torch.tensor([7, 7, 7, 1, 7, 7, 7, 7, 1])
    is_open = torch.tensor([0, 1, 0, 0, 0, 1, 0, 1, 1]).bool()
    assert within_cap(group, is_open, 2).tolist() == [True, True, True, True, False, True, False, False, True]
