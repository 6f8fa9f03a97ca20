"""Checks every model on an accelerator against the CPU, and times its training step beside its oracle.

    python -m benchmarks.gpu

It needs no network and no data: the graphs are random and GreaseLM's BERT is built here. `KGREASON_DEVICE` chooses
the device. The exit status is 1 if any check fails.
"""

import copy
import importlib
import sys
import traceback
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from benchmarks.timing import Row, median_seconds
from kgreason.devices import default_device
from kgreason.graph.batch import GraphBatch, collate
from kgreason.graph.subgraphs import Subgraphs
from kgreason.models.backbone import Backbone, Output, registered
from kgreason.runs.settings import Sizes
from kgreason.text.features import Tail, Text
from kgreason.training.processes import repeatable
from tests.contract import assert_same_gradients, assert_same_output, build, gradients, new_selector
from tests.graphs import AWKWARD, random_gates, random_subgraphs, random_text

_SIZES = Sizes(text=384, token=384, concept=384, relations=17)
# Question concepts, answer concepts, other concepts and triples, as in CommonsenseQA under two node caps.
_SMALL, _LARGE = (7, 2, 35, 350), (7, 2, 190, 1900)
_CHECKED = [_SMALL] * 5 + AWKWARD
# The other oracles loop in Python over edges or paths, and would take minutes on a full batch.
_WHOLE_BATCH_ORACLES = {"greaselm", "gsc", "mhgrn", "qagnn", "rgcn", "text"}


def run() -> list[Row]:
    """No rows without an accelerator."""
    device = default_device()
    return [] if device.type == "cpu" else [measure(name, device) for name in registered()]


def measure(name: str, device: torch.device) -> Row:
    """At the model's default size, with the deterministic algorithms that training uses."""
    on_cpu = build(name, sizes=_SIZES)
    model = copy.deepcopy(on_cpu).to(device)
    with repeatable():
        difference = _compare(on_cpu, model, device)
        for shape in AWKWARD:
            _train_selector(model, *_inputs(model, random_subgraphs(0, [shape], _SIZES), device))
        shapes = [_LARGE] * 20 if name in _WHOLE_BATCH_ORACLES and device.type != "cpu" else [_SMALL]
        text, graphs = _inputs(model, random_subgraphs(0, shapes, _SIZES), device)
        oracle = partial(importlib.import_module(f"tests.oracles.{name}").forward, model)

        def step(forward: Backbone | partial[Output]) -> None:
            model.zero_grad()
            forward(text, replace(graphs), text.vector.new_ones(len(graphs.head))).logits.sum().backward()
            if device.type != "cpu":
                torch.accelerator.synchronize()

        model.train()
        ours, plain = median_seconds(partial(step, model)), median_seconds(partial(step, oracle), repeats=1)
    remark = f"{len(graphs.head):,} triples; logits within {difference:.0e} of the CPU's"
    return Row(f"{name} step on {device.type}", ours, "its oracle", plain, remark=remark)


def _compare(on_cpu: Backbone, model: Backbone, device: torch.device) -> float:
    """Outputs, gradients and decoded walks, with some gates closed. Gives the largest difference of a logit."""
    subgraphs, results = random_subgraphs(0, _CHECKED, _SIZES), []
    for backbone, place in [(on_cpu, torch.device("cpu")), (model, device), (model, device)]:
        text, graphs = _inputs(backbone, subgraphs, place)
        gates = random_gates(subgraphs).to(place).requires_grad_()
        leaves = {"gates": gates, "text": text.vector.requires_grad_(), **dict(backbone.named_parameters())}
        output = backbone(text, graphs, gates)
        results.append((output, gradients(output, list(leaves.values())), backbone.decode(text, graphs, gates)))
    (expected, expected_gradients, expected_walks), (actual, actual_gradients, walks), (_, again, _) = results
    assert_same_output(actual, expected, rtol=1e-3, atol=1e-3)
    assert_same_gradients(actual_gradients, expected_gradients, leaves, 5e-3)
    assert walks == expected_walks, "the decoded walks differ"
    if device.type != "mps":
        torch.testing.assert_close(again, actual_gradients, rtol=0, atol=0)

    # The selector's noise comes from the triples' content, so both devices draw the same gates.
    expected_gradients, actual_gradients = (
        _train_selector(backbone, *_inputs(backbone, subgraphs, place))
        for backbone, place in [(on_cpu, torch.device("cpu")), (model, device)]
    )
    assert_same_gradients(actual_gradients, expected_gradients, dict(new_selector(model).named_parameters()), 5e-3)
    return (actual.logits.cpu() - expected.logits).abs().max().item()


def _train_selector(model: Backbone, text: Text, graphs: GraphBatch) -> tuple[Tensor, ...]:
    """The selector's gradients from one IBKS step, after one selection as at inference."""
    selector = new_selector(model).to(graphs.x.device)
    nodes = model(text, graphs, text.vector.new_ones(len(graphs.head))).nodes
    selector(text.vector, graphs, nodes)
    selection = selector.train()(text.vector, graphs, nodes)
    loss = model(text, graphs, selection.gates).logits + selection.penalty
    return torch.autograd.grad(loss.sum(), list(selector.parameters()), materialize_grads=True)


def _inputs(model: Backbone, subgraphs: Subgraphs, device: torch.device) -> tuple[Text, GraphBatch]:
    text = random_text(len(subgraphs), 0, _SIZES, model.fused_layers, tokens=24)
    tail = text.tail and Tail(
        *(x.to(device) for x in (text.tail.states, text.tail.mask, text.tail.pooling, text.tail.layers))
    )
    return Text(text.vector.to(device), text.logit.to(device), tail=tail), collate(subgraphs, device)


def main() -> int:
    device, failed = default_device(), []
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device, f"with torch {torch.__version__}")
    for name in registered():
        try:
            row = measure(name, device)
        except (AssertionError, RuntimeError):
            traceback.print_exc()
            failed.append(name)
        else:
            print(f"{row.work:24}{row.seconds:8.4f} s, oracle {row.reference_seconds:8.4f} s, {row.remark}", flush=True)
    print(f"Failed: {', '.join(failed)}" if failed else "Every model agrees with the CPU.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
