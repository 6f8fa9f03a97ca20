"""MHGRN (Feng et al. 2020): each node reads a weighted mean over all the short walks that end at it."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Backbone, Output
from kgreason.models.grouping import nodes_of
from kgreason.models.pooling import AttentionPool
from kgreason.models.sparse import gather, reciprocal
from kgreason.models.walks import Walks
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text

_CONCEPT_TYPES = 3


@dataclass(frozen=True)
class _Pass:
    walks: Walks
    totals: Tensor  # [K, N], the weight of the walks of each length that end at a node
    by_hop: Tensor  # [K, N], a node's attention over lengths
    nodes: Tensor  # [N, d]


class MHGRN(Backbone, name="mhgrn"):
    """A walk from u along r₁…r_k has the weight w = exp(f(type u, t) + Σ δ(r_i, t) + Σ τ(r_i, r_i+1)), and

    y_v^k = Σ w P^K⋯P^k+1 W^k_rk⋯W^1_r1 x_u / Σ w, with every W and P diagonal.

    The paper's further term g(type v, t) is the same for all the walks in that mean, and so cancels.
    """

    attention_note = (
        "How often the edge is crossed by the walks that the answer is read from, each weighted by its answer "
        "concept's attention, its length's attention and its own share. MHGRN has no context links or self-loops."
    )

    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        hops: PositiveInt = 2,
        hidden: PositiveInt = 50,
        dropout: Dropout = 0.1,
        head_dropout: Dropout = 0.2,
    ) -> None:
        super().__init__(sizes)
        self.width, self.hops = width, hops
        types = 2 * sizes.relations

        def mlp(outputs: int) -> nn.Module:
            return nn.Sequential(
                nn.Linear(sizes.text, hidden), nn.LayerNorm(hidden), nn.GELU(), nn.Linear(hidden, outputs)
            )

        self.concept = nn.Linear(sizes.concept, width)
        self.typed = nn.Linear(width, _CONCEPT_TYPES * width)
        # A constant part lets a walk report its relations whatever concept it starts from.
        nn.init.ones_(self.typed.bias.view(_CONCEPT_TYPES, width)[:, : width // 2])
        self.start_score, self.step_score = mlp(_CONCEPT_TYPES), mlp(types)
        self.turn_score = nn.Parameter(torch.zeros(types, types))
        self.step_scale = nn.Parameter(torch.randn(hops, types, width))
        self.padding = nn.Parameter(torch.ones(hops - 1, width))
        self.hop_query = nn.Linear(sizes.text, width, bias=False)
        self.skip = nn.Linear(2 * width, width)
        self.dropout = nn.Dropout(dropout)
        self.pool = AttentionPool(sizes.text, width)
        self.head = nn.Sequential(nn.Dropout(head_dropout), nn.Linear(width + sizes.text, 1))

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        result = self._encode(text.vector, graphs, gates)
        answer, graph, weights = _answers(graphs, result.nodes)
        pooled = self.pool(text.vector, gather(result.nodes, answer), graph, weights)
        logits = self.head(torch.cat([pooled, text.vector], dim=1))[:, 0]
        with torch.no_grad():
            credit = self._answer_attention(text, graphs, result) * result.by_hop * reciprocal(result.totals)
            crossings = result.walks.crossings(gates, credit)
        return Output(logits, result.nodes, pad(crossings, (0, len(graphs.edges.type) - len(crossings)))[None, :, None])

    @torch.no_grad()
    def decode(self, text: Text, graphs: GraphBatch, gates: Tensor) -> list[list[int]]:
        """The heaviest walk to the most attended answer concept that has one, of its most attended length."""
        result = self._encode(text.vector, graphs, gates)
        reached = result.walks.totals(gates, self.hops) > 0
        last_hop = result.by_hop.masked_fill(~reached, -1).argmax(0)
        has_walk = reached.any(0) & (graphs.node_type == NodeType.ANSWER)
        preference = self._answer_attention(text, graphs, result).masked_fill(~has_walk, -torch.inf)
        return result.walks.heaviest(gates, preference, last_hop + 1, self.hops)

    def _encode(self, t: Tensor, graphs: GraphBatch, gates: Tensor) -> _Pass:
        # Context nodes have no triples, so any type will do for them.
        node_type = graphs.node_type % _CONCEPT_TYPES
        walks = Walks.weighted(graphs, self.start_score(t), node_type, self.step_score(t), self.turn_score)
        e = self.dropout(gelu(self.concept(graphs.x)))
        own_type = torch.arange(len(e), device=e.device) * _CONCEPT_TYPES + node_type
        sums = walks.sums(gates, gather(self.typed(e).view(-1, self.width), own_type), self.step_scale)
        totals = walks.totals(self.counted(gates), self.hops)
        later = [self.padding.new_ones(self.width)]
        for padding in self.padding.flip(0):
            later.insert(0, later[0] * padding)
        y = sums * reciprocal(totals)[:, :, None] * torch.stack(later)[:, None]
        by_hop = ((y * gather(self.hop_query(t), graphs.node_graph)).sum(2) / self.width**0.5).softmax(0)
        nodes = self.dropout(gelu(self.skip(torch.cat([e, (by_hop[:, :, None] * y).sum(0)], dim=1))))
        return _Pass(walks, totals, by_hop, nodes)

    def _answer_attention(self, text: Text, graphs: GraphBatch, result: _Pass) -> Tensor:
        """`[N]` the pool's attention, averaged over its heads."""
        answer, graph, weights = _answers(graphs, result.nodes)
        attention = self.pool.attend(text.vector, result.nodes[answer], graph, weights).mean(1)
        return attention.new_zeros(len(result.nodes)).index_put_((answer,), attention)


def _answers(graphs: GraphBatch, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What the pool reads: the answer concepts, their subgraphs, and weights of one."""
    answer = nodes_of(graphs, NodeType.ANSWER)
    return answer, graphs.node_graph[answer], like.new_ones(len(answer))
