"""GSC (Wang et al. 2022): soft counts of edges, the control for whether a graph model does more than count."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from kgreason.graph.batch import GraphBatch
from kgreason.models.backbone import Backbone, Output
from kgreason.models.kinds import KindEmbedding
from kgreason.models.sparse import gather, segment_sum
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text

# A subgraph has hundreds of edges: counts that began at one half each would saturate the head.
_FIRST_COUNT_LOGIT = -4.0


class GSC(Backbone, name="gsc"):
    """c_uv = σ(MLP(relation, type of u, type of v)) and h_v ← Σ_{u→v} (h_u + c_uv). It reads no concept vectors."""

    attention_note = "GSC has no attention: it adds up one learned number per relation and pair of node types."

    def __init__(
        self,
        sizes: Sizes,
        *,
        hidden: PositiveInt = 32,
        layers: Annotated[int, Field(ge=2)] = 2,
        dropout: Dropout = 0.2,
    ) -> None:
        super().__init__(sizes)
        # A node's state is its count after each layer. Counts travel to both ends of a chain.
        self.width, self.hops = layers, min(2 * (layers - 1), 4)
        self.kind_parts = KindEmbedding(sizes.relations, hidden)
        self.count = nn.Sequential(nn.LayerNorm(hidden), nn.GELU(), last := nn.Linear(hidden, 1), nn.Sigmoid())
        nn.init.constant_(last.bias, _FIRST_COUNT_LOGIT)
        self.graph_head = nn.Sequential(nn.Linear(1, hidden), nn.LayerNorm(hidden), nn.GELU(), nn.Linear(hidden, 1))
        self.text_head = nn.Sequential(nn.Dropout(dropout), nn.Linear(sizes.text, 1))

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        edges, (kind, kinds), nodes = graphs.edges, graphs.kinds, len(graphs.node_type)
        # The last N edges are self-loops, which GSC does not have.
        source, target, z = edges.source[:-nodes], edges.target[:-nodes], edges.gates(gates)[:-nodes, None]
        count = gather(self.count(self.kind_parts.of(kinds)), kind[:-nodes])
        states = [count.new_zeros(nodes, 1)]
        for _ in range(self.width):
            states.append(segment_sum(z * (gather(states[-1], source) + count), target, nodes))
        logits = self.graph_head(states[-1][graphs.concepts :]) + self.text_head(text.vector)
        return Output(logits[:, 0], torch.cat(states[1:], dim=1).log1p())
