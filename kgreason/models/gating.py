"""Ways of setting the gates without learning: priors, rankings and the controls built from them."""

import torch
from torch import Tensor

from kgreason.graph.batch import GraphBatch, mix
from kgreason.graph.subgraphs import NodeType
from kgreason.models.sparse import segment_sum
from kgreason.runs.settings import Prior

# How far one standard deviation of relevance moves a graded prior, in logits.
_RELEVANCE_SLOPE = 1.5


def uniform(graphs: GraphBatch, seed: int = 0) -> Tensor:
    """`[T]` numbers in (0, 1) that depend on the seed and the triple's content alone."""
    return (((mix(graphs.triple_key + seed) >> 41) & (2**23 - 1)) + 0.5) / 2**23


def top(scores: Tensor, graphs: GraphBatch, counts: Tensor) -> Tensor:
    """`[T]` gates that open the `counts[g]` best-scored triples of each subgraph. Content breaks ties."""
    order = graphs.triple_key.argsort()
    order = order[scores[order].argsort(descending=True, stable=True)]
    order = order[graphs.triple_graph[order].argsort(stable=True)]
    first = graphs.triple_count.cumsum(0) - graphs.triple_count
    graph = graphs.triple_graph[order]
    kept = torch.arange(len(order), device=order.device) - first[graph] < counts[graph]
    return torch.zeros_like(scores).index_put_((order,), kept.to(scores.dtype))


def per_graph(values: Tensor, graphs: GraphBatch) -> Tensor:
    """`[T]` to the sums `[G]`."""
    return segment_sum(values, graphs.triple_graph, graphs.size)


def graph_mean(values: Tensor, graphs: GraphBatch) -> Tensor:
    """`[T]` to the means `[G]`, zero without triples."""
    return per_graph(values, graphs) / graphs.triple_count.clamp(min=1)


def direct_first(graphs: GraphBatch) -> Tensor:
    """The `prior` control's ranking: direct question-answer links, then the rest at random."""
    return graphs.direct + uniform(graphs)


def prior(graphs: GraphBatch, kind: Prior, p1: float, p2: float) -> Tensor:
    """`[T]` prior keep probabilities: p1 on connecting triples and p2 elsewhere, by one of five readings."""
    head, tail = graphs.node_type[graphs.head], graphs.node_type[graphs.tail]
    rest = torch.full(graphs.head.shape, p2, device=head.device)
    if kind == "distance":
        # Retrieved concepts are at most one hop from a grounded one, so there are three distances.
        return p1 + (p2 - p1) * ((head == NodeType.OTHER).float() + (tail == NodeType.OTHER).float()) / 2
    if kind == "paths":
        bridge = _touches(graphs, NodeType.QUESTION) & _touches(graphs, NodeType.ANSWER)
        bridge &= graphs.node_type == NodeType.OTHER
        on_path = bridge[graphs.head] & (tail != NodeType.OTHER) | bridge[graphs.tail] & (head != NodeType.OTHER)
        rest = rest.masked_fill(on_path, p1)
    if kind in ("relevance", "choice"):
        score = -(graphs.relevance[graphs.head] + graphs.relevance[graphs.tail])
        if kind == "choice":
            # The farther end counts, or every triple of the choice's own concept would rank high.
            score = torch.minimum(graphs.choice_similarity[graphs.head], graphs.choice_similarity[graphs.tail])
        score = score - graph_mean(score, graphs)[graphs.triple_graph]
        spread = graph_mean(score**2, graphs).sqrt()[graphs.triple_graph] + 1e-3
        rest = torch.sigmoid(rest.logit() + _RELEVANCE_SLOPE * (score / spread).clamp(-3, 3))
    return rest.masked_fill(graphs.direct, p1)


def _touches(graphs: GraphBatch, node_type: NodeType) -> Tensor:
    """`[N]` whether a retrieved triple joins the node to one of this type."""
    touches = torch.zeros_like(graphs.node_type, dtype=torch.bool)
    touches[graphs.head[graphs.node_type[graphs.tail] == node_type]] = True
    touches[graphs.tail[graphs.node_type[graphs.head] == node_type]] = True
    return touches
