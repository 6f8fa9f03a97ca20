"""A whole model: text, optional dictionary, optional selector, and a backbone."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from kgreason.errors import InputError
from kgreason.graph.batch import GraphBatch
from kgreason.models.backbone import Backbone, Output, backbone_class
from kgreason.models.injection import Injection
from kgreason.models.selector import Selection, Selector
from kgreason.runs.settings import RunSettings, Sizes
from kgreason.runs.weights import Weights
from kgreason.text.encoder import Encoder
from kgreason.text.entries import Entries
from kgreason.text.features import Text
from kgreason.text.packing import Tokens


@dataclass(frozen=True)
class Batch:
    """B questions with G choices between them."""

    choices: list[int]  # [B], how many each question has
    text: Text | Sequence[Tokens]  # cached vectors, or tokens for an encoder that the model runs itself
    graphs: GraphBatch
    entries: Entries | None = None


@dataclass(frozen=True)
class Reading:
    text: Text  # with the dictionary's vector appended
    entry_attention: Tensor | None = None  # aligned with the batch's entries


class Reasoner(nn.Module):
    """`read`, `select` and `score` are apart so that controls and what-if can set the gates in between.

    No call leaves state on the module, so threads may share one.
    """

    def __init__(self, settings: RunSettings, sizes: Sizes, adapter: Weights | None = None) -> None:
        super().__init__()
        self.backbone = build_backbone(settings, sizes)
        self.selector = Selector(settings.selector, sizes, self.backbone.width) if settings.selects else None
        injection = settings.dictionary.injection
        self.injection = None if injection == "none" else Injection(injection, sizes.token, sizes.entry)
        self.per_layer = injection == "layerwise"
        self.encoder = (
            Encoder(settings.encoder, adapter, self.backbone.fused_layers) if runs_encoder(settings) else None
        )
        self.text_weight = nn.Parameter(torch.ones(()))

    def read(self, batch: Batch) -> Reading:
        text = batch.text
        if not isinstance(text, Text):
            assert self.encoder is not None
            text = self.encoder(text, self.per_layer)
        if self.injection is None or batch.entries is None:
            return Reading(text)
        knowledge, attention = self.injection(text, batch.entries)
        return Reading(replace(text, vector=torch.cat([text.vector, knowledge], dim=1)), attention)

    def select(self, text: Text, graphs: GraphBatch, step: int = 0) -> Selection:
        """The first pass, with every gate open, feeds the selector and never the head."""
        open_gates = text.vector.new_ones(len(graphs.head))
        if self.selector is None:
            return Selection(open_gates, text.vector.new_zeros(graphs.size))
        with torch.no_grad() if self.selector.settings.detach else nullcontext():
            nodes = self.backbone(text, graphs, open_gates).nodes
        return self.selector(text.vector, graphs, nodes, step)

    def score(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        output = self.backbone(text, graphs, gates)
        return replace(output, logits=output.logits + self.text_weight * text.logit)

    def forward(self, batch: Batch, step: int = 0) -> tuple[Output, Selection]:
        text = self.read(batch).text
        selection = self.select(text, batch.graphs, step)
        return self.score(text, batch.graphs, selection.gates), selection


def build_backbone(settings: RunSettings, sizes: Sizes) -> Backbone:
    kind = backbone_class(settings.backbone)
    if settings.selects and not kind.reads_edges:
        raise InputError(f"{settings.backbone} reads no edges, so there is no {settings.model}.")
    backbone = kind(sizes, **kind.resolve(settings.backbones.get(settings.backbone, {})))
    backbone.message_only = settings.selects and settings.selector.message_only
    return backbone


def runs_encoder(settings: RunSettings) -> bool:
    """Whether the model needs tokens, because it tunes the encoder or fuses with it, rather than cached vectors."""
    options = backbone_class(settings.backbone).resolve(settings.backbones.get(settings.backbone, {}))
    return bool(settings.encoder.joint and settings.encoder.tuning != "frozen") or "fused_layers" in options


def by_question(logits: Tensor, choices: Sequence[int]) -> Tensor:
    """`[G]` to `[B, most choices]`, padded with -inf."""
    counts = np.asarray(choices)[:, None]
    slots = np.arange(counts.max())
    rows = np.where(slots < counts, counts.cumsum()[:, None] - counts + slots, len(logits))
    return torch.cat([logits, logits.new_full((1,), -torch.inf)])[torch.tensor(rows, device=logits.device)]
