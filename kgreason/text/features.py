"""What a text encoder hands to a model: one row per (question, choice)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Tail:
    """An encoder stopped before its last layers, for a backbone that runs them itself. S counts tokens."""

    states: Tensor  # [G, S, D]; token 0 is the one that fuses with the graph
    mask: Tensor  # [G, 1, S, S], additive
    pooling: Tensor  # [G, S], weights that turn token states into the text vector
    layers: Sequence[nn.Module]

    def run(self, layer: int, states: Tensor) -> Tensor:
        return self.layers[layer](states, self.mask)

    def pool(self, states: Tensor) -> Tensor:
        return torch.einsum("gs,gsd->gd", self.pooling, states)


@dataclass(frozen=True)
class Text:
    vector: Tensor  # [G, D], the papers' t; with a tail, pooled from the states at which the encoder stopped
    logit: Tensor  # [G], a tuned encoder's own score for the choice, else zero
    layers: Tensor | None = None  # [G, L, D], t after every layer, where a model asks for it
    tail: Tail | None = None

    def take(self, rows: Tensor) -> "Text":
        """The given rows, which may repeat."""
        tail = self.tail and replace(
            self.tail, states=self.tail.states[rows], mask=self.tail.mask[rows], pooling=self.tail.pooling[rows]
        )
        return Text(self.vector[rows], self.logit[rows], None if self.layers is None else self.layers[rows], tail)
