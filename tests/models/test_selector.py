from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, kl_divergence
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from kgreason.graph.batch import collate
from kgreason.models import gating
from kgreason.models.reasoner import Batch, Reasoner
from kgreason.models.selector import Selector
from kgreason.runs.settings import RunSettings, SelectorSettings
from tests.graphs import SIZES, random_subgraphs, random_text

GRAPHS = collate(random_subgraphs())
NODES = torch.randn(len(GRAPHS.node_type), 8, generator=torch.Generator().manual_seed(0)) * 5
TEXT = random_text(GRAPHS.size).vector


def build(**settings):
    torch.manual_seed(0)
    return Selector(SelectorSettings(**{"ratio_weight": 0} | settings), SIZES, 8).eval()


def constant(logit, **settings):
    """A selector whose network gives `logit` for every triple."""
    selector = build(**settings)
    selector.mlp[-1].weight.data.zero_()
    selector.mlp[-1].bias.data.fill_(logit)
    return selector


def means(values):
    return torch.stack([part.sum() / max(len(part), 1) for part in values.split(GRAPHS.triple_count.tolist())])


@pytest.mark.parametrize("prior", ["direct", "paths", "distance", "relevance", "choice"])
@pytest.mark.parametrize("features", [False, True])
def test_the_penalty_is_beta_times_the_mean_kl_from_the_selection_to_the_prior(prior, features):
    selection = build(prior=prior, p1=0.7, p2=0.1, beta=0.3, features=features)(TEXT, GRAPHS, NODES)
    kl = kl_divergence(Bernoulli(selection.keep_probability), Bernoulli(gating.prior(GRAPHS, prior, 0.7, 0.1)))
    assert_close(selection.penalty, 0.3 * means(kl))
    assert torch.equal(selection.penalty > 0, GRAPHS.triple_count > 0)


def test_no_correction_to_the_prior_costs_nothing():
    selector = constant(0, features=True, ratio_weight=5)
    selection = selector(TEXT, GRAPHS, NODES)
    assert_close(selection.keep_probability, selector.prior(GRAPHS))
    assert_close(selection.penalty, torch.zeros(GRAPHS.size))


@pytest.mark.parametrize("logit", [-200, 200])
def test_a_certain_selector_has_a_finite_penalty_and_gradient(logit):
    selector = constant(logit).train()
    (penalty := selector(TEXT, GRAPHS, NODES).penalty).sum().backward()
    assert penalty.isfinite().all() and selector.mlp[-1].bias.grad.isfinite().all()


def test_the_sparsity_loss_is_the_kept_share_and_pushes_it_down():
    selector = build(penalty="sparsity", beta=2).train()
    selection = selector(TEXT, GRAPHS, NODES, step=1)
    assert_close(selection.penalty, 2 * means(selection.gates))
    selection.penalty.sum().backward()
    assert selector.mlp[-1].bias.grad > 0


def test_the_ratio_weight_squares_the_drift_from_the_priors_mean():
    selection = constant(0, features=False, beta=0, ratio_weight=4, prior="direct", p1=0.2, p2=0.2)(TEXT, GRAPHS, NODES)
    assert_close(selection.penalty, 4 * 0.3**2 * (GRAPHS.triple_count > 0))


@pytest.mark.parametrize("text", [False, True])
def test_gib_gives_the_selector_no_text(text):
    first, second = (build(text=text)(vectors, GRAPHS, NODES).keep_probability for vectors in (TEXT, -TEXT))
    assert torch.equal(first, second) != text


def test_the_papers_selector_cannot_tell_head_from_tail():
    selector, mirrored = build(features=False, relations=False), replace(GRAPHS, head=GRAPHS.tail, tail=GRAPHS.head)
    assert_close(selector(TEXT, mirrored, NODES).keep_probability, selector(TEXT, GRAPHS, NODES).keep_probability)


def test_the_two_rules_at_inference():
    selection = build(rule="threshold")(TEXT, GRAPHS, NODES)
    probability, sizes = selection.keep_probability, GRAPHS.triple_count.tolist()
    assert torch.equal(selection.gates == 1, probability > 0.5) and 0 < selection.gates.mean() < 1
    gates = build(rule="expected")(TEXT, GRAPHS, NODES).gates
    for own, opened in zip(probability.split(sizes), gates.split(sizes), strict=True):
        assert torch.equal(opened.nonzero()[:, 0], own.topk(round(own.sum().item())).indices.sort().values)


