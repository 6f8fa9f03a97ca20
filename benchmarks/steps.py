"""Training steps at the papers' sizes, on CommonsenseQA's dev graphs, each beside a plain version of itself.

A step is the forward and backward pass for four questions. Our side also indexes the edges within every step.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy, gelu
from torch_geometric.nn import FastRGCNConv, RGCNConv

from benchmarks.timing import Row, median_seconds
from kgreason.data.question import Question
from kgreason.data.questions import load_questions
from kgreason.graph.batch import GraphBatch, collate
from kgreason.graph.retrieval import retrieve
from kgreason.graph.sources import open_graph
from kgreason.graph.subgraphs import SIMILARITIES, Subgraphs
from kgreason.models.backbone import Backbone, Output, backbone_class
from kgreason.models.reasoner import Batch, Reasoner, by_question
from kgreason.models.selector import Selector
from kgreason.runs.recipe import load_recipe
from kgreason.runs.settings import EncoderSettings, RetrievalSettings, SelectorSettings, Sizes
from kgreason.text.features import Text
from tests.contract import assert_same_gradients
from tests.graphs import random_text
from tests.oracles import mhgrn, qagnn, rgcn

Forward = Callable[[Backbone, Text, GraphBatch, Tensor], Output]
_QUESTIONS = 4
_QAGNN = {"width": 200, "layers": 5}


def run() -> list[Row]:
    questions = load_questions("csqa:dev").questions[:_QUESTIONS]
    subgraphs = retrieve(open_graph("conceptnet"), questions, RetrievalSettings(max_nodes=200))
    return [_qagnn(subgraphs), _rgcn(subgraphs), _mhgrn(subgraphs), *_ibks(questions, subgraphs)]


def _qagnn(subgraphs: Subgraphs) -> Row:
    steps = _Steps("qagnn", _QAGNN, subgraphs)
    work = "QA-GNN step, 5 layers, width 200"
    return Row(work, steps.ours(), "one row per edge", steps.reference(qagnn.forward), "40x", steps.size)


def _rgcn(subgraphs: Subgraphs) -> Row:
    steps = _Steps("rgcn", {"width": 100, "layers": 3, "node_types": False}, subgraphs)
    # FastRGCNConv holds a matrix per edge, gigabytes for the whole batch, so it takes one subgraph at a time.
    times = {
        kind.__name__: steps.reference(
            partial(_through_pyg, kind(100, 100, 2 * len(subgraphs.relations), 8, bias=False)), parts
        )
        for kind, parts in [(RGCNConv, 1), (FastRGCNConv, len(subgraphs))]
    }
    faster, slower = sorted(times, key=times.__getitem__)
    remark = f"{steps.size}; {slower} takes {times[slower]:.2f} s"
    return Row("RGCN step, 3 layers, width 100", steps.ours(), f"PyG's {faster}", times[faster], "2x", remark)


def _through_pyg(convolution: nn.Module, model: Backbone, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
    edges, h = graphs.triple_edges, rgcn.embed(model, graphs)
    for layer in model.layers:
        bases = layer.bases.weight.T.unflatten(0, (convolution.num_bases, -1)).contiguous()
        weights = {"weight": bases, "comp": layer.mixture[:-1], "root": torch.tensordot(layer.mixture[-1], bases, 1)}
        h = functional_call(convolution, weights, (h, torch.stack([edges.source, edges.target]), edges.type))
        h = model.dropout(gelu(h))
    return rgcn.read_out(model, text, graphs, gates, h)


def _mhgrn(subgraphs: Subgraphs) -> Row:
    steps = _Steps("mhgrn", {"width": 100, "hops": 3}, subgraphs)
    matrices = mhgrn.adjacency(collate(subgraphs), torch.ones(len(subgraphs.triples)))
    dense = steps.reference(lambda model, text, graphs, _: mhgrn.from_adjacency(model, text.vector, graphs, matrices))
    reference = "dense matrices per relation, built beforehand"
    return Row("MHGRN step, 3 hops, width 100", steps.ours(), reference, dense, "3x", steps.size)


def _ibks(questions: Sequence[Question], subgraphs: Subgraphs) -> list[Row]:
    encoder = EncoderSettings(name="bert-base-uncased", packed=False, pooling="first", tuning="full", joint=True)
    paper = load_recipe("csqa-roberta-large").runs(["qagnn-ibks"])[0].settings
    settings = paper.model_copy(update={"encoder": encoder, "backbones": {"qagnn": _QAGNN}})
    reasoner = Reasoner(settings, _sizes(subgraphs, 768)).cpu().train()
    tokens, choices = reasoner.encoder.packer.tokenize(questions), [len(question.choices) for question in questions]
    answers, graphs = torch.tensor([question.answer for question in questions]), collate(subgraphs)

    def step(selector: nn.Module | None) -> None:
        reasoner.zero_grad()
        reasoner.selector = selector
        output, selection = reasoner(Batch(choices, tokens, replace(graphs)))
        (cross_entropy(by_question(output.logits, choices), answers) + selection.penalty.mean()).backward()

    # They alternate, because their difference is small beside a drift in the machine's speed.
    default = Selector(SelectorSettings(), reasoner.backbone.sizes, reasoner.backbone.width)
    selectors = (default, reasoner.selector, None)
    rounds = [[median_seconds(partial(step, s), 1, warm_up=int(n == 0)) for s in selectors] for n in range(3)]
    *selected, plain = np.median(rounds, axis=0).tolist()
    return [
        Row(
            f"QA-GNN step tuning bert-base-uncased, {kind} selector",
            seconds,
            "no selector",
            plain,
            "at most 1.25x",
            f"{seconds / plain - 1:.0%} more",
        )
        for kind, seconds in zip(("the default", "the paper's"), selected, strict=True)
    ]


def _sizes(subgraphs: Subgraphs, text: int) -> Sizes:
    concept = subgraphs.vectors.shape[1] + SIMILARITIES
    return Sizes(text=text, token=text, concept=concept, relations=len(subgraphs.relations))


class _Steps:
    """Times one backbone's step, and references that must give its logits and gradients from its weights."""

    def __init__(self, name: str, options: dict, subgraphs: Subgraphs) -> None:
        torch.manual_seed(0)
        self.model = backbone_class(name)(_sizes(subgraphs, 1024), **options)
        self.subgraphs, self.text = subgraphs, random_text(len(subgraphs), sizes=self.model.sizes)
        self.size = f"{len(subgraphs.concept):,} concepts, {len(subgraphs.triples):,} triples"

    def ours(self) -> float:
        self.model.train()
        return median_seconds(self._step(type(self.model).forward, 1, fresh=True), repeats=7, warm_up=2)

    def reference(self, forward: Forward, parts: int = 1) -> float:
        step = self._step(forward, parts, fresh=False)
        self.model.eval()
        (logits, gradients), expected = self._step(type(self.model).forward, 1, fresh=True)(), step()
        torch.testing.assert_close(logits, expected[0], rtol=1e-3, atol=1e-4)
        assert_same_gradients(gradients, expected[1], dict(self.model.named_parameters()), 5e-3)
        self.model.train()
        return median_seconds(step, repeats=3, warm_up=0)

    def _step(self, forward: Forward, parts: int, fresh: bool) -> Callable[[], tuple[Tensor, list[Tensor]]]:
        """With `fresh`, nothing derived from the batch outlives a step."""
        split = np.array_split(np.arange(len(self.subgraphs)), parts)
        batches = [(rows, self.text.take(rows), collate(self.subgraphs.take(rows))) for rows in split]

        def step() -> tuple[Tensor, list[Tensor]]:
            self.model.zero_grad()
            logits = []
            for rows, text, graphs in batches:
                output = forward(self.model, text, replace(graphs) if fresh else graphs, torch.ones(len(graphs.head)))
                (output.logits @ torch.tensor(rows).cos()).backward()
                logits.append(output.logits.detach())
            return torch.cat(logits), [parameter.grad for parameter in self.model.parameters()]

        return step
