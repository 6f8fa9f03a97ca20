"""GconAttn (Wang et al. 2019): question and answer concepts matched by attention, with no edges."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Backbone, Output
from kgreason.models.grouping import join, within_cap
from kgreason.models.sparse import edge_dot, edge_sum, mean_scale, segment_max, segment_softmax, segment_sum
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


class GconAttn(Backbone, name="gconattn"):
    """x̃_i = Σ_j softmax_j(x_i·x_j) x_j over the other side; the head reads each side's mean and maximum of
    MLP([x; x̃; x − x̃; x ⊙ x̃])."""

    reads_edges = False
    attention_note = "GconAttn reads no edges: its attention compares question concepts with answer concepts."

    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        concepts: PositiveInt = 20,
        dropout: Dropout = 0.1,
    ) -> None:
        """`concepts` is the most that a side keeps."""
        super().__init__(sizes)
        self.width, self.concepts = width, concepts
        self.concept = nn.Linear(sizes.concept, width)
        self.mlp = nn.Sequential(nn.Linear(4 * width, width), nn.GELU(), nn.Dropout(dropout), nn.Linear(width, width))
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(4 * width + sizes.text, 1))

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        grounded = (graphs.node_type <= NodeType.ANSWER).nonzero()[:, 0]
        # Subgraph g has its question side at 2g and its answer side at 2g + 1.
        side, order = (2 * graphs.node_graph + graphs.node_type)[grounded].sort(stable=True)
        keep = within_cap(side, torch.ones_like(side, dtype=torch.bool), self.concepts)
        side, node, sides = side[keep], grounded[order][keep], 2 * graphs.size

        x = gelu(self.concept(graphs.x[node]))[:, None]
        i, j = join(side ^ 1, side)
        attention = segment_softmax(edge_dot(x, x, i, j), i, len(x), x.new_ones(len(i)))
        aligned = edge_sum(attention, x, i, j, len(x))
        h = self.mlp(torch.cat([x, aligned, x - aligned, x * aligned], dim=2)[:, 0])

        mean = segment_sum(h * mean_scale(h.new_ones(len(h)), side, sides)[:, None], side, sides)
        pooled = torch.cat([mean, segment_max(h, side, sides).nan_to_num(torch.nan, neginf=0)], dim=1).view(
            graphs.size, -1
        )
        logits = self.head(torch.cat([pooled, text.vector], dim=1))
        return Output(logits[:, 0], segment_sum(h, node, len(graphs.node_type)))
