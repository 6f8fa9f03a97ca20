"""A knowledge graph as memory-mapped arrays, so that opening it reads almost nothing."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgreason.errors import InputError
from kgreason.graph.lexicon import Lexicon, build_lexicon
from kgreason.graph.subgraphs import offsets
from kgreason.limits import MAX_RELATIONS, check_limit
from kgreason.text.words import split_words


@dataclass(frozen=True)
class Facts:
    """What a reader hands to the store: triples in any order, perhaps repeated."""

    relations: tuple[str, ...]
    heads: pa.ChunkedArray  # [T] names
    relation: NDArray[np.integer]  # [T] positions in `relations`
    tails: pa.ChunkedArray  # [T] names
    everyday: bool = False  # see `Lexicon`
    dropped: Mapping[str, int] = field(default_factory=dict)
    pruned: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)  # [T] triples that go while their nodes stay
    aliases: Sequence[tuple[str, str]] = ()  # another name, and the node's own


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeGraph:
    """Nodes are numbered in the order of their names. Each triple is an edge at both of its ends."""

    source: str
    """What `open_graph` takes to open this graph again."""
    name: str
    credit: str
    fingerprint: str
    relations: tuple[str, ...]
    relation_counts: tuple[int, ...]
    dropped: Mapping[str, int]
    """How many of the file's rows were left out, by reason."""
    lexicon: Lexicon
    name_bytes: NDArray[np.uint8]
    name_ptr: NDArray[np.int64]  # [nodes + 1]
    edge_ptr: NDArray[np.int64]  # [nodes + 1]
    neighbour: NDArray[np.int32]  # [2T]; edges between the same two nodes are side by side
    edge_kind: NDArray[np.int16]  # [2T], twice the stored relation, plus 1 at the tail's end
    owned: NDArray[np.int32]  # [nodes], how many of a node's edges, the first ones, lead to nodes of higher degree
    relation_of: NDArray[np.int16]  # stored relation -> position in `relations`, or -1 if it is dropped

    def __repr__(self) -> str:
        return f"<{self.name}: {self.node_count:,} nodes, {self.triple_count:,} triples>"

    @property
    def node_count(self) -> int:
        return len(self.name_ptr) - 1

    @property
    def triple_count(self) -> int:
        return sum(self.relation_counts)

    def name_of(self, node: int) -> str:
        """The concept as people read it: "music room"."""
        return str(self.name_bytes.data[self.name_ptr.item(node) : self.name_ptr.item(node + 1)], "utf-8")

    def names_of(self, nodes: NDArray[np.integer]) -> list[str]:
        """`name_of` for many nodes at once."""
        buffers = pa.py_buffer(self.name_ptr), pa.py_buffer(self.name_bytes)
        return pa.LargeStringArray.from_buffers(self.node_count, *buffers).take(nodes).to_pylist()

    def node_of(self, name: str) -> int | None:
        """The node with this name, else one whose name or alias differs only by case, accents or punctuation."""
        node = bisect_left(range(self.node_count), name, key=self.name_of)
        if node < self.node_count and self.name_of(node) == name:
            return node
        words = split_words(name)
        return next((node for _, node in self.lexicon.as_written([words]) if words), None)


def store_version() -> tuple[int, str]:
    """Part of every cache key. Raise the number when a reader, the lexicon or the layout changes."""
    return 3, version("simplemma")


