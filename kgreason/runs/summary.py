"""One checkpoint's results on one question set and graph, as a small Parquet file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import TypeAdapter

FLAGS = {
    "answer_not_grounded": "No word of the choice matched a concept.",
    "no_path_retrieved": "No retrieved path joins a question concept to an answer concept within the model's hops.",
    "path_cut_by_selection": "Such a path was retrieved, but none is left among the kept edges.",
    "truncated": "A limit on nodes, triples or tokens left something out.",
}
CONTROLS = {
    "all_edges": "Every gate open.",
    "no_edges": "Every gate closed.",
    "random": "As many edges as the model keeps, at random.",
    "prior": "As many edges: direct question-answer links first, then at random.",
    "selector_prior": "As many edges, ranked by the prior that the selector was trained towards.",
    "other_graph": "Another question's subgraphs.",
}


@dataclass(frozen=True)
class Origin:
    """The checkpoint and the graph that a result came from."""

    checkpoint: str
    checkpoint_fingerprint: str
    model: str
    selects: bool
    encoder: str
    seed: int
    graph: str
    graph_fingerprint: str
    graph_credit: str


@dataclass(frozen=True)
class Count:
    kept: int
    retrieved: int

    @property
    def ratio(self) -> float | None:
        return self.kept / self.retrieved if self.retrieved else None


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Overlap:
    """The share of kept edges that another way of selecting also keeps, and the share that chance would give."""

    observed: float
    chance: float


@dataclass(frozen=True)
class Verdict:
    kind: str
    """`no_selector`, `no_edges`, `collapsed`, `repeats_prior`, `ties_prior`, `below_prior`, `beats_prior`, or,
    without answers, `differs_from_prior`."""
    warning: bool
    message: str


@dataclass(frozen=True)
class Totals:
    """Accuracies cover the `answered` questions, and are missing if there are none."""

    questions_name: str
    questions_fingerprint: str
    questions: int
    answered: int
    accuracy: Estimate | None
    controls: dict[str, Estimate]
    """Accuracy, by the keys of `CONTROLS` that apply."""
    gains: dict[str, Estimate]
    """The model's own accuracy minus each control's, paired."""
    edges: Count
    by_relation: dict[str, Count]
    by_hop: dict[str, Count]
    by_choice: dict[str, Count]
    """`gold` and `wrong`."""
    histogram: list[int]
    """Triples by keep probability, in equal bins from 0 to 1. Empty without a selector."""
    overlaps: dict[str, Overlap]
    """With `prior` and `selector_prior`."""
    verdict: Verdict


@dataclass(frozen=True)
class Summary:
    """`table` has a row per question, in their order, with these columns:

    - `id`, `question`, `choices`, `answer` (may be null);
    - `prediction`, `probabilities`, and `margin`, the best probability minus the second best;
    - `prediction_all_edges`, `probabilities_all_edges`, and the same two for `no_edges`;
    - `kept`, `retrieved`, `edge_save_ratio` (null without triples), and `has_chain`, of the predicted choice;
    - one for each of `FLAGS`, about the gold choice, or the predicted one where there is no answer.
    """

    origin: Origin
    totals: Totals
    table: pa.Table

    def column(self, name: str) -> NDArray:
        """A flat column, with -1 for a missing answer."""
        column = self.table[name]
        return np.asarray(column.fill_null(-1) if name == "answer" else column)


_ABOUT = TypeAdapter(tuple[Origin, Totals])


def write_summary(summary: Summary, path: Path) -> None:
    about = {"kgreason": _ABOUT.dump_json((summary.origin, summary.totals))}
    with pq.ParquetWriter(
        path, summary.table.schema, compression="zstd", write_statistics=False, store_schema=False
    ) as writer:
        writer.write_table(summary.table)
        writer.add_key_value_metadata(about)


def read_summary(path: Path) -> Summary:
    with pq.ParquetFile(path) as file:
        return Summary(*_ABOUT.validate_json(file.metadata.metadata[b"kgreason"]), file.read())
