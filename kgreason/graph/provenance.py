"""Why a subgraph is empty or smaller than what retrieval found."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from kgreason.graph.subgraphs import NodeType, Subgraphs


@dataclass(frozen=True)
class Provenance:
    """One flag per subgraph for each thing that can have gone missing.

    The first three describe the subgraph as it is: under a tiny node cap, answer concepts can crowd out the question's.
    """

    no_question_concept: NDArray[np.bool_]
    no_answer_concept: NDArray[np.bool_]
    no_triples: NDArray[np.bool_]
    nodes_capped: NDArray[np.bool_]
    triples_capped: NDArray[np.bool_]

    def reasons(self, subgraph: int) -> list[str]:
        """The flags of one subgraph in words, such as "no answer concept"."""
        return [flag.name.replace("_", " ") for flag in fields(self) if getattr(self, flag.name)[subgraph]]


def provenance(subgraphs: Subgraphs) -> Provenance:
    nodes, triples = np.diff(subgraphs.node_ptr), np.diff(subgraphs.triple_ptr)
    has = np.zeros((len(NodeType), len(subgraphs)), bool)
    has[subgraphs.node_type, np.arange(len(subgraphs)).repeat(nodes)] = True
    return Provenance(
        no_question_concept=~has[NodeType.QUESTION],
        no_answer_concept=~has[NodeType.ANSWER],
        no_triples=triples == 0,
        nodes_capped=subgraphs.found[:, 0] > nodes,
        triples_capped=subgraphs.found[:, 1] > triples,
    )


def connected(subgraphs: Subgraphs, gates: NDArray[np.bool_], hops: int) -> NDArray[np.bool_]:
    """`[G]` whether at most `hops` open triples join a question concept to an answer concept."""
    first = subgraphs.node_ptr[:-1].repeat(np.diff(subgraphs.triple_ptr))[gates]
    head, tail = subgraphs.triples[gates, 0] + first, subgraphs.triples[gates, 2] + first
    reached = subgraphs.node_type == NodeType.QUESTION
    for _ in range(hops):
        reached[np.concatenate([tail[reached[head]], head[reached[tail]]])] = True
    graph = np.arange(len(subgraphs)).repeat(np.diff(subgraphs.node_ptr))
    return np.bincount(graph[reached & (subgraphs.node_type == NodeType.ANSWER)], minlength=len(subgraphs)) > 0
