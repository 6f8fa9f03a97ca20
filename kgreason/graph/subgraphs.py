"""Retrieved subgraphs, one per (question, choice), as flat arrays.

Shapes, here and in the models: G subgraphs, N nodes, T triples, E directed edges, U distinct concepts,
R stored relations, F width of a concept vector, D width of a text vector, d model width, H heads, L layers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

SIMILARITIES = 2


class NodeType(IntEnum):
    QUESTION = 0
    ANSWER = 1
    OTHER = 2
    CONTEXT = 3


@dataclass(frozen=True)
class Subgraphs:
    """Subgraphs in question order, then choice order. Context nodes are added by batching, not stored."""

    relations: tuple[str, ...]  # [R]
    names: Sequence[str]  # [U], as people read them: "music room"
    vectors: NDArray[np.int8]  # [U, F], of arbitrary length: normalise before use
    keys: NDArray[np.int64]  # [U], hashes of the names, which break ties by content
    node_ptr: NDArray[np.int64]  # [G + 1]
    concept: NDArray[np.int32]  # [N], rows of `names`
    node_type: NDArray[np.int8]  # [N]
    relevance: NDArray[np.float32]  # [N], QA-GNN's ρ: lower is more relevant, mean magnitude about 1
    similarity: NDArray[np.float16]  # [N, 2], to the question and to the choice; see `relevance.similarities`
    triple_ptr: NDArray[np.int64]  # [G + 1]
    triples: NDArray[np.int16]  # [T, 3]: head, relation, tail, with nodes counted within their subgraph
    found: NDArray[np.int32]  # [G, 2]: nodes before the node cap, and triples before the triple cap

    def __len__(self) -> int:
        return len(self.found)

    def take(self, indices: NDArray[np.int64]) -> "Subgraphs":
        """The subgraphs at `indices`, which may repeat. The concept table is shared, not copied."""
        nodes, node_ptr = take_ragged(self.node_ptr, indices)
        triples, triple_ptr = take_ragged(self.triple_ptr, indices)
        return replace(
            self,
            node_ptr=node_ptr,
            concept=self.concept[nodes],
            node_type=self.node_type[nodes],
            relevance=self.relevance[nodes],
            similarity=self.similarity.take(nodes, axis=0),
            triple_ptr=triple_ptr,
            triples=self.triples.take(triples, axis=0),
            found=self.found[indices],
        )


def offsets(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each run of a ragged array starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def take_ragged(ptr: NDArray[np.int64], rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The item positions of `rows` in a ragged array with offsets `ptr`, and the offsets of the result."""
    sizes = ptr[rows + 1] - ptr[rows]
    taken_ptr = offsets(sizes)
    return np.arange(taken_ptr[-1]) + np.repeat(ptr[rows] - taken_ptr[:-1], sizes), taken_ptr


def no_subgraphs(count: int, relations: tuple[str, ...], width: int) -> Subgraphs:
    """`count` empty subgraphs, for a model that reads no graph. `width` is that of `GraphBatch.x`."""
    ptr = np.zeros(count + 1, np.int64)
    return Subgraphs(
        relations=relations,
        names=[],
        vectors=np.empty((0, width - SIMILARITIES), np.int8),
        keys=np.empty(0, np.int64),
        node_ptr=ptr,
        concept=np.empty(0, np.int32),
        node_type=np.empty(0, np.int8),
        relevance=np.empty(0, np.float32),
        similarity=np.empty((0, SIMILARITIES), np.float16),
        triple_ptr=ptr,
        triples=np.empty((0, 3), np.int16),
        found=np.zeros((count, 2), np.int32),
    )
