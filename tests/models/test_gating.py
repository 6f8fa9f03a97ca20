from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from kgreason.graph.batch import collate
from kgreason.models import gating
from tests.graphs import permute_triples, random_subgraphs

P1, P2 = 0.8, 0.2


@pytest.fixture
def drawn():
    """Question concepts 0 and 1, the answer concept 2, a bridge 3, and the dead ends 4 and 5."""
    ends = [(0, 2), (2, 1), (0, 1), (0, 3), (3, 2), (1, 4), (3, 4), (4, 5)]
    triples = np.array([(head, 0, tail) for head, tail in ends], np.int16)
    relevance = np.array([0, 0, 0, -1, 1, 2], np.float32)
    return collate(replace(random_subgraphs(shapes=[(2, 1, 3, 8)]), triples=triples, relevance=relevance))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("direct", [P1, P1, P2, P2, P2, P2, P2, P2]),
        ("paths", [P1, P1, P2, P1, P1, P2, P2, P2]),
        ("distance", [P1, P1, P1, 0.5, 0.5, 0.5, P2, P2]),
    ],
)
def test_priors_by_hand(drawn, kind, expected):
    assert_close(gating.prior(drawn, kind, P1, P2), torch.tensor(expected))


def test_the_relevance_prior_favours_triples_between_relevant_concepts(drawn):
    prior = gating.prior(drawn, "relevance", P1, P2)
    assert (prior[:2] == P1).all() and prior[3] == prior[4] > prior[2] == prior[6] > P2 > prior[5] > prior[7] > 0


def test_the_choice_prior_ranks_a_triple_by_the_end_that_is_less_like_the_choice(drawn):
    drawn.x[:6, -1] = torch.tensor([0.0, 1, 9, 3, 2, -1])
    prior = gating.prior(drawn, "choice", P1, P2)
    assert (prior[:2] == P1).all() and prior[4] > prior[6] > prior[5] > prior[2] == prior[3] > prior[7] > 0


@pytest.mark.parametrize("kind", ["direct", "paths", "distance", "relevance", "choice"])
def test_a_prior_does_not_depend_on_the_batch(kind):
    subgraphs = random_subgraphs()
    alone = [gating.prior(collate(subgraphs.take(np.array([g]))), kind, P1, P2) for g in range(len(subgraphs))]
    assert_close(gating.prior(collate(subgraphs), kind, P1, P2), torch.cat(alone))


@pytest.mark.parametrize("seed", range(5))
def test_top_opens_exactly_the_best_of_each_subgraph(seed):
    graphs, generator = collate(random_subgraphs(seed)), torch.Generator().manual_seed(seed)
    scores = torch.randn(len(graphs.head), generator=generator)
    counts = torch.randint(0, 12, (graphs.size,), generator=generator)
    gates, sizes = gating.top(scores, graphs, counts), graphs.triple_count.tolist()
    for own, opened, count in zip(scores.split(sizes), gates.split(sizes), counts, strict=True):
        assert sorted(own[opened == 1].tolist(), reverse=True) == sorted(own.tolist(), reverse=True)[:count]


def test_ties_and_noise_follow_content_and_not_position():
    subgraphs = random_subgraphs()
    shuffled, order = permute_triples(subgraphs)

    def draws(part):
        graphs = collate(part)
        tied = gating.top(torch.zeros(len(graphs.head)), graphs, graphs.triple_count // 2)
        return torch.stack([tied, gating.uniform(graphs, 7)], dim=1)

    assert torch.equal(draws(shuffled), draws(subgraphs)[order])
    assert torch.equal(torch.cat([draws(subgraphs.take(np.array([g]))) for g in range(8)]), draws(subgraphs))


def test_noise_is_uniform_and_unrelated_between_seeds():
    graphs = collate(random_subgraphs(shapes=[(5, 5, 40, 5000)]))
    first, second = gating.uniform(graphs, 0), gating.uniform(graphs, 1)
    assert first.logit().isfinite().all() and (first.sort().values - torch.linspace(0, 1, 5000)).abs().max() < 0.03
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0, abs=0.05)


def test_the_prior_control_ranks_every_direct_link_first(drawn):
    assert gating.top(gating.direct_first(drawn), drawn, torch.tensor([2])).tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
