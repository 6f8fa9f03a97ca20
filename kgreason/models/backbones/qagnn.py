"""QA-GNN (Yasunaga et al. 2021): graph attention over the subgraph and a context node that holds the text."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, one_hot

from kgreason.errors import InputError
from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Backbone, Output
from kgreason.models.kinds import KindEmbedding
from kgreason.models.pooling import AttentionPool, answer_mean, presence
from kgreason.models.sparse import edge_dot, edge_sum, gather, segment_softmax, segment_sum
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


@dataclass(frozen=True)
class Structure:
    """What every layer of one pass shares."""

    graphs: GraphBatch
    side: Tensor  # [N, d/2 + 4], relevance features and the one-hot node type
    type_states: Tensor  # [4, d/2]
    kind_states: Tensor  # [K, d], the paper's r_uv for each of `GraphBatch.kinds`
    counted: Tensor  # [E], gates for the softmax
    passed: Tensor  # [E, 1], gates for the messages
    degree: Tensor  # [E, 1], of the edge's source


class AttentionLayer(nn.Module):
    """For an edge u→v, with x = [h; side]:

    α_uv = softmax over the edges leaving u of (W_q x_u)·(W_k [x_v; r_uv]) / √(d/H)
    h'_v = GELU(MLP(Σ_u degree(u) α_uv W_m [x_u; r_uv]))

    W_k and W_m are linear, so their node and edge halves are applied apart, to N nodes and K kinds, and
    the type features to the four types. Edges that share two nodes, or a node and a kind, share their products.
    """

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.node = nn.Linear(2 * width, 3 * width)
        self.edge = nn.Linear(width, 2 * width, bias=False)
        self.mlp = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width))
        self.dropout = nn.Dropout(dropout)

    def forward(self, h: Tensor, graph: Structure) -> tuple[Tensor, Tensor]:
        """New states `[N, d]`, and α `[E, H]`."""
        graphs, nodes = graph.graphs, len(h)
        of_h, of_type, of_relevance = self.node.weight.split([h.shape[1], h.shape[1] // 2, h.shape[1] // 2], dim=1)
        weight = torch.cat([of_h, of_relevance, of_type @ graph.type_states.T], dim=1)
        query, key, message = self._split(linear(torch.cat([h, graph.side], dim=1), weight, self.node.bias), 3)
        kind_key, kind_message = self._split(self.edge(graph.kind_states), 2)

        pairs, (leaving, arriving) = graphs.neighbours, graphs.kinds_at_ends
        scores = gather(edge_dot(query, key, pairs.node, pairs.label), pairs.of_edge)
        scores = scores + gather(edge_dot(query, kind_key, leaving.node, leaving.label), leaving.of_edge)
        attention = segment_softmax(scores / query.shape[2] ** 0.5, graphs.edges.source, nodes, graph.counted)
        attention = attention * graph.passed

        weights = attention * graph.degree
        by_pair, by_kind = (segment_sum(weights, bundles.of_edge, len(bundles.node)) for bundles in (pairs, arriving))
        total = edge_sum(by_pair, message, pairs.label, pairs.node, nodes)
        total = total + edge_sum(by_kind, kind_message, arriving.node, arriving.label, nodes)
        return self.dropout(gelu(self.mlp(total.flatten(1)))), attention

    def _split(self, projected: Tensor, parts: int) -> list[Tensor]:
        return [part.contiguous() for part in projected.unflatten(1, (parts, self.heads, -1)).unbind(1)]


class QAGNN(Backbone, name="qagnn"):
    attention_note = "A softmax over the edges that leave each node, its self-loop and context links included."

    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        layers: PositiveInt = 2,
        heads: PositiveInt = 4,
        read_answers: bool = True,
        dropout: Dropout = 0.2,
    ) -> None:
        super().__init__(sizes)
        if width % heads or width % 2:
            raise InputError(f"The width of {self.name}, {width}, must be even and a multiple of its {heads} heads.")
        self.width, self.read_answers = width, read_answers
        # The head pools every node, so a chain can reach one triple further than messages travel.
        self.hops = min(layers + 1, 4)
        self.concept = nn.Linear(sizes.concept, width)
        self.context = nn.Linear(sizes.text, width)
        self.type_features = nn.Embedding(len(NodeType), width // 2)
        self.relevance_features = nn.Linear(width // 2, width // 2)
        self.kind_parts = KindEmbedding(sizes.relations, width)
        self.kind_mlp = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width))
        self.layers = nn.ModuleList(AttentionLayer(width, heads, dropout) for _ in range(layers))
        self.skip = nn.Linear(2 * width, width)
        self.pool = AttentionPool(sizes.text, width)
        self.head = nn.Linear(2 * width + sizes.text, 1)
        self.dropout = nn.Dropout(dropout)

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        structure = self.structure(graphs, gates)
        h = first = self.embed(graphs, gelu(self.context(text.vector)))
        attention = []
        for layer in self.layers:
            h, alpha = layer(h, structure)
            attention.append(alpha)
        return self.read_out(text.vector, graphs, gates, first, h, attention)

    def embed(self, graphs: GraphBatch, context: Tensor) -> Tensor:
        """h⁰ `[N, d]`, given the context nodes' `[G, d]`."""
        return self.dropout(torch.cat([gelu(self.concept(graphs.x[: graphs.concepts])), context]))

    def structure(self, graphs: GraphBatch, gates: Tensor) -> Structure:
        edges, (_, kinds) = graphs.edges, graphs.kinds
        # Powers taken on the device would differ in the last bit, which the highest frequencies magnify.
        frequencies = graphs.relevance.new_tensor([1.1**j for j in range(self.width // 2)])
        relevance = self.relevance_features(torch.sin(graphs.relevance[:, None] * frequencies))
        counted = edges.gates(self.counted(gates))
        return Structure(
            graphs=graphs,
            side=torch.cat([gelu(relevance), one_hot(graphs.node_type, len(NodeType))], dim=1),
            type_states=gelu(self.type_features.weight),
            kind_states=self.kind_mlp(self.kind_parts.of(kinds)),
            counted=counted,
            # Unless masking is message-only, the softmax has applied the gates already.
            passed=(edges.gates(gates) if self.message_only else torch.ones_like(counted))[:, None],
            degree=gather(segment_sum(counted, edges.source, len(graphs.node_type)), edges.source)[:, None],
        )

    def read_out(
        self, vector: Tensor, graphs: GraphBatch, gates: Tensor, first: Tensor, last: Tensor, attention: list[Tensor]
    ) -> Output:
        """h* = GELU(V h⁰ + V' h^L), and the logit from [Pool(t, h*); t; h*_C]."""
        nodes = gelu(self.skip(torch.cat([first, last], dim=1)))
        pooled = self.pool(vector, nodes, graphs.node_graph, presence(graphs, self.counted(gates)))
        if self.read_answers:
            pooled = pooled + answer_mean(graphs, nodes)
        logits = self.head(self.dropout(torch.cat([pooled, vector, nodes[graphs.concepts :]], dim=1)))
        return Output(logits[:, 0], nodes, torch.stack(attention))
