"""Building, opening and searching a generated graph with the size and shape of all of ConceptNet.

Its English part is the local ConceptNet's assertions plus random ones. Their ends follow that graph's degrees or are
rare made-up phrases, so that real questions ground as usual and meet hubs with tens of thousands of edges.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.retrieval import QUESTIONS, cutting, in_new_process
from benchmarks.timing import Row, median_seconds
from kgreason.data.questions import load_questions
from kgreason.graph.sources import open_graph
from kgreason.graph.store import KnowledgeGraph
from kgreason.progress import progress
from kgreason.storage import cached, fingerprint

LINES, ENGLISH, NODES = 34_000_000, 3_400_000, 800_000
BLOCK = 200_000
# ConceptNet's English rows are about a fifth word forms, which are dropped, and 7% contexts, which are pruned.
ADDED = {"RelatedTo": 0.5, "FormOf": 0.25, "HasContext": 0.09, "Synonym": 0.09, "IsA": 0.07}
DETAILS = (
    '{"dataset": "/d/wiktionary/en", "license": "cc:by-sa/4.0", "sources": [{"contributor": '
    '"/s/resource/wiktionary/en", "process": "/s/process/wikiparsec/2"}], "weight": 1.0}\n'
)


def generate(path: Path, base: KnowledgeGraph, scale: float) -> None:
    random = np.random.default_rng(0)
    real = pc.replace_substring(pa.array(base.names_of(np.arange(base.node_count))), " ", "_")
    words = real.filter(pc.utf8_is_alpha(real))
    rare = max(int(NODES * scale) - len(real), 1)
    made_up = pc.binary_join_element_wise(*(words.take(random.integers(len(words), size=rare)) for _ in "ab"), "_")
    names = pa.concat_arrays([real, made_up])

    forward = np.flatnonzero(base.edge_kind % 2 == 0)
    forward = random.permutation(forward)[: int(min(len(forward), ENGLISH / 2) * scale)]
    added = int(ENGLISH * scale) - len(forward)
    weights = np.diff(base.edge_ptr) ** 1.7
    common = random.choice(len(real), added, p=weights / weights.sum())
    heads = np.concatenate([base.edge_ptr.searchsorted(forward, "right") - 1, random.integers(len(names), size=added)])
    tails = np.concatenate([base.neighbour[forward], common])
    kinds = len(base.relations) + random.choice(len(ADDED), added, p=list(ADDED.values()))
    relations = pa.array([*base.relations, *ADDED]).take(np.concatenate([base.edge_kind[forward] // 2, kinds]))

    def lines(relation: pa.Array | str, start: pa.Array, end: pa.Array, language: str) -> pa.Buffer:
        parts = ["/r/", relation], [f"/c/{language}/", start, "/n"], ["/c/en/", end]
        cells = [pc.binary_join_element_wise(*part, "") for part in parts]
        uri = pc.binary_join_element_wise("/a/[", pc.binary_join_element_wise(*cells, "/,"), "/]", "")
        rows = pc.binary_join_element_wise(uri, *cells, DETAILS, "\t")
        return rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()]

    foreign = int((LINES - ENGLISH) * scale)
    with (
        path.open("wb") as file,
        subprocess.Popen(["gzip", "-4"], stdin=subprocess.PIPE, stdout=file) as gzip,
        progress("Generating a file like ConceptNet", len(heads) + foreign, " rows") as advance,
    ):
        for start in range(0, len(heads), BLOCK):
            block = slice(start, start + BLOCK)
            gzip.stdin.write(lines(relations[block], names.take(heads[block]), names.take(tails[block]), "en"))
            advance(len(heads[block]))
        for start in range(0, foreign, BLOCK):
            # The real file is sorted, which is much of why it packs to a twentieth.
            size = min(BLOCK, foreign - start)
            starts, ends = np.sort(random.integers(len(real), size=size)), random.integers(len(words), size=size)
            gzip.stdin.write(lines("Synonym", real.take(starts), words.take(ends), "fr"))
            advance(size)


def stand_in_vectors(texts: list[str]) -> np.ndarray:
    """Their values cost nothing, and embedding made-up concepts would take minutes."""
    table = np.random.default_rng(0).integers(-127, 128, (2**16, 384), np.int8)
    return table[[crc32(text.encode()) % len(table) for text in texts]]


def run(scale: float = 1.0) -> list[Row]:
    base = open_graph("conceptnet")
    key = fingerprint(base.fingerprint, scale)
    path = cached("generated", key, lambda folder: generate(folder / "full.csv.gz", base, scale)) / "full.csv.gz"
    unpack = median_seconds(lambda: subprocess.run(["gzip", "-dc", path], stdout=subprocess.DEVNULL, check=True), 1, 0)
    with TemporaryDirectory() as home:
        opening = f"open_graph({str(path)!r}).node_of('Guitar')"
        (build, gigabytes), (reopen, _) = in_new_process(opening, home), in_new_process(opening, home)

    full, questions = open_graph(path), load_questions("csqa:dev").questions[:QUESTIONS]
    on_full, on_base = (median_seconds(cutting(graph, questions, stand_in_vectors)) for graph in (full, base))
    shape = f"{full.node_count:,} nodes, {full.triple_count:,} triples, largest hub {np.diff(full.edge_ptr).max():,}"
    work = f"Building the store from {int(LINES * scale):,} generated assertions"
    return [
        Row(work, build, "gzip -dc", unpack, "at most 2x the time, under 2 GB", f"peak {gigabytes:.2f} GB"),
        Row("Opening that store", reopen, target="under 0.3 s", remark=shape),
        Row("Retrieval on that store", on_full, base.name, on_base, "at most 3x the time"),
    ]
