"""Small graphs from files, and subgraphs in a form that is easy to compare."""

import csv
import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import settings

from kgreason.data.question import Question
from kgreason.graph.sources import open_graph

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)

MUSIC = [
    ("guitar", "AtLocation", "music room"),
    ("guitar", "AtLocation", "rock band"),
    ("guitar", "IsA", "instrument"),
    ("instrument", "AtLocation", "music room"),
    ("music room", "PartOf", "school"),
    ("teacher", "AtLocation", "school"),
    ("teacher", "AtLocation", "music room"),
    ("drummer", "PartOf", "rock band"),
    ("tractor", "AtLocation", "farm"),
]
GUITAR = Question("q", "Where at school is a guitar kept?", ("music room", "rock band", "zzyzx"), 0)


def write_triples(path, triples):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("head", "relation", "tail"), *triples])
    return path


def write_assertions(path, rows):
    """`rows` are (start, relation, end), with ends such as "en/music_room/n"."""
    text = "".join(f'/a/[/r/{r}/,/c/{h}/,/c/{t}/]\t/r/{r}\t/c/{h}\t/c/{t}\t{{"weight": 1.0}}\n' for h, r, t in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode())
    return path


def graph_of(triples):
    with TemporaryDirectory() as folder:
        return open_graph(write_triples(Path(folder) / "graph.csv", triples))


def conceptnet_of(*names):
    """A graph with ConceptNet's grounding rules and these concepts."""
    rows = [(f"en/{name.replace(' ', '_')}", "RelatedTo", "en/anchor") for name in names]
    with TemporaryDirectory() as folder:
        return open_graph(write_assertions(Path(folder) / "graph.csv", rows))


def described(subgraphs):
    """For each subgraph, its nodes as (name, type, ρ) and its triples by name, both in order."""
    result = []
    for g in range(len(subgraphs)):
        one = subgraphs.take(np.array([g]))
        names = [one.names[row] for row in one.concept]
        nodes = list(zip(names, one.node_type.tolist(), one.relevance.tolist(), strict=True))
        result.append((nodes, [(names[h], one.relations[r], names[t]) for h, r, t in one.triples]))
    return result
