"""KagNet (Lin et al. 2019): an LSTM along the paths between question and answer, with two levels of attention."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.backbone import Backbone, Output
from kgreason.models.grouping import join, nodes_of
from kgreason.models.paths import find_paths, path_ends, path_gates
from kgreason.models.sparse import edge_sum, gather, segment_softmax, segment_sum
from kgreason.runs.schema import Dropout
from kgreason.runs.settings import Sizes
from kgreason.text.features import Text


class KagNet(Backbone, name="kagnet"):
    """T_qa = MLP([x_q; x_a; t]), R_qa = Σ_p softmax(p·W T_qa) p, and g = Σ_qa softmax(T_qa·W't) [T_qa; R_qa]."""

    attention_note = (
        "The summed weight of the paths that use the edge. A path's weight is its share of its pair of concepts, "
        "times that pair's share of the subgraph. A link from the context node holds the paths that start there."
    )

    def __init__(
        self,
        sizes: Sizes,
        *,
        width: PositiveInt = 64,
        hidden: PositiveInt = 64,
        convolution_width: Annotated[int, Field(ge=2)] = 32,
        length: Annotated[int, Field(ge=1, le=4)] = 2,
        paths: PositiveInt = 6,
        dropout: Dropout = 0.1,
    ) -> None:
        """A pair of concepts keeps at most `paths` paths, of at most `length` triples."""
        super().__init__(sizes)
        self.hops, self.paths = length, paths
        self.width = width + convolution_width // 2
        self.concept = nn.Linear(sizes.concept, width)
        self.convolutions = nn.ModuleList(
            [nn.Linear(width, convolution_width), nn.Linear(convolution_width, convolution_width // 2)]
        )
        # The last row goes with a path's final concept, which no relation follows.
        self.relation = nn.Embedding(2 * sizes.relations + 1, convolution_width)
        # A cell, because cuDNN's whole-sequence LSTM has no backward pass in evaluation mode.
        self.lstm = nn.LSTMCell(self.width + convolution_width, width)
        self.pair_concepts = nn.Linear(2 * self.width, hidden)
        self.pair_text = nn.Linear(sizes.text, hidden, bias=False)
        self.pair = nn.Sequential(nn.LeakyReLU(), nn.Dropout(dropout), nn.Linear(hidden, width), nn.LeakyReLU())
        self.path_query = nn.Linear(width, width, bias=False)
        self.pair_query = nn.Linear(sizes.text, width)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width + sizes.text, 1))

    def forward(self, text: Text, graphs: GraphBatch, gates: Tensor) -> Output:
        paths = find_paths(graphs, self.counted(gates), self.hops, self.paths)
        passed = path_gates(graphs, gates, paths)
        x = self._convolve(graphs, _per_edge(graphs, paths, passed))
        states = torch.cat([self._read(graphs, x, steps) for steps in paths])

        question, answer = nodes_of(graphs, NodeType.QUESTION), nodes_of(graphs, NodeType.ANSWER)
        i, j = join(graphs.node_graph[question], graphs.node_graph[answer])
        question, answer, graph = question[i], answer[j], graphs.node_graph[question[i]]
        concepts = self.pair_concepts(torch.cat([gather(x, question), gather(x, answer)], dim=1))
        pairs = self.pair(concepts + gather(self.pair_text(text.vector), graph))

        start, end = path_ends(graphs, paths)
        pair = torch.searchsorted(question * len(x) + answer, start * len(x) + end)
        scores = (states * gather(self.path_query(pairs), pair)).sum(1, keepdim=True)
        if self.message_only:
            in_pair = segment_softmax(scores, pair, len(pairs), torch.ones_like(passed)) * passed[:, None]
        else:
            in_pair = segment_softmax(scores, pair, len(pairs), passed)
        scores = (pairs * gather(self.pair_query(text.vector), graph)).sum(1, keepdim=True)
        in_graph = segment_softmax(scores, graph, graphs.size, scores.new_ones(len(scores)))
        summaries = torch.cat([pairs, segment_sum(in_pair * states, pair, len(pairs))], dim=1)
        pooled = segment_sum(in_graph * summaries, graph, graphs.size)

        logits = self.head(torch.cat([pooled, text.vector], dim=1))[:, 0]
        return Output(logits, x, _attention(graphs, paths, start, (in_pair * in_graph[pair]).detach()[:, 0]))

    def _convolve(self, graphs: GraphBatch, usage: Tensor) -> Tensor:
        """x `[N, width]`: each concept's vector, and two sums over its neighbours on the union of the paths."""
        edges = graphs.triple_edges
        on_a_path = edges.gates(usage.view(2, len(graphs.head)).sum(0).clamp(max=1))[:, None]
        h = concepts = gelu(self.concept(graphs.x))
        for convolution in self.convolutions:
            h = convolution(edge_sum(on_a_path, h[:, None], edges.target, edges.source, len(h))[:, 0]).relu()
        return torch.cat([concepts, h], dim=1)

    def _read(self, graphs: GraphBatch, x: Tensor, steps: Tensor) -> Tensor:
        """The LSTM's last state `[P, d]` for paths `[P, k]`."""
        edges, state = graphs.triple_edges, None
        nodes = torch.cat([edges.source[steps], edges.target[steps[:, -1:]]], dim=1)
        relations = pad(edges.type[steps], (0, 1), value=2 * graphs.relations)
        for node, relation in zip(nodes.unbind(1), relations.unbind(1), strict=True):
            state = self.lstm(torch.cat([gather(x, node), gather(self.relation.weight, relation)], dim=1), state)
        assert state is not None
        return state[0]


def _per_edge(graphs: GraphBatch, paths: list[Tensor], values: Tensor) -> Tensor:
    """`[2T]` the sum of `values` over the paths that use each edge."""
    parts = values.split([len(steps) for steps in paths])
    spread = torch.cat([part.repeat(steps.shape[1]) for part, steps in zip(parts, paths, strict=True)])
    return segment_sum(spread, torch.cat([steps.T.flatten() for steps in paths]), 2 * len(graphs.head))


def _attention(graphs: GraphBatch, paths: list[Tensor], start: Tensor, weights: Tensor) -> Tensor:
    edges, triples = graphs.edges, 2 * len(graphs.head)
    starting = segment_sum(weights, start, len(graphs.node_type))
    links = starting[edges.target[triples:]] * (edges.source[triples:] >= graphs.concepts)
    return torch.cat([_per_edge(graphs, paths, weights), links])[None, :, None]
