"""The vectors of an encoder that no longer learns: computed once per (question, choice), then read back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kgreason.data.question import Question
from kgreason.progress import progress
from kgreason.runs.settings import EncoderSettings
from kgreason.runs.weights import Weights
from kgreason.storage import fingerprint
from kgreason.text.pretrained import identity
from kgreason.text.vector_cache import VectorCache

if TYPE_CHECKING:
    from kgreason.text.encoder import Encoder

_BATCH_TOKENS = {"cpu": 768, "cuda": 8192}


@dataclass(frozen=True)
class TextRows:
    """One row per choice: its logit, whether the text was truncated, its number of layers, and their vectors."""

    rows: NDArray[np.float16]

    @property
    def logit(self) -> NDArray[np.float16]:
        return self.rows[:, 0]

    @property
    def truncated(self) -> NDArray[np.bool_]:
        return self.rows[:, 1] > 0

    @property
    def layers(self) -> NDArray[np.float16]:
        """`[G, L, D]`. The last layer is the text vector."""
        return self.rows[:, 3:].reshape(len(self.rows), int(self.rows[0, 2]), -1)


class CachedEncoder:
    """Loads the encoder only when it meets a text for the first time."""

    def __init__(
        self, settings: EncoderSettings, adapter: Weights | None, per_layer: bool = False, for_training: bool = False
    ) -> None:
        """`for_training` is for an adapter that never predicts, and so may read in the precision of training."""
        self.settings, self.adapter, self.per_layer, self.for_training = settings, adapter, per_layer, for_training
        reading = settings.model_dump(include={*settings.SHAPE, "max_question_tokens"})
        key = fingerprint(identity(settings.name), reading, adapter and adapter.hash, per_layer)
        self.cache = VectorCache(f"choices-{key}", np.float16)

    @cached_property
    def encoder(self) -> "Encoder":
        from kgreason.text.encoder import Encoder

        encoder = Encoder(self.settings, self.adapter).eval()
        if self.for_training:
            encoder.lower_precision()
        return encoder

    def knows(self, questions: Sequence[Question]) -> bool:
        return not self.cache.missing(_pairs(questions))

    def encode(self, questions: Sequence[Question]) -> TextRows:
        sizes = np.array([len(question.choices) for question in questions])
        owner = np.repeat(np.arange(len(questions)), sizes)

        def compute(positions: list[int]) -> NDArray[np.float16]:
            needed = np.unique(owner[positions])
            rows = self._run([questions[index] for index in needed])
            return rows[np.searchsorted(np.flatnonzero(np.isin(owner, needed)), positions)]

        return TextRows(self.cache.get(_pairs(questions), compute))

    def _run(self, questions: list[Question]) -> NDArray[np.float16]:
        import torch

        tokens = self.encoder.packer.tokenize(questions)
        order = sorted(range(len(tokens)), key=lambda index: len(tokens[index]), reverse=True)
        budget = _BATCH_TOKENS.get(self.encoder.model.device.type, 2048)
        rows: dict[int, NDArray[np.float16]] = {}
        with progress("Reading questions", len(tokens)) as advance, torch.no_grad():
            while len(rows) < len(order):
                batch = order[len(rows) : len(rows) + max(1, budget // len(tokens[order[len(rows)]]))]
                text = self.encoder([tokens[index] for index in batch], self.per_layer)
                layers = text.vector[:, None] if text.layers is None else text.layers
                sizes = [len(tokens[index].choices) for index in batch]
                cut = np.repeat([tokens[index].truncated for index in batch], sizes)
                columns = [text.logit.cpu(), cut, np.full(len(cut), layers.shape[1]), layers.flatten(1).cpu()]
                block = np.column_stack(columns).astype(np.float16)
                rows.update(zip(batch, np.split(block, np.cumsum(sizes)[:-1]), strict=True))
                advance(len(batch))
        return np.concatenate([rows[index] for index in range(len(tokens))])


def _pairs(questions: Sequence[Question]) -> list[str]:
    return [f"{len(question.text)} {question.text}{choice}" for question in questions for choice in question.choices]
