"""The command line, from empty caches, on inputs that nothing was tuned on: other benchmarks, and a graph of hubs."""

import csv
import json
import random
import re
from pathlib import Path

from benchmarks.interfaces import kept_triple, typed
from benchmarks.processes import empty_caches, kgreason
from benchmarks.timing import Row
from kgreason.data.downloads import locate
from kgreason.errors import InputError

CHECKPOINT = "csqa-small/qagnn-ibks"
QUESTIONS = 100
HUBS, SPOKES, DEGREE = 50, 10_000, 5_000


def read(source: object) -> list[dict]:
    return [json.loads(line) for line in kgreason("questions", source).output.splitlines()]


def write(questions: list[dict], path: Path) -> list[object]:
    """The options that give a command these questions."""
    path.write_text("".join(json.dumps(question) + "\n" for question in questions), encoding="utf-8")
    return ["--questions", path, "--index-base", 0]


def write_hubs(questions: list[dict], path: Path) -> Path:
    """Words of the questions and their choices, each joined to thousands of concepts that the others share."""
    generator = random.Random(0)
    hubs = set()
    for question in questions[: HUBS // 2]:
        hubs |= {
            max(re.findall(r"\w+", text.lower()), key=len) for text in (question["question"], question["choices"][0])
        }
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            (hub, generator.choice(["IsA", "RelatedTo", "UsedFor"]), f"item {spoke}")
            for hub in sorted(hubs)
            for spoke in generator.sample(range(SPOKES), DEGREE)
        )
    return path


def workload(name: str, questions: list[dict], graph: object, folder: Path) -> list[Row]:
    given = [CHECKPOINT, *write(questions, folder / "questions.jsonl"), "--graph", graph]
    first, second = kgreason("predict", *given), kgreason("predict", *given)
    # The longest question that has a triple to drop.
    ratios = [json.loads(line)["edge_save_ratio"] for line in second.output.splitlines()]
    longest = max((q for q, ratio in zip(questions, ratios, strict=True) if ratio), key=lambda q: len(q["question"]))
    explain = ["explain", CHECKPOINT, "--graph", graph, *typed(longest["question"], longest["choices"])]
    explained = kgreason(*explain, "--format", "json")
    return [
        second.row(f"{name}: predict {len(questions)} questions, again", "the first time", first),
        kgreason("evaluate", *given, "--controls").row(f"{name}: evaluate --controls"),
        explained.row(f"{name}: explain the longest question"),
        kgreason(*explain, "--drop", kept_triple(explained.output)).row(f"{name}: explain --drop"),
    ]


def run() -> list[Row]:
    with empty_caches() as folder:
        arc = locate("layouts/ARC-Challenge-Dev.jsonl")
        if arc is None:
            raise InputError("It needs ARC-Challenge-Dev.jsonl in the folder layouts under KGREASON_DATA.")
        book = read("obqa:test")[:QUESTIONS]
        hubs = write_hubs(book, folder / "hubs.csv")
        rows = []
        for name, graph in (("conceptnet", "conceptnet"), ("ddb", "ddb"), ("of hubs", hubs)):
            first, second = kgreason("graph", graph), kgreason("graph", graph)
            work = f"graph {name}, {json.loads(first.output)['triples']:,} triples, again"
            rows.append(second.row(work, "the first time", first))
        return [
            *rows,
            *workload("OpenBookQA", book, "conceptnet", folder),
            *workload("ARC", read(arc)[:QUESTIONS], "conceptnet", folder),
            # On ConceptNet, where these long questions ground to many more concepts than on their own graph.
            *workload("MedQA", read("medqa:test")[:QUESTIONS], "conceptnet", folder),
            *workload("Hubs", book, hubs, folder),
        ]
