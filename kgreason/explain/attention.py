"""Attention by layer, direction, triple and head: `[L, 2, T, H]`."""

import base64

import numpy as np
from numpy.typing import NDArray

Attention = NDArray[np.float32]


def by_direction(on_edges: Attention, triples: int) -> Attention:
    """From `[L, E, H]` on `GraphBatch.edges`, which start with the triples and then their inverses."""
    return on_edges[:, : 2 * triples].reshape(len(on_edges), 2, triples, on_edges.shape[2])


def reduce_attention(detail: Attention, layered: bool, layer: int | None = None, head: int | None = None) -> Attention:
    """`[T]`: the mean head, in the stronger direction, in the last layer or else a layered model's strongest."""
    values = (detail.mean(3) if head is None else detail[..., head]).max(1)
    return values.max(0) if layered and layer is None else values[-1 if layer is None else layer]


def pack(detail: Attention) -> str:
    return base64.b64encode(detail.astype("<f2").tobytes()).decode()


def unpack(text: str, layers: int, heads: int) -> Attention:
    values = np.frombuffer(base64.b64decode(text), "<f2").astype(np.float32)
    return values.reshape(layers, 2, len(values) // (2 * layers * heads), heads)