def test_training_draws_hard_gates_with_the_keep_probability_and_inference_draws_nothing():
    selector = build().train()
    draws = torch.stack([selector(TEXT, GRAPHS, NODES, step).gates for step in range(400)])
    assert set(draws.unique().tolist()) == {0, 1}
    assert_close(draws.mean(0), selector(TEXT, GRAPHS, NODES).keep_probability, atol=0.1, rtol=0)
    selector.eval()
    assert torch.equal(selector(TEXT, GRAPHS, NODES, 1).gates, selector(TEXT, GRAPHS, NODES, 2).gates)


def test_random_selection_keeps_its_share_of_each_subgraph():
    selector = build(random_share=0.3).train()
    first, second = (selector(TEXT, GRAPHS, NODES, step) for step in (1, 2))
    assert gating.per_graph(first.gates, GRAPHS).tolist() == [8, 0, 0, 2, 5, 2, 1, 6]
    assert not torch.equal(first.gates, second.gates) and not first.penalty.any()


def planted(seed, questions):
    """Three choices each, and only the first has the path question -0-> other -0-> answer. The others have it in
    noise relations, so the priors see the same graphs, and no triple is a direct link."""
    rng, count = np.random.default_rng(seed), 3 * questions
    subgraphs = random_subgraphs(seed, [(1, 1, 6, 12)] * count)
    ends = np.array([(0, other) for other in range(2, 8)] + [(other, 1) for other in range(2, 8)], np.int16)
    relation = rng.integers(1, 3, (count, 12))
    through = rng.integers(0, 6, questions)
    relation[np.arange(0, count, 3)[:, None], through[:, None] + [0, 6]] = 0
    triples = np.insert(np.tile(ends, (count, 1)), 1, relation.ravel(), axis=1)
    return Batch([3] * questions, random_text(count, seed), collate(replace(subgraphs, triples=triples)))


def planted_first_and_accuracy(seed, steps):
    selector = {"prior": "direct", "p2": 0.2, "beta": 0.1, "ratio_weight": 0}
    options = {"backbones": {"qagnn": {"width": 16, "heads": 2, "dropout": 0}}, "selector": selector}
    torch.manual_seed(seed)
    reasoner = Reasoner(RunSettings(model="qagnn-ibks", data={"train": ""}, **options), SIZES)
    optimizer = torch.optim.Adam(reasoner.parameters(), 5e-3)
    for step in range(steps):
        output, selection = reasoner.train()(planted(step, 16), step)
        optimizer.zero_grad()
        (cross_entropy(output.logits.view(-1, 3), torch.zeros(16).long()) + selection.penalty.mean()).backward()
        optimizer.step()
    unseen = planted(999, 100)
    assert not unseen.graphs.direct.any()
    output, selection = reasoner.eval()(unseen)
    # Either planted edge gives the answer away, so only the first place is asked for.
    best = gating.top(selection.keep_probability.detach(), unseen.graphs, torch.ones(300))
    return best[unseen.graphs.relation == 0].sum() / 100, (output.logits.view(-1, 3).argmax(1) == 0).float().mean()


def test_for_most_seeds_a_trained_selector_ranks_a_planted_edge_first():
    untrained, trained = (np.array([planted_first_and_accuracy(seed, n) for seed in range(5)]) for n in (0, 150))
    assert np.median(untrained[:, 0]) < 0.6
    assert np.median(trained.min(axis=1)) > 0.95


@pytest.mark.parametrize("detach", [True, False])
def test_the_penalty_reaches_the_backbone_only_without_detach(detach):
    reasoner = Reasoner(RunSettings(model="qagnn-ibks", data={"train": ""}, selector={"detach": detach}), SIZES)
    reasoner.train()(planted(0, 2))[1].penalty.sum().backward()
    assert all(parameter.grad is None for parameter in reasoner.backbone.parameters()) == detach
