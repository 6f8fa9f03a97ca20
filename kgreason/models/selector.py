"""IBKS (Yang et al. 2024): an information-bottleneck edge selector that works with any backbone."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, one_hot

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models import gating
from kgreason.models.sparse import gather
from kgreason.runs.settings import SelectorSettings, Sizes

_TYPES = len(NodeType)


@dataclass(frozen=True)
class Selection:
    gates: Tensor  # [T], 0 or 1
    penalty: Tensor  # [G], the term added to the loss
    keep_probability: Tensor | None = None  # [T], π


class Selector(nn.Module):
    """Equation 1: π = σ(MLP([(h_u + h_v)/2; t])), one sample per stored triple.

    The first layer is linear, so it is applied to nodes, subgraphs and kinds of triple, and triples only add.
    One logit stands for the difference of the paper's two.
    """

    def __init__(self, settings: SelectorSettings, sizes: Sizes, node_width: int) -> None:
        super().__init__()
        self.settings = settings
        width, rich = settings.width, settings.features
        self.node = nn.Linear(node_width + (_TYPES + 1) * rich, width * (1 + rich))
        self.text = nn.Linear(sizes.text, width, bias=False) if settings.text else None
        self.kind = nn.Embedding(sizes.relations * (_TYPES**2 if rich else 1), width) if settings.relations else None
        self.mlp = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
        if self.kind is not None:
            nn.init.normal_(self.kind.weight, std=0.1)

    def prior(self, graphs: GraphBatch) -> Tensor:
        return gating.prior(graphs, self.settings.prior, self.settings.p1, self.settings.p2)

    def forward(self, text: Tensor, graphs: GraphBatch, nodes: Tensor, step: int = 0) -> Selection:
        """From t `[G, D]` and the first pass's states `[N, d]`. In training, `step` seeds the Gumbel noise."""
        settings, prior = self.settings, self.prior(graphs)
        if settings.random_share is not None:
            return self._random(graphs, settings.random_share, step)
        logits = self._logits(text, graphs, nodes) + (prior.logit() if settings.features else 0)
        probability = logits.sigmoid()
        if self.training:
            soft = torch.sigmoid(logits + gating.uniform(graphs, step).logit())
            gates = (soft > 0.5) + (soft - soft.detach())
        elif settings.rule == "threshold":
            gates = (logits > 0).to(logits.dtype)
        else:
            gates = gating.top(logits.detach(), graphs, gating.per_graph(probability.detach(), graphs).round())
        if settings.penalty == "sparsity":  # equation 10
            cost = gates
        else:  # equation 9
            cost = probability * (logsigmoid(logits) - prior.log())
            cost = cost + (1 - probability) * (logsigmoid(-logits) - (-prior).log1p())
        drift = gating.graph_mean(probability - prior, graphs)
        penalty = settings.beta * gating.graph_mean(cost, graphs) + settings.ratio_weight * drift**2
        return Selection(gates, penalty, probability)

    def _logits(self, text: Tensor, graphs: GraphBatch, nodes: Tensor) -> Tensor:
        kind = graphs.relation
        if self.settings.features:
            nodes = torch.cat([nodes, one_hot(graphs.node_type, _TYPES), graphs.relevance[:, None]], dim=1)
            as_head, as_tail = self.node(nodes).chunk(2, dim=1)
            kind = (kind * _TYPES + graphs.node_type[graphs.head]) * _TYPES + graphs.node_type[graphs.tail]
        else:
            as_head = as_tail = self.node(nodes) / 2
        if self.text is not None:
            as_head = as_head + gather(self.text(text), graphs.node_graph)
        hidden = gather(as_head, graphs.head) + gather(as_tail.contiguous(), graphs.tail)
        if self.kind is not None:
            hidden = hidden + gather(self.kind.weight, kind)
        return self.mlp(hidden)[:, 0]

    def _random(self, graphs: GraphBatch, share: float, step: int) -> Selection:
        noise = gating.uniform(graphs, step)
        gates = gating.top(noise, graphs, (graphs.triple_count * share).round())
        return Selection(gates, noise.new_zeros(graphs.size), torch.full_like(noise, share))
