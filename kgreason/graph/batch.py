"""Subgraphs as tensors: one disjoint union, with no padding. Shape letters are those of `subgraphs`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgreason.graph.subgraphs import NodeType, Subgraphs

# The two similarities outweigh the whole vector. Otherwise models memorise concepts before they notice them.
_VECTOR_LENGTH, _SIMILARITY_SCALE = 3, 8


@dataclass(frozen=True)
class Edges:
    """Directed edges, in this order: the T triples, their inverses, context links, their inverses, self-loops.

    Types: r for a triple and R + r for its inverse; 2R and 2R + 1 from the context to question and answer
    concepts, 2R + 2 and 2R + 3 back; 2R + 4 for a self-loop.
    """

    source: Tensor  # [E]
    target: Tensor  # [E]
    type: Tensor  # [E]

    def gates(self, triple_gates: Tensor) -> Tensor:
        """`[T]` to `[E]`: a triple shares its gate with its inverse, and the other edges are always open."""
        return torch.cat([triple_gates, triple_gates, triple_gates.new_ones(len(self.type) - 2 * len(triple_gates))])


@dataclass(frozen=True)
class Bundles:
    """Edges grouped by one of their nodes and a label, so that work they share is done once. Sorted by node."""

    node: Tensor  # [S]
    label: Tensor  # [S]
    of_edge: Tensor  # each edge's bundle

    @classmethod
    def of(cls, node: Tensor, label: Tensor, labels: int) -> "Bundles":
        codes, of_edge = (node * labels + label).unique(return_inverse=True)
        return cls(codes // labels, codes % labels, of_edge)


def edge_type_count(relations: int) -> int:
    return 2 * relations + 5


@dataclass(frozen=True)
class GraphBatch:
    """Concept nodes and triples keep their order in `Subgraphs`. The last G nodes are the context nodes."""

    size: int  # G
    relations: int  # R
    x: Tensor  # [N, F + 2], concept vectors and similarities; zero for context nodes
    node_type: Tensor  # [N]
    relevance: Tensor  # [N]
    node_graph: Tensor  # [N]
    node_key: Tensor  # [N], a hash of the concept's name
    head: Tensor  # [T]
    relation: Tensor  # [T]
    tail: Tensor  # [T]

    @property
    def concepts(self) -> int:
        """The number of concept nodes, and so the index of the first context node."""
        return len(self.node_type) - self.size

    @property
    def choice_similarity(self) -> Tensor:
        """`[N]` rises with the cosine between the concept and its subgraph's choice."""
        return self.x[:, -1]

    @cached_property
    def triple_graph(self) -> Tensor:
        return self.node_graph[self.head]

    @cached_property
    def triple_count(self) -> Tensor:
        """`[G]` retrieved triples."""
        return torch.bincount(self.triple_graph, minlength=self.size)

    @cached_property
    def triple_key(self) -> Tensor:
        """`[T]` hashes of content, for tie-breaks and randomness that neither order nor batching can change."""
        graph_key = self.node_key.new_zeros(self.size).index_add_(0, self.node_graph, self.node_key)
        ends = mix(self.node_key[self.head] + self.relation) + self.node_key[self.tail]
        return mix(mix(ends) + graph_key[self.triple_graph])

    @cached_property
    def direct(self) -> Tensor:
        """`[T]` whether the triple joins a question concept and an answer concept."""
        return self.node_type[self.head] + self.node_type[self.tail] == NodeType.QUESTION + NodeType.ANSWER

    @cached_property
    def edges(self) -> Edges:
        nodes = torch.arange(len(self.node_type), device=self.x.device)
        grounded = nodes[self.node_type <= NodeType.ANSWER]
        context = self.concepts + self.node_graph[grounded]
        link = 2 * self.relations + self.node_type[grounded]
        loop = torch.full_like(nodes, edge_type_count(self.relations) - 1)
        return Edges(
            source=torch.cat([self.head, self.tail, context, grounded, nodes]),
            target=torch.cat([self.tail, self.head, grounded, context, nodes]),
            type=torch.cat([self.relation, self.relation + self.relations, link, link + 2, loop]),
        )

    @cached_property
    def triple_edges(self) -> Edges:
        """The first 2T of `edges`: the triples and their inverses."""
        edges, count = self.edges, 2 * len(self.head)
        return Edges(edges.source[:count], edges.target[:count], edges.type[:count])

    @cached_property
    def arrivals(self) -> Bundles:
        """`triple_edges` by target and type."""
        return Bundles.of(self.triple_edges.target, self.triple_edges.type, 2 * self.relations)

    @cached_property
    def neighbours(self) -> Bundles:
        """`edges` by source and target."""
        return Bundles.of(self.edges.source, self.edges.target, len(self.node_type))

    @cached_property
    def kinds_at_ends(self) -> tuple[Bundles, Bundles]:
        """`edges` by source and kind, and by target and kind."""
        kind, kinds = self.kinds
        return Bundles.of(self.edges.source, kind, len(kinds)), Bundles.of(self.edges.target, kind, len(kinds))

    @cached_property
    def kinds(self) -> tuple[Tensor, Tensor]:
        """Each edge's kind `[E]`, and the few hundred kinds present `[K, 3]`: edge type, source type, target type."""
        edges, types = self.edges, len(NodeType)
        code = (edges.type * types + self.node_type[edges.source]) * types + self.node_type[edges.target]
        present = torch.bincount(code) > 0
        codes = present.nonzero()[:, 0]
        table = torch.stack([codes // types**2, codes // types % types, codes % types], dim=1)
        return (present.cumsum(0) - 1)[code], table


def mix(keys: Tensor) -> Tensor:
    """Scramble 64-bit integers, with wrap-around, so that near keys give unrelated results."""
    for multiplier in (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D):
        keys = (keys ^ ((keys >> 32) & 0xFFFFFFFF)) * multiplier
    return keys


def collate(subgraphs: Subgraphs, device: torch.device | str = "cpu") -> GraphBatch:
    def tensor(array: NDArray) -> Tensor:
        return torch.tensor(array, device=device)

    def with_context(values: Tensor, fill: int = 0) -> Tensor:
        return torch.cat([values, values.new_full((len(subgraphs), *values.shape[1:]), fill)])

    graphs = np.arange(len(subgraphs))
    triples = tensor(subgraphs.triples).long()
    first_node = tensor(np.repeat(subgraphs.node_ptr[:-1], np.diff(subgraphs.triple_ptr)))
    vectors = tensor(subgraphs.vectors[subgraphs.concept]).float()
    vectors *= _VECTOR_LENGTH / vectors.norm(dim=1, keepdim=True).clamp(min=1)
    return GraphBatch(
        size=len(subgraphs),
        relations=len(subgraphs.relations),
        x=with_context(torch.cat([vectors, _SIMILARITY_SCALE * tensor(subgraphs.similarity).float()], dim=1)),
        node_type=with_context(tensor(subgraphs.node_type).long(), NodeType.CONTEXT),
        relevance=with_context(tensor(subgraphs.relevance)),
        node_graph=tensor(np.concatenate([np.repeat(graphs, np.diff(subgraphs.node_ptr)), graphs])),
        node_key=with_context(tensor(subgraphs.keys[subgraphs.concept])),
        head=triples[:, 0] + first_node,
        relation=triples[:, 1].contiguous(),
        tail=triples[:, 2] + first_node,
    )
