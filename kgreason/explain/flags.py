"""Whether a wrong answer is a failure of retrieval, of selection, or of neither."""

import numpy as np
from numpy.typing import NDArray

from kgreason.graph.provenance import connected, provenance
from kgreason.graph.subgraphs import Subgraphs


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
