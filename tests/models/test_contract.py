"""One suite for every registered backbone, under its defaults and under its oracle's `VARIANTS`."""

import importlib
import importlib.util
from dataclasses import replace

import pytest
import torch

from kgreason.errors import InputError
from kgreason.graph.batch import collate
from kgreason.models.backbone import backbone_class, registered
from kgreason.runs.settings import Sizes
from tests.contract import CHECKS, CLOSE, assert_same_gradients, assert_same_output, build, gradients, inputs
from tests.graphs import SIZES, random_gates


def oracle(name):
    return importlib.util.find_spec(path := f"tests.oracles.{name}") and importlib.import_module(path)


MODELS = [
    pytest.param(name, options, id="-".join([name, *(f"{key}={value}" for key, value in options.items())]))
    for name in registered()
    for options in [{}, *getattr(oracle(name), "VARIANTS", [])]
]


def test_every_backbone_has_an_oracle():
    assert [name for name in registered() if not oracle(name)] == []


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(("name", "options"), MODELS)
def test_contract(name, options, check):
    check(build(name, options))


@pytest.mark.parametrize("kind", ["ones", "binary", "soft"])
@pytest.mark.parametrize(("name", "options"), MODELS)
def test_agrees_with_its_oracle(name, options, kind):
    # Part of the text vector stands for a dictionary's.
    model = build(name, options, SIZES.model_copy(update={"text": SIZES.token + 4}))
    text, subgraphs = inputs(model, seed=len(kind))
    gates = random_gates(subgraphs, share=1 if kind == "ones" else 0.6)
    if kind == "soft":
        gates *= 0.1 + 0.8 * torch.rand(len(gates))
    leaves = {"gates": gates.requires_grad_(), "text": text.vector.requires_grad_(), **dict(model.named_parameters())}
    if text.tail:
        leaves["tokens"] = text.tail.states.requires_grad_()

    fast, plain = model(text, collate(subgraphs), gates), oracle(name).forward(model, text, collate(subgraphs), gates)
    assert_same_output(fast, plain, **CLOSE)
    # At a closed gate the fast code bounds the gradient, and an oracle that lists open paths has none.
    both = [
        [first * (gates > 0), *rest] for first, *rest in (gradients(x, list(leaves.values())) for x in (fast, plain))
    ]
    assert_same_gradients(*both, leaves, 1e-3)


@pytest.mark.parametrize("name", registered())
def test_a_graph_model_tells_question_from_answer_concepts(name):
    model = build(name)
    text, subgraphs = inputs(model, shapes=[(3, 2, 4, 26)])
    graphs, gates = collate(subgraphs), torch.ones(26)
    swapped = replace(graphs, node_type=torch.where(graphs.node_type < 2, 1 - graphs.node_type, graphs.node_type))
    change = model(text, graphs, gates).logits - model(text, swapped, gates).logits
    assert (change.abs() > 1e-4) == model.reads_graph


@pytest.mark.parametrize("name", registered())
def test_defaults_are_small_enough_to_ship(name):
    model = backbone_class(name)(Sizes(text=384, token=384, concept=384, relations=17))
    count = sum(parameter.numel() for path, parameter in model.named_parameters() if "exchange" not in path)
    assert count < 200_000


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("qagnn", {"depth": 3}, "Unknown setting 'backbones.qagnn.depth'"),
        ("qagnn", {"width": 30}, "multiple of its 4 heads"),
        ("rgcn", {"width": 31}, "must be even"),
        ("kagnet", {"length": 5}, "backbones.kagnet.length"),
        ("rn", {"pooling": "max"}, "backbones.rn.pooling"),
        ("gcn", {}, "There is no model 'gcn'"),
    ],
)
def test_bad_options_name_the_cause(name, options, message):
    with pytest.raises(InputError, match=message):
        build(name, options)
