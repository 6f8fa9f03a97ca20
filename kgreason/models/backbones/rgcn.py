"""RGCN (Schlichtkrull et al. 2018): a graph convolution with one weight matrix per relation."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Backbone, Output
from kgreason.models.pooling import AttentionPool, answer_mean, presence
from kgreason.models.sparse import edge_sum, gather, mean_scale
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


class RelationalLayer(nn.Module):
    """Σ_r mean_{u ∈ N_r(v)} W_r h_u, with W_r = Σ_b c_rb V_b and the last relation for the node itself.

    The means are mixed into one input per basis, so that a single matrix product serves all relations.
    """

    def __init__(self, width: int, relations: int, bases: int) -> None:
        super().__init__()
        self.mixture = nn.Parameter(torch.randn(2 * relations + 1, bases))
        self.bases = nn.Linear(bases * width, width, bias=False)

    def forward(self, h: Tensor, graphs: GraphBatch, weights: Tensor) -> Tensor:
        """From `[N, d]` and each edge's weight in its mean `[2T, 1]`."""
        arrivals, bases = graphs.arrivals, self.mixture.shape[1]
        means = edge_sum(weights, h[:, None], arrivals.of_edge, graphs.triple_edges.source, len(arrivals.node))
        row = (arrivals.node[:, None] * bases + torch.arange(bases, device=h.device)).flatten()
        mean = torch.arange(len(means), device=h.device).repeat_interleave(bases)
        mixed = edge_sum(gather(self.mixture, arrivals.label).view(-1, 1), means, row, mean, len(h) * bases)
        own = torch.einsum("obi,b->io", self.bases.weight.unflatten(1, (bases, -1)), self.mixture[-1])
        return torch.addmm(self.bases(mixed.view(len(h), -1)), h, own)


class RGCN(Backbone, name="rgcn"):
    attention_note = "RGCN has no attention over edges: it averages the neighbours under each relation."

    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        layers: PositiveInt = 2,
        bases: PositiveInt = 8,
        node_types: bool = True,
        read_answers: bool = True,
        dropout: Dropout = 0.1,
        head_dropout: Dropout = 0.3,
    ) -> None:
        """Without `node_types` and `read_answers`, as published, nothing marks the question and answer concepts."""
        super().__init__(sizes)
        self.width, self.hops, self.read_answers = width, min(layers + 1, 4), read_answers
        self.concept = nn.Linear(sizes.concept, width)
        self.type_features = nn.Embedding(len(NodeType), width) if node_types else None
        self.layers = nn.ModuleList(RelationalLayer(width, sizes.relations, bases) for _ in range(layers))
        self.dropout = nn.Dropout(dropout)
        self.pool = AttentionPool(sizes.text, width)
        self.head = nn.Sequential(nn.Dropout(head_dropout), nn.Linear(width + sizes.text, 1))

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        edges, arrivals, counted = graphs.triple_edges, graphs.arrivals, self.counted(gates)
        weights = edges.gates(gates) * mean_scale(edges.gates(counted), arrivals.of_edge, len(arrivals.node))
        h = gelu(self.concept(graphs.x))
        if self.type_features is not None:
            h = h + gather(self.type_features.weight, graphs.node_type)
        for layer in self.layers:
            h = self.dropout(gelu(layer(h, graphs, weights[:, None])))
        pooled = self.pool(text.vector, h, graphs.node_graph, presence(graphs, counted))
        if self.read_answers:
            pooled = pooled + answer_mean(graphs, h)
        return Output(self.head(torch.cat([pooled, text.vector], dim=1))[:, 0], h)
