"""Reading a set of nodes, or of paths, into one vector per subgraph."""

import torch
from torch import Tensor, nn

from kgreason.errors import InputError
from kgreason.graph.batch import GraphBatch
from kgreason.graph.subgraphs import NodeType
from kgreason.models.sparse import edge_dot, edge_sum, mean_scale, segment_softmax, segment_sum

HEADS = 2


def presence(graphs: GraphBatch, gates: Tensor) -> Tensor:
    """`[N]` pooling weights: 1 for grounded concepts, 0 for context nodes, else whether a triple is left."""
    nodes = len(graphs.node_type)
    degree = segment_sum(gates, graphs.head, nodes) + segment_sum(gates, graphs.tail, nodes)
    return torch.where(graphs.node_type == NodeType.OTHER, degree.clamp(max=1), graphs.node_type != NodeType.CONTEXT)


def answer_mean(graphs: GraphBatch, nodes: Tensor) -> Tensor:
    """`[G, d]` the mean state of the answer concepts, or zero. A pool over all nodes takes epochs to find them."""
    is_answer = (graphs.node_type == NodeType.ANSWER).to(nodes.dtype)
    weights = is_answer * mean_scale(is_answer, graphs.node_graph, graphs.size)
    rows = torch.arange(len(nodes), device=nodes.device)
    return edge_sum(weights[:, None], nodes[:, None], graphs.node_graph, rows, graphs.size)[:, 0]


class AttentionPool(nn.Module):
    """Pool(t, X): two-head scaled dot-product attention with the text vector as query. An empty set gives zero."""

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        if width % HEADS:
            raise InputError(f"A backbone's width must be even, for the two heads that pool it, but it is {width}.")
        self.query = nn.Linear(text_width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.dropout = nn.Dropout(0.1)

    def attend(self, text: Tensor, items: Tensor, graph: Tensor, weights: Tensor) -> Tensor:
        """`[N, 2]` attention, from text `[G, D]`, items `[N, d]`, and each item's subgraph and weight `[N]`."""
        query = self.query(text).unflatten(1, (HEADS, -1))
        key = self.key(items).unflatten(1, (HEADS, -1))
        scores = edge_dot(query, key, graph, torch.arange(len(items), device=items.device)) / key.shape[2] ** 0.5
        return segment_softmax(scores, graph, len(text), weights)

    def forward(self, text: Tensor, items: Tensor, graph: Tensor, weights: Tensor) -> Tensor:
        """`[G, d]`."""
        attention = self.dropout(self.attend(text, items, graph, weights))
        value = self.value(items).unflatten(1, (HEADS, -1))
        return edge_sum(attention, value, graph, torch.arange(len(items), device=items.device), len(text)).flatten(1)
