"""What a newcomer waits for on the starter, from empty caches: each command, then the same work from Python."""

import json
import resource
from collections.abc import Callable
from itertools import count

from benchmarks.processes import empty_caches, kgreason, megabytes, python
from benchmarks.timing import Row, median_seconds

CHECKPOINT = "starter/qagnn-ibks"
QUESTION, CHOICES = "Where would a cook keep milk cold?", ["oven", "refrigerator", "garden", "wallet"]


def typed(question: str, choices: list[str]) -> list[str]:
    return ["--question", question, *(part for choice in choices for part in ("--choice", choice))]


def kept_triple(explanation_json: str) -> str:
    edges = (edge for choice in json.loads(explanation_json)["choices"] for edge in choice["edges"])
    return '"{head}","{relation}","{tail}"'.format(**next(edge for edge in edges if edge["kept"]))


def command_line() -> list[Row]:
    torch = python("-c", "import torch", repeats=3)
    light = [["--help"], ["questions", "starter:dev"], ["report"]]
    rows = [kgreason(*words, repeats=3).row(f"kgreason {words[0]}", "import torch", torch, "faster") for words in light]

    def twice(work: str, *words: str) -> str:
        first, second = kgreason(*words), kgreason(*words)
        rows.append(second.row(f"kgreason {work}, again", "the first time", first))
        return second.output

    dev, explain = ["--questions", "starter:dev"], ["explain", CHECKPOINT, *typed(QUESTION, CHOICES)]
    twice("graph", "graph", "starter")
    twice("predict, 120 questions", "predict", CHECKPOINT, *dev)
    rows.append(kgreason("evaluate", CHECKPOINT, *dev, "--controls").row("kgreason evaluate --controls"))
    explanation = twice("explain", *explain, "--format", "json")
    rows.append(kgreason(*explain, "--drop", kept_triple(explanation)).row("kgreason explain --drop"))
    for form in ("text", "csv", "svg", "html"):
        rows.append(kgreason(*explain, "--format", form).row(f"kgreason explain --format {form}, already explained"))
    return rows


def from_python() -> list[Row]:
    from kgreason import load
    from kgreason.explain.exports import to_csv, to_text
    from kgreason.explain.page import to_html
    from kgreason.explain.svg import to_svg

    model, number = load(CHECKPOINT), count()
    explanation = model.explain(QUESTION, CHOICES)
    drop = [kept_triple(explanation.to_json())]

    def row(name: str, work: Callable[[], object], once: bool = False) -> Row:
        seconds = median_seconds(work, 1, 0) if once else median_seconds(work)
        return Row(
            f"Python: {name}", seconds, remark=f"peak so far {megabytes(resource.getrusage(resource.RUSAGE_SELF))}"
        )

    return [
        row("imports, loading and a first new question", lambda: model.explain(f"First: {QUESTION}", CHOICES), True),
        row("explain, a new question", lambda: model.explain(f"{next(number)}. {QUESTION}", CHOICES)),
        row("what-if, without effects", lambda: model.explain(QUESTION, CHOICES, drop=drop, effects=False)),
        row("what-if, with effects", lambda: model.explain(QUESTION, CHOICES, drop=drop)),
        row("predict, 120 questions", lambda: model.predict("starter:dev")),
        row("read the stored summary of 120 questions", lambda: model.summary("starter:dev"), True),
        row("export as JSON", explanation.to_json),
        row("export as text", lambda: to_text(explanation)),
        row("export as CSV", lambda: to_csv(explanation)),
        row("export as SVG", lambda: to_svg([explanation])),
        row("export as HTML", lambda: to_html([explanation])),
    ]


def run() -> list[Row]:
    with empty_caches():
        return command_line() + from_python()
