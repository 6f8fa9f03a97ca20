"""The checks that every backbone passes. Each takes a backbone in evaluation mode."""

from dataclasses import fields

import numpy as np
import torch
from torch.testing import assert_close

from kgreason.graph.batch import collate
from kgreason.models.backbone import backbone_class
from kgreason.models.selector import Selector
from kgreason.runs.settings import SelectorSettings
from kgreason.runs.weights import Weights
from kgreason.text.trained import load_trained, trained_weights
from tests.graphs import AWKWARD, SIZES, delete_triples, permute_triples, random_gates, random_subgraphs, random_text

CLOSE = {"rtol": 1e-4, "atol": 2e-5}


def build(name, options=None, sizes=SIZES, seed=0):
    """With noise on every weight, so that none hides behind a starting value of zero or one."""
    kind = backbone_class(name)
    torch.manual_seed(seed)
    model = kind(sizes, **kind.resolve(options or {})).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * 0.5 / parameter.shape[-1] ** 0.5
    return model


def inputs(model, seed=0, shapes=None):
    subgraphs = random_subgraphs(seed, shapes, model.sizes)
    return random_text(len(subgraphs), seed, model.sizes, model.fused_layers), subgraphs


def run(model, text, subgraphs, gates=None):
    return model(text, collate(subgraphs), torch.ones(len(subgraphs.triples)) if gates is None else gates)


def gradients(output, leaves):
    """Of a loss that weighs every logit and node state differently. Zero for an unused leaf."""
    loss = sum(
        (x * torch.arange(x.numel(), device=x.device).cos().view_as(x)).sum() for x in (output.logits, output.nodes)
    )
    return torch.autograd.grad(loss, leaves, materialize_grads=True)


def assert_same_output(actual, expected, **tolerance):
    for field in fields(expected):
        if (value := getattr(expected, field.name)) is not None:
            assert_close(getattr(actual, field.name), value, **tolerance, check_device=False)


def assert_same_gradients(actual, expected, names, tolerance):
    """Relative to each gradient's own size; one that is zero but for rounding is held to the largest instead."""
    floor = 1e-3 * max(gradient.norm().item() for gradient in expected)
    for name, mine, theirs in zip(names, actual, expected, strict=True):
        assert (mine.to(theirs) - theirs).norm() <= tolerance * (theirs.norm() + floor), name


def new_selector(model):
    torch.manual_seed(0)
    return Selector(SelectorSettings(), model.sizes, model.width).eval()


def with_selection(model, selector, text, subgraphs):
    graphs = collate(subgraphs)
    gates = selector(text.vector, graphs, run(model, text, subgraphs).nodes).gates
    return model(text, graphs, gates).logits, gates


def closed_gate_equals_deleted_triple(model):
    for seed, share in enumerate([0.7, 0.5, 0.2, 0]):
        text, subgraphs = inputs(model, seed)
        gates = random_gates(subgraphs, seed, share)
        deleted = run(model, text, delete_triples(subgraphs, gates))
        # Path models look at more paths when the gates need a gradient, which must not show.
        for closed in (run(model, text, subgraphs, gates), run(model, text, subgraphs, gates.clone().requires_grad_())):
            assert_close(closed.logits, deleted.logits, **CLOSE)
            assert_close(closed.nodes, deleted.nodes, **CLOSE)
            if closed.attention is not None:
                assert_close(
                    closed.attention[:, collate(subgraphs).edges.gates(gates) == 1], deleted.attention, **CLOSE
                )


def edges_matter_if_declared(model):
    text, subgraphs = inputs(model)
    change = (
        run(model, text, subgraphs).logits - run(model, text, subgraphs, torch.zeros(len(subgraphs.triples))).logits
    )
    assert (change.abs().max() > 1e-3) == model.reads_edges
    assert (model.hops > 0) == model.reads_edges


def batching_and_choice_order_change_nothing(model):
    (text, subgraphs), selector = inputs(model), new_selector(model)
    plain, (selected, _) = run(model, text, subgraphs).logits, with_selection(model, selector, text, subgraphs)
    for rows in [[0], [4], [7, 2, 0, 0, 5, 1, 4, 3, 6]]:
        part = text.take(torch.tensor(rows)), subgraphs.take(np.array(rows))
        assert_close(run(model, *part).logits, plain[rows], **CLOSE)
        assert_close(with_selection(model, selector, *part)[0], selected[rows], **CLOSE)


