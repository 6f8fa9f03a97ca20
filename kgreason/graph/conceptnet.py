"""Reading ConceptNet's assertions file into 17 merged relations, as in QA-GNN (Yasunaga et al. 2021)."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kgreason.errors import InputError
from kgreason.graph.store import Facts
from kgreason.progress import progress

# Each relation, and those it absorbs.
_MERGED = {
    "Antonym": ("DistinctFrom",),
    "AtLocation": ("LocatedNear",),
    "CapableOf": (),
    "Causes": ("CausesDesire", "MotivatedByGoal"),
    "CreatedBy": (),
    "Desires": (),
    "HasContext": (),
    "HasProperty": (),
    "HasSubevent": ("HasFirstSubevent", "HasLastSubevent", "HasPrerequisite", "Entails", "MannerOf"),
    "IsA": ("InstanceOf", "DefinedAs"),
    "MadeOf": (),
    "NotCapableOf": (),
    "NotDesires": (),
    "PartOf": ("HasA",),
    "ReceivesAction": (),
    "RelatedTo": ("SimilarTo", "Synonym"),
    "UsedFor": (),
}
_SWAPPED = ("MotivatedByGoal", "HasA")
_BLACKLIST = ("uk", "us", "take", "make", "object", "person", "people")
RELATIONS = tuple(_MERGED)


def is_assertions_file(path: Path) -> bool:
    """Whether the file, unpacked if need be, starts with an assertion's address."""
    try:
        with pa.input_stream(path) as stream:
            return stream.read(4) == b"/a/["
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check that it is whole and that its ending is right."
        ) from error


def read_conceptnet(path: Path) -> Facts:
    """The English assertions. Only they are ever held in memory."""
    merged = {f"/r/{old}": RELATIONS.index(new) for new, olds in _MERGED.items() for old in (new, *olds)}
    uris, swapped = pa.array(list(merged)), pa.array([f"/r/{name}" for name in _SWAPPED])
    dropped: Counter[str] = Counter()

    def keep(rows: pa.RecordBatch, mask: pa.Array, otherwise: str) -> pa.RecordBatch:
        dropped[otherwise] += mask.false_count
        return rows.filter(mask)

    heads, relations, tails = [], [], []
    for rows in _blocks(path):
        rows = keep(rows, pc.and_(*(pc.starts_with(rows[end], "/c/en/") for end in ("start", "end"))), "not English")
        rows = keep(rows, pc.is_in(rows["relation"], uris), "relation not among the 17")
        rows = pa.record_batch({"relation": rows["relation"], "start": _term(rows["start"]), "end": _term(rows["end"])})
        rows = keep(rows, pc.and_(_is_alphabetic(rows["start"]), _is_alphabetic(rows["end"])), "not alphabetic")
        swap = pc.is_in(rows["relation"], swapped)
        heads.append(pc.if_else(swap, rows["end"], rows["start"]))
        tails.append(pc.if_else(swap, rows["start"], rows["end"]))
        relations.append(pc.index_in(rows["relation"], uris).to_numpy())

    head, tail = pa.chunked_array(heads), pa.chunked_array(tails)
    relation = np.array(list(merged.values()), np.int16)[np.concatenate(relations)]
    blacklisted = pc.or_(pc.is_in(head, pa.array(_BLACKLIST)), pc.is_in(tail, pa.array(_BLACKLIST)))
    pruned = {"HasContext": relation == RELATIONS.index("HasContext"), "blacklisted concept": blacklisted.to_numpy()}
    return Facts(RELATIONS, head, relation, tail, everyday=True, dropped=dropped, pruned=pruned)


def _blocks(path: Path) -> Iterator[pa.RecordBatch]:
    # Arrow unpacks on one thread while it parses on another.
    columns = ["relation", "start", "end"]
    try:
        with progress("Reading ConceptNet", unit=" rows") as advance:
            for rows in csv.open_csv(
                path,
                csv.ReadOptions(column_names=["uri", *columns, "details"], block_size=2**22),
                csv.ParseOptions(delimiter="\t", quote_char=False),
                csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.string())),
            ):
                yield rows
                advance(len(rows))
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{path} is not a whole ConceptNet assertions file: {str(error)[:200]}. Download it again."
        ) from error


def _term(uris: pa.Array) -> pa.Array:
    """/c/en/music_room/n becomes "music room"."""
    term = pc.list_element(pc.split_pattern(uris, "/", max_splits=4), 3)
    return pc.utf8_trim_whitespace(pc.replace_substring(pc.utf8_lower(term), "_", " "))


def _is_alphabetic(terms: pa.Array) -> pa.Array:
    return pc.utf8_is_alpha(pc.replace_substring(pc.replace_substring(terms, " ", ""), "-", ""))
