"""Whether a wrong answer is a failure of retrieval, of selection, or of neither."""

import numpy as np
from numpy.typing import NDArray

from kgreason.graph.provenance import provenance
from kgreason.graph.subgraphs import NodeType, Subgraphs


def connected(subgraphs: Subgraphs, gates: NDArray[np.bool_], hops: int) -> NDArray[np.bool_]:
    """`[G]` whether at most `hops` open triples join a question concept to an answer concept."""
    first = subgraphs.node_ptr[:-1].repeat(np.diff(subgraphs.triple_ptr))[gates]
    head, tail = subgraphs.triples[gates, 0] + first, subgraphs.triples[gates, 2] + first
    reached = subgraphs.node_type == NodeType.QUESTION
    for _ in range(hops):
        reached[np.concatenate([tail[reached[head]], head[reached[tail]]])] = True
    graph = np.arange(len(subgraphs)).repeat(np.diff(subgraphs.node_ptr))
    return np.bincount(graph[reached & (subgraphs.node_type == NodeType.ANSWER)], minlength=len(subgraphs)) > 0


def flags(
    subgraphs: Subgraphs, selected: NDArray[np.bool_], hops: int, reads_graph: bool, text_truncated: NDArray[np.bool_]
) -> dict[str, NDArray[np.bool_]]:
    """`[G]` for each of `runs.summary.FLAGS`. `hops` is 0 for a model that reads no edges."""
    found, path = provenance(subgraphs), connected(subgraphs, np.ones_like(selected), hops)
    return {
        "answer_not_grounded": found.no_answer_concept & reads_graph,
        "no_path_retrieved": ~path & (hops > 0),
        "path_cut_by_selection": path & ~connected(subgraphs, selected, hops),
        "truncated": found.nodes_capped | found.triples_capped | text_truncated,
    }
