"""RN (Santoro et al. 2017, as Feng et al. 2020 use it): an MLP on each short path between question and answer."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu

from kgreason.graph.batch import GraphBatch
from kgreason.models.backbone import Backbone, Output
from kgreason.models.grouping import within_cap
from kgreason.models.paths import find_paths, path_ends, path_gates
from kgreason.models.pooling import AttentionPool
from kgreason.models.sparse import gather, mean_scale, segment_sum
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


class RelationNetwork(Backbone, name="rn"):
    """Pools MLP([e_q; e_a; r₁ ⊙ r₂]) over the distinct tuples of two concepts and the one or two relations between."""

    hops = 2
    attention_note = "RN has no attention over edges: paths with the same ends and relations merge into one tuple."

    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        hidden: PositiveInt = 64,
        tuples: PositiveInt = 64,
        pooling: Literal["attention", "mean"] = "attention",
        dropout: Dropout = 0.1,
    ) -> None:
        """`tuples` is the most that a subgraph keeps, direct links first."""
        super().__init__(sizes)
        self.width, self.tuples = width, tuples
        self.concept = nn.Linear(sizes.concept, width)
        self.relation = nn.Parameter(torch.randn(sizes.relations, width))

        def block(inputs: int) -> list[nn.Module]:
            return [nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.GELU(), nn.Dropout(dropout)]

        self.mlp = nn.Sequential(*block(3 * width), *block(hidden), nn.Linear(hidden, width))
        self.pool = AttentionPool(sizes.text, width) if pooling == "attention" else None
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width + sizes.text, 1))

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        (question, answer, first, second), passed, counted = self._tuples(graphs, gates)
        nodes, graph = gelu(self.concept(graphs.x)), graphs.node_graph[question]
        # An inverse is its relation negated, and the last row stands for a missing second step.
        relation = torch.cat([self.relation, -self.relation, torch.ones_like(self.relation[:1])])
        parts = [gather(nodes, question), gather(nodes, answer), gather(relation, first) * gather(relation, second)]
        states = self.mlp(torch.cat(parts, dim=1))
        if self.pool is None:
            pooled = segment_sum(
                states * (passed * mean_scale(counted, graph, graphs.size))[:, None], graph, graphs.size
            )
        else:
            pooled = self.pool(text.vector, states * passed[:, None] if self.message_only else states, graph, counted)
        return Output(self.head(torch.cat([pooled, text.vector], dim=1))[:, 0], nodes)

    def _tuples(self, graphs: GraphBatch, gates: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each tuple's two concepts and two edge types; then its gate, and its gate as normalisers see it."""
        one, two = paths = find_paths(graphs, self.counted(gates), 2)
        edge_type, size, no_step = graphs.triple_edges.type, len(graphs.node_type), 2 * graphs.relations
        first = edge_type[torch.cat([one[:, 0], two[:, 0]])]
        second = torch.cat([torch.full_like(one[:, 0], no_step), edge_type[two[:, 1]]])
        question, answer = path_ends(graphs, paths)
        code = ((((second < no_step) * size + question) * size + answer) * no_step + first) * (no_step + 1) + second
        codes, tuple_of = code.unique(return_inverse=True)
        parts = torch.unravel_index(codes, (2, size, size, no_step, no_step + 1))[1:]
        # A tuple is open while any of its paths is.
        passed, counted = (
            segment_sum(path_gates(graphs, z, paths), tuple_of, len(codes)).clamp(max=1)
            for z in (gates, self.counted(gates))
        )
        keep = within_cap(graphs.node_graph[parts[0]], counted > 0, self.tuples).nonzero()[:, 0]
        return [part[keep] for part in parts], gather(passed, keep), gather(counted, keep)
