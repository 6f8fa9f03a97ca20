"""`predict` on ten times the questions, and a second preparation against the first."""

from benchmarks.processes import empty_caches, kgreason
from benchmarks.timing import Row, median_seconds
from benchmarks.workloads import CHECKPOINT, read, write

FEW = 490


def tenfold() -> list[Row]:
    """Both start with only the graph's store."""
    questions, usages = read("obqa:train"), []
    for count in (FEW, 10 * FEW):
        with empty_caches() as folder:
            kgreason("graph", "conceptnet")
            given = write(questions[:count], folder / "questions.jsonl")
            usages.append(kgreason("predict", CHECKPOINT, "--graph", "conceptnet", *given))
    target = "at most 11x the time, about the same memory"
    return [usages[1].row(f"predict {10 * FEW:,} OpenBookQA questions", f"{FEW} of them", usages[0], target)]


def preparation() -> list[Row]:
    from kgreason.data.questions import load_questions
    from kgreason.graph.sources import open_graph
    from kgreason.training.predictor import load_predictor

    def prepare(split: str) -> None:
        load_predictor(CHECKPOINT, "conceptnet").prepare(load_questions(split).questions)

    steps = {
        "Opening ConceptNet's store": lambda: open_graph("conceptnet"),
        "Preparing OpenBookQA dev (subgraphs and text vectors)": lambda: prepare("obqa:dev"),
    }
    rows = []
    with empty_caches():
        for work, step in steps.items():
            first = median_seconds(step, repeats=1, warm_up=0)
            rows.append(Row(f"{work}, again", median_seconds(step, 3, 0), "the first time", first, "20x"))
    return rows


def run() -> list[Row]:
    return tenfold() + preparation()
