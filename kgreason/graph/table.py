"""Reading a graph from a table of head, relation and tail."""

import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgreason.data.tables import read_columns
from kgreason.graph.relations import relation_key
from kgreason.graph.store import Facts

_COLUMNS = {
    "head": ["head", "subject", "source", "start", "from", "h"],
    "relation": ["relation", "predicate", "rel", "edge", "type", "r"],
    "tail": ["tail", "object", "target", "end", "to", "t"],
}


def concept_name(text: str) -> str:
    """A concept as it is stored and shown: underscores and runs of white space become one space."""
    return " ".join(unicodedata.normalize("NFC", text).replace("_", " ").split()) or text.strip()


def read_table(path: Path) -> Facts:
    """Any relations and names are welcome."""
    columns = read_columns(path, _COLUMNS)
    spellings = sorted(set(columns["relation"]), reverse=True)
    shown = {relation_key(spelling): spelling for spelling in spellings}  # the first spelling in sorted order
    position = {key: index for index, key in enumerate(sorted(shown, key=shown.__getitem__))}
    index_of = {spelling: position[relation_key(spelling)] for spelling in spellings}
    heads, tails = (pa.chunked_array([list(map(concept_name, columns[end]))], pa.string()) for end in ("head", "tail"))
    return Facts(tuple(sorted(shown.values())), heads, np.array([index_of[s] for s in columns["relation"]]), tails)
