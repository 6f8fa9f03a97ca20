"""Frozen sentence vectors, for concept names and relevance scores. Torch loads only when the cache misses."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgreason.progress import progress
from kgreason.storage import fingerprint
from kgreason.text.pretrained import LOADING, identity, load_pretrained
from kgreason.text.vector_cache import VectorCache

_MAX_TOKENS = 256
_BATCH_TOKENS = 2048


class SentenceEncoder:
    """Mean-pooled token states in int8, each row scaled to its own maximum, so only directions carry meaning."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.cache = VectorCache(f"sentences-{fingerprint(identity(name))}", np.int8)

    def embed(self, texts: Sequence[str]) -> NDArray[np.int8]:
        """`[len(texts), F]` for at least one text."""
        return self.cache.get(texts, lambda positions: self._encode([texts[p] for p in positions]))

    def load(self) -> tuple[Any, Any]:
        with LOADING:
            return _load(self.name, self.cache.namespace)

    def _encode(self, texts: list[str]) -> NDArray[np.int8]:
        import torch

        tokenizer, model = self.load()
        with LOADING:
            tokens = tokenizer(texts, truncation=True, max_length=_MAX_TOKENS)["input_ids"]
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.empty((len(texts), model.config.hidden_size), np.int8)
        with progress("Embedding concepts and questions", len(texts)) as advance, torch.no_grad():
            # Texts of one length need no padding and no mask.
            for length in np.unique(lengths):
                rows = np.flatnonzero(lengths == length)
                for batch in np.array_split(rows, -(-len(rows) * length // _BATCH_TOKENS)):
                    ids = torch.tensor([tokens[row] for row in batch], device=model.device)
                    pooled = model(input_ids=ids).last_hidden_state.mean(1)
                    vectors[batch] = (pooled * (127 / pooled.abs().amax(1, keepdim=True))).round().cpu().numpy()
                    advance(len(batch))
        return vectors


def unit(vectors: NDArray[Any]) -> NDArray[np.float32]:
    """Rows scaled to length 1."""
    rows = vectors.astype(np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-6)


@cache
def _load(name: str, namespace: str) -> tuple[Any, Any]:
    from kgreason.devices import default_device

    tokenizer, model = load_pretrained(name)
    return tokenizer, model.to(default_device())
