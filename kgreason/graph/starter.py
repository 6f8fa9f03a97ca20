"""Reading the starter graph: model-written everyday triples, and WordNet's."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from kgreason.graph.conceptnet import RELATIONS
from kgreason.graph.store import Facts


def read_starter(triples_file: Path, wordnet_file: Path) -> Facts:
    """`wordnet_file` has a row per concept: its `name`, and its triples' `relations` and `tails` (row numbers)."""
    written, wordnet = csv.read_csv(triples_file), parquet.read_table(wordnet_file)
    heads = wordnet["name"].take(pc.list_parent_indices(wordnet["tails"]))
    tails = wordnet["name"].take(pc.list_flatten(wordnet["tails"]))
    written_relations = [RELATIONS.index(name) for name in written["relation"].to_pylist()]
    return Facts(
        RELATIONS,
        pa.chunked_array(written["head"].chunks + heads.chunks),
        np.concatenate([written_relations, pc.list_flatten(wordnet["relations"])]),
        pa.chunked_array(written["tail"].chunks + tails.chunks),
        everyday=True,
    )
