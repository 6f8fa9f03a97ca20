"""InferEM's HD-GNN: messages along every route that leaves the question, one layer of the digraph at a time."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu, one_hot

from kgreason.errors import InputError
from kgreason.graph.batch import GraphBatch, edge_type_count
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Backbone, Output
from kgreason.models.digraph import Sampler, Step, route_shares, unfold
from kgreason.models.pooling import AttentionPool
from kgreason.models.sparse import edge_sum, gather, segment_sum
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


@dataclass(frozen=True)
class Sweep:
    steps: list[Step]
    states: list[Tensor]  # per layer [N, d], meaningful where the node is reached
    attention: list[Tensor]  # per layer [S, H]


class RouteLayer(nn.Module):
    """Equations 8 and 9. For an edge u→v with relation vector r, and x_v the features of a newly reached node:

    α    = σ(w ReLU(W_α [h_u; r; t])), one per head
    h'_v = GELU(LayerNorm(W Σ_u α (h_u + r) + x_v))

    Both are linear in h_u and r, so those are projected and summed apart.
    """

    def __init__(self, sizes: Sizes, width: int, heads: int, attention_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.relations = nn.Parameter(torch.randn(edge_type_count(sizes.relations), width))
        self.source = nn.Linear(width, attention_width, bias=False)
        self.relation = nn.Linear(width, attention_width, bias=False)
        self.query = nn.Linear(sizes.text, attention_width)
        self.score = nn.Linear(attention_width, heads)
        self.update = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def attend(self, h: Tensor, text: Tensor, graphs: GraphBatch, step: Step) -> Tensor:
        """α `[S, H]`."""
        nodes = self.source(h) + gather(self.query(text), graphs.node_graph)
        hidden = gather(nodes, step.source) + gather(self.relation(self.relations), step.type)
        return self.score(hidden.relu()).sigmoid()

    def forward(self, h: Tensor, features: Tensor, attention: Tensor, step: Step) -> Tensor:
        total = edge_sum(attention, h.unflatten(1, (self.heads, -1)), step.target, step.source, len(h))
        total = total + edge_sum(
            attention, self.relations.unflatten(1, (self.heads, -1)), step.target, step.type, len(h)
        )
        return gelu(self.norm(self.update(total.flatten(1)) + (1 - step.before)[:, None] * features))


class InferEM(Backbone, name="inferem"):
    """`heads=1`, `neighbours=0` and `reverse=false` turn off the three parts that the paper names without equations."""

    attention_note = (
        "A sigmoid per edge and step on the way out from the question, so a node's edges need not sum to 1. "
        "It is 0 where no route takes the edge at that step."
    )
    layered = True

    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        layers: PositiveInt = 3,
        attention_width: PositiveInt = 8,
        heads: PositiveInt = 4,
        neighbours: NonNegativeInt = 0,
        reverse: bool = True,
        gru: bool = False,
        dropout: Dropout = 0.2,
    ) -> None:
        super().__init__(sizes)
        if width % heads or width % 2:
            raise InputError(f"The width of {self.name}, {width}, must be even and a multiple of its {heads} heads.")
        self.width, self.hops, self.neighbours = width, layers - 1, neighbours
        # Where each sweep starts, and where it is read.
        self.ends = [(NodeType.QUESTION, NodeType.ANSWER), (NodeType.ANSWER, NodeType.QUESTION)][: 1 + reverse]
        self.context = nn.Linear(sizes.text, width)
        self.concept = nn.Linear(sizes.concept, width, bias=False)
        self.side = nn.Linear(len(NodeType) + 1, width)
        self.layers = nn.ModuleList(RouteLayer(sizes, width, heads, attention_width) for _ in range(layers))
        self.gru = nn.GRUCell(width, width) if gru else None
        self.pool = AttentionPool(sizes.text, width)
        self.head = nn.Linear(len(self.ends) * layers * width + sizes.text, 1)
        self.dropout = nn.Dropout(dropout)

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        first = self.embed(text.vector, graphs)
        sampler = Sampler(graphs, self.counted(gates), self.neighbours) if self.neighbours else None
        sweeps = [self.sweep(text.vector, graphs, gates, first, start, sampler) for start, _ in self.ends]
        nodes, parts = first, [text.vector]
        for sweep, (_, end) in zip(sweeps, self.ends, strict=True):
            last, reach = sweep.states[-1], sweep.steps[-1].reach
            nodes = nodes + reach[:, None] * last
            parts += [*self._arrivals(graphs, sweep, end), self.pool(text.vector, last, graphs.node_graph, reach)]
        logits = self.head(self.dropout(torch.cat(parts, dim=1)))[:, 0]
        steps, attention = sweeps[0].steps, sweeps[0].attention

        def on_edges(layers: list[Tensor]) -> Tensor:
            size = len(graphs.edges.type)
            return torch.stack([segment_sum(values, s.edge, size) for values, s in zip(layers, steps, strict=True)])

        if self.training:
            return Output(logits, nodes, on_edges(attention))
        shares = route_shares(graphs, steps, [alpha.mean(1) for alpha in attention])
        return Output(logits, nodes, on_edges(attention), on_edges(shares))

    def embed(self, vector: Tensor, graphs: GraphBatch) -> Tensor:
        """`[N, d]`: each concept's projection of [e_v; type; ρ_v], and the text for context nodes."""
        side = torch.cat([one_hot(graphs.node_type, len(NodeType)), graphs.relevance[:, None]], dim=1)
        concepts = self.concept(graphs.x[: graphs.concepts]) + self.side(side[: graphs.concepts])
        return self.dropout(torch.cat([concepts, gelu(self.context(vector))]))

    def sweep(
        self, vector: Tensor, graphs: GraphBatch, gates: Tensor, first: Tensor, start: NodeType, sampler: Sampler | None
    ) -> Sweep:
        sweep, h = Sweep(unfold(graphs, start, len(self.layers), gates, self.counted(gates)), [], []), first
        for layer, step in zip(self.layers, sweep.steps, strict=True):
            assert isinstance(layer, RouteLayer)
            alpha = layer.attend(h, vector, graphs, step)
            if sampler is not None:
                alpha = alpha * sampler.keep(step, alpha)
            alpha = alpha * step.weight[:, None]
            new = self.dropout(layer(h, first, alpha, step))
            h = new if self.gru is None else self.gru(new, step.before[:, None] * h)
            sweep.states.append(h)
            sweep.attention.append(alpha)
        return sweep

    def _arrivals(self, graphs: GraphBatch, sweep: Sweep, end: NodeType) -> list[Tensor]:
        """The mean state `[G, d]` of the reached concepts of type `end`, after every hop.

        The last layer alone would blur a direct link with all the longer routes.
        """
        ends = (graphs.node_type == end).nonzero()[:, 0]
        graph, means = graphs.node_graph[ends], []
        for step, h in zip(sweep.steps[1:], sweep.states[1:], strict=True):
            reach = gather(step.reach, ends)[:, None]
            total = edge_sum(reach, h[:, None], graph, ends, graphs.size)[:, 0]
            means.append(total / segment_sum(reach, graph, graphs.size).clamp(min=1))
        return means
