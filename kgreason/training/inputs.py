"""Questions prepared for one model, from which any batch can be cut. Answers never enter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from kgreason.graph.batch import collate
from kgreason.graph.subgraphs import Subgraphs, take_ragged
from kgreason.models.reasoner import Batch
from kgreason.text.cached import TextRows
from kgreason.text.entries import Entries
from kgreason.text.features import Text
from kgreason.text.packing import Tokens

# An evaluation batch holds about this many triples and tokens: in cache on a CPU, and enough to fill a GPU.
_BATCH_COST = {"cpu": 30_000, "cuda": 400_000}
_TOKEN_COST = 30


@dataclass(frozen=True)
class Inputs:
    choices: NDArray[np.int64]  # [B], how many each question has
    text: TextRows | list[Tokens]
    subgraphs: Subgraphs
    entries: Entries | None = None

    def __len__(self) -> int:
        return len(self.choices)

    @cached_property
    def choice_ptr(self) -> NDArray[np.int64]:
        """`[B + 1]`: question b's choices are the rows from `choice_ptr[b]` up to `choice_ptr[b + 1]`."""
        return np.concatenate([[0], np.cumsum(self.choices)])

    @property
    def truncated(self) -> NDArray[np.bool_]:
        """`[B]` whether the encoder left out part of the question."""
        if isinstance(self.text, TextRows):
            return self.text.truncated[self.choice_ptr[:-1]]
        return np.array([tokens.truncated for tokens in self.text])

    @cached_property
    def cost(self) -> NDArray[np.int64]:
        """`[B]` rough work per question, for cutting batches."""
        size = self.subgraphs.triple_ptr + 4 * self.subgraphs.node_ptr
        cost = np.diff(size[self.choice_ptr]) + 20 * self.choices
        if isinstance(self.text, TextRows):
            return cost
        return cost + _TOKEN_COST * self.choices * np.array([len(tokens) for tokens in self.text])

    def batch(self, questions: Sequence[int] | NDArray[np.int64], device: torch.device) -> Batch:
        indices = np.asarray(questions, np.int64)
        rows, _ = take_ragged(self.choice_ptr, indices)
        text: Text | list[Tokens]
        if isinstance(self.text, TextRows):
            taken = TextRows(self.text.rows[rows])
            layers = torch.tensor(taken.layers, device=device).float()
            text = Text(layers[:, -1], torch.tensor(taken.logit, device=device).float(), layers)
        else:
            text = [self.text[index] for index in indices]
        entries = None if self.entries is None else self.entries.take(rows)
        return Batch(self.choices[indices].tolist(), text, collate(self.subgraphs.take(rows), device), entries)

    def parts(self, device: torch.device) -> Iterator[NDArray[np.int64]]:
        """All questions in order, in groups that suit the device."""
        group = np.cumsum(self.cost) // _BATCH_COST.get(device.type, 100_000)
        yield from np.split(np.arange(len(self)), np.flatnonzero(np.diff(group)) + 1)
