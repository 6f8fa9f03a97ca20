"""Retrieval on CommonsenseQA's development questions, beside the plain networkx version, and its disk cache."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Row, median_seconds
from kgreason.data.downloads import data_folders
from kgreason.data.question import Question
from kgreason.data.questions import load_questions
from kgreason.graph.grounding import ground
from kgreason.graph.relevance import cosine_costs, texts_of
from kgreason.graph.retrieval import cut, distinct, find_candidates, prepare_subgraphs, retrieve
from kgreason.graph.sources import open_graph
from kgreason.graph.store import KnowledgeGraph
from kgreason.runs.settings import RetrievalSettings
from kgreason.text.sentences import SentenceEncoder
from tests.oracles import retrieval as oracle

PAPER = RetrievalSettings(max_nodes=200, max_triples=100_000)
QUESTIONS = 200
MEASURE = """
import resource, sys, time
from kgreason.data.questions import load_questions
from kgreason.graph.retrieval import RetrievalSettings, prepare_subgraphs
from kgreason.graph.sources import open_graph
start = time.perf_counter()
{}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.perf_counter() - start, peak / (1e9 if sys.platform == "darwin" else 1e6))
"""
PREPARE = """
for split in ("train", "dev", "test"):
    prepare_subgraphs(open_graph("conceptnet"), load_questions(f"csqa:{split}").questions, RetrievalSettings())
"""


def in_new_process(code: str, home: str) -> tuple[float, float]:
    """The seconds and peak gigabytes that `code` takes with its caches in `home`, and this machine's raw data."""
    environment = os.environ | {"KGREASON_HOME": home, "KGREASON_DATA": str(data_folders()[0])}
    seconds, gigabytes = subprocess.check_output([sys.executable, "-c", MEASURE.format(code)], env=environment).split()
    return float(seconds), float(gigabytes)


def cutting(
    graph: KnowledgeGraph, questions: Sequence[Question], embed: Callable[[list[str]], np.ndarray]
) -> Callable[[], dict]:
    """Retrieval from grounded concepts and vectors in memory: bridge nodes, relevance, the caps and the triples."""
    groundings = [grounding for question in questions for grounding in ground(graph, question)]
    reached, _ = distinct(graph, find_candidates(graph, groundings).nodes)
    texts, concepts = embed(texts_of(questions)), embed(graph.names_of(reached))

    def work() -> dict:
        candidates = find_candidates(graph, groundings)
        rows = distinct(graph, candidates.nodes)[1]
        return cut(graph, candidates, cosine_costs(questions, texts, concepts, candidates.ptr, rows), PAPER)

    return work


def run() -> list[Row]:
    graph, questions = open_graph("conceptnet"), load_questions("csqa:dev").questions
    sample, embed = questions[:QUESTIONS], SentenceEncoder(PAPER.concept_encoder).embed
    cases = [(q.text, choice, found) for q in sample for choice, found in zip(q.choices, ground(graph, q), strict=True)]
    texts = texts_of(sample) + graph.names_of(np.unique(find_candidates(graph, [case[2] for case in cases]).nodes))
    vector_of = dict(zip(texts, embed(texts).astype(np.float32), strict=True))
    directed, undirected = oracle.to_networkx(oracle.stored_triples(graph))

    def plain() -> None:
        for text, choice, found in cases:
            asked, answer = ([mention.name for mention in side] for side in (found.question, found.answer))
            cost = oracle.cosine_cost(vector_of, text, choice)
            oracle.subgraph(directed, undirected, asked, answer, cost, PAPER.max_nodes)

    settings = RetrievalSettings()
    with TemporaryDirectory() as home:
        cold, gigabytes = in_new_process(PREPARE, home)
    return [
        Row(
            f"Retrieval, {len(cases):,} subgraphs of up to 200 nodes",
            median_seconds(cutting(graph, sample, embed)),
            "networkx",
            median_seconds(plain, repeats=1, warm_up=0),
            "200x",
            f"{graph.name}; both start from grounded concepts and vectors in memory",
        ),
        Row(
            "Preparing all of CommonsenseQA from the raw files",
            cold,
            target="under 4 minutes and 3 GB",
            remark=f"{graph.name}; peak {gigabytes:.2f} GB",
        ),
        Row(
            "Preparing CommonsenseQA dev a second time",
            median_seconds(lambda: prepare_subgraphs(graph, questions, settings)),
            "grounding and retrieval, with vectors already cached",
            median_seconds(lambda: retrieve(graph, questions, settings), repeats=1),
            "20x",
            graph.name,
        ),
    ]