def edge_order_changes_nothing(model):
    (text, subgraphs), selector = inputs(model), new_selector(model)
    shuffled, order = permute_triples(subgraphs)
    before, after = run(model, text, subgraphs), run(model, text, shuffled)
    assert_close(after.logits, before.logits, **CLOSE)
    if before.attention is not None:
        both = np.concatenate([order, order + len(order)])
        assert_close(after.attention[:, : len(both)], before.attention[:, both], **CLOSE)
    (logits, gates), (shuffled_logits, shuffled_gates) = (
        with_selection(model, selector, text, graphs) for graphs in (subgraphs, shuffled)
    )
    assert torch.equal(shuffled_gates, gates[order])
    assert_close(shuffled_logits, logits, **CLOSE)


def empty_graphs_are_finite(model):
    for shape in AWKWARD:
        text, subgraphs = inputs(model, shapes=[shape])
        graphs = collate(subgraphs)
        for fill in (0.0, 1.0):
            gates = torch.full((len(subgraphs.triples),), fill, requires_grad=True)
            output = model(text, graphs, gates)
            assert output.logits.shape == (1,)
            assert output.nodes.shape == (len(graphs.node_type), model.width)
            assert all(x.isfinite().all() for x in (output.logits, *gradients(output, [gates, *model.parameters()])))
            walks = model.decode(text, graphs, gates)
            assert walks is None or (len(walks) == 1 and (fill or walks == [[]]))


def gradients_reach_open_and_closed_gates(model):
    text, subgraphs = inputs(model)
    gates = random_gates(subgraphs, share=0.4).requires_grad_()
    (gradient,) = torch.autograd.grad(run(model, text, subgraphs, gates).logits.sum(), gates, materialize_grads=True)
    assert gradient.abs().max() < 1e3
    for value in (0, 1):
        assert (gradient[gates == value].abs().max() > 1e-5) == model.reads_edges


def gradients_reach_the_selector(model):
    """From the logits alone, through the straight-through gates."""
    (text, subgraphs), selector = inputs(model), new_selector(model).train()
    logits, _ = with_selection(model.train(), selector, text, subgraphs)
    for gradient in torch.autograd.grad(logits.sum(), list(selector.parameters()), materialize_grads=True):
        assert gradient.isfinite().all()
        assert gradient.any() == model.reads_edges


def attention_is_aligned_and_zero_where_closed(model):
    text, subgraphs = inputs(model)
    gates, edges = random_gates(subgraphs), collate(subgraphs).edges
    assert model.attention_note
    for model.message_only in (False, True):
        attention = run(model, text, subgraphs, gates).attention
        if attention is not None:
            assert attention.dim() == 3
            assert attention.shape[1] == len(edges.type)
            assert attention.min() >= 0
            assert attention[:, : 2 * len(gates)].any()
            assert not attention[:, edges.gates(gates) == 0].any()


def message_only_masking_is_not_deletion(model):
    text, subgraphs = inputs(model)
    gates = random_gates(subgraphs, share=0.4)
    opened, deleted = run(model, text, subgraphs).logits, run(model, text, subgraphs, gates).logits
    model.message_only = True
    assert_close(run(model, text, subgraphs).logits, opened, **CLOSE)
    masked = run(model, text, subgraphs, gates).logits
    assert ((masked - opened).abs().max() > 1e-4) == model.reads_edges
    # GSC only adds, so it has no normaliser in which a closed triple could still count.
    assert ((masked - deleted).abs().max() > 1e-4) == (model.reads_edges and model.name != "gsc")


def saving_and_loading_keep_the_output(model):
    text, subgraphs = inputs(model)
    weights = trained_weights(model)
    load_trained(model, weights)
    expected = run(model, text, subgraphs)
    with torch.no_grad():
        for tensor in model.state_dict().values():
            tensor.normal_()
    load_trained(model, Weights({name: array.copy() for name, array in weights.arrays.items()}))
    assert_same_output(run(model, text, subgraphs), expected, rtol=0, atol=0)


def training_is_repeatable(model):
    text, subgraphs = inputs(model)
    gates, results = random_gates(subgraphs).requires_grad_(), []
    for _ in range(2):
        torch.manual_seed(0)
        results.append(gradients(run(model.train(), text, subgraphs, gates), [gates, *model.parameters()]))
    assert_close(*results, rtol=0, atol=0)


CHECKS = [
    closed_gate_equals_deleted_triple,
    edges_matter_if_declared,
    batching_and_choice_order_change_nothing,
    edge_order_changes_nothing,
    empty_graphs_are_finite,
    gradients_reach_open_and_closed_gates,
    gradients_reach_the_selector,
    attention_is_aligned_and_zero_where_closed,
    message_only_masking_is_not_deletion,
    saving_and_loading_keep_the_output,
    training_is_repeatable,
]