def write_store(facts: Facts, folder: Path) -> None:
    """Number the nodes, drop self-loops and duplicates, and save the adjacency lists and the lexicon."""
    fix = "Check that the columns are head, relation and tail, or merge rare relations."
    check_limit("The graph", len(facts.relations), MAX_RELATIONS, "different relations", fix)
    ends = pa.chunked_array(facts.heads.chunks + facts.tails.chunks, pa.string())
    names = pc.unique(ends).sort()
    head, tail = pc.index_in(ends, names).to_numpy().astype(np.int64).reshape(2, -1)
    dropped, keep = dict(facts.dropped), np.ones(len(head), bool)
    for reason, mask in {**facts.pruned, "self-loop": head == tail}.items():
        dropped[reason] = int((keep & mask).sum())
        keep &= ~mask
    if not keep.any():
        reasons = "".join(f"; {reason}: {count:,}" for reason, count in dropped.items() if count)
        raise InputError(f"The graph has no usable triple{reasons}. Each row needs a head, a relation and a tail.")

    # One integer per edge, so that a plain sort groups edges by node and puts duplicates side by side.
    nodes, kinds = len(names), 2 * len(facts.relations)
    head, tail, kind = head[keep], tail[keep], 2 * facts.relation[keep].astype(np.int64)
    edges = np.concatenate([(head * nodes + tail) * kinds + kind, (tail * nodes + head) * kinds + kind + 1])
    edges.sort()
    edges = edges[np.diff(edges, prepend=-1) > 0]
    dropped["duplicate"] = len(head) - len(edges) // 2
    node, neighbour = np.divmod(edges // kinds, nodes)
    degree = np.bincount(node, minlength=nodes)
    rank = degree * nodes + np.arange(nodes)
    owns = rank[node] < rank[neighbour]
    order = np.argsort(2 * node + ~owns, kind="stable")

    aliased = pc.index_in(pa.array([name for _, name in facts.aliases], pa.string()), names).to_pylist()
    aliases = [(alias, node) for (alias, _), node in zip(facts.aliases, aliased, strict=True) if node is not None]
    lexicon = build_lexicon(chain(_numbered(names), aliases), facts.everyday)
    _, name_ptr, name_bytes = names.cast(pa.large_string()).buffers()
    arrays: dict[str, Any] = {
        "name_bytes": np.frombuffer(name_bytes, np.uint8),
        "name_ptr": np.frombuffer(name_ptr, np.int64, nodes + 1),
        "edge_ptr": offsets(degree),
        "neighbour": neighbour.astype(np.int32)[order],
        "edge_kind": (edges % kinds).astype(np.int16)[order],
        "owned": np.bincount(node[owns], minlength=nodes).astype(np.int32),
        "written": lexicon.written,
        "lemmas": lexicon.lemmas,
    }
    save_arrays(arrays, folder)
    about = {
        "relations": facts.relations,
        "counts": np.bincount(arrays["edge_kind"], minlength=kinds)[::2].tolist(),
        "dropped": {reason: count for reason, count in dropped.items() if count},
        "everyday": facts.everyday,
    }
    (folder / "graph.json").write_text(json.dumps(about))


def read_store(folder: Path, *, source: str, name: str, credit: str, fingerprint: str) -> KnowledgeGraph:
    """Map the store in `folder` into memory."""
    about, arrays = json.loads((folder / "graph.json").read_text()), map_arrays(folder)
    return KnowledgeGraph(
        source=source,
        name=name,
        credit=credit,
        fingerprint=fingerprint,
        relations=tuple(about["relations"]),
        relation_counts=tuple(about["counts"]),
        dropped=about["dropped"],
        lexicon=Lexicon(arrays.pop("written"), arrays.pop("lemmas"), about["everyday"]),
        relation_of=np.arange(len(about["relations"]), dtype=np.int16),
        **arrays,
    )


def save_arrays(arrays: Mapping[str, NDArray[Any]], folder: Path) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def map_arrays(folder: Path) -> dict[str, Any]:
    """The arrays in `folder`, read as they are used. Writing to one never reaches its file."""
    return {path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in folder.glob("*.npy")}


def _numbered(names: pa.Array, chunk: int = 50_000) -> Iterable[tuple[str, int]]:
    for start in range(0, len(names), chunk):
        yield from zip(names[start : start + chunk].to_pylist(), range(start, start + chunk), strict=False)
