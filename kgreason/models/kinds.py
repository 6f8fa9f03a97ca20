"""Vectors for kinds of edge: a relation with the types of its two ends."""

from torch import Tensor, nn

from kgreason.graph.batch import edge_type_count
from kgreason.graph.subgraphs import NodeType


class KindEmbedding(nn.Embedding):
    """One table in three parts: a linear layer on the three one-hot vectors, without building them."""

    def __init__(self, relations: int, width: int) -> None:
        super().__init__(edge_type_count(relations) + 2 * len(NodeType), width)

    def of(self, kinds: Tensor) -> Tensor:
        """`[K, d]` for the table `[K, 3]` of `GraphBatch.kinds`."""
        types, end = len(NodeType), self.num_embeddings
        return self(kinds + kinds.new_tensor([0, end - 2 * types, end - types])).sum(1)
