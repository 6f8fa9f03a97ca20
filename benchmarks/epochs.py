"""One epoch of each small model on a slice of OpenBookQA, through `kgreason train`."""

from benchmarks.processes import empty_caches, kgreason
from benchmarks.timing import Row
from kgreason.runs.recipe import load_recipe
from kgreason.runs.results import epoch_seconds
from kgreason.runs.store import open_checkpoint

RECIPE, QUESTIONS = "csqa-small", 128


def run() -> list[Row]:
    rows = []
    with empty_caches() as folder:
        train = ["train", RECIPE, "--questions", "obqa:train", "--dev", "obqa:dev", "--name", "slice", "--out", folder]
        for key in ("training.epochs=1", "encoder.schedule.epochs=1", f"data.limit={QUESTIONS}"):
            train += ["--set", key]
        # Pre-training the dictionary is no part of an epoch, and takes minutes.
        train += ["--set", "dictionary.pretraining.enabled=false"]
        first = kgreason(*train, "--model", "qagnn", "--set", "seed=1")
        rows.append(first.row(f"Preparing {QUESTIONS} training and dev questions, with one epoch of qagnn"))
        for model in load_recipe(RECIPE).plan.models:
            usage = kgreason(*train, "--model", model)
            seconds = epoch_seconds(open_checkpoint(folder / "slice" / model).record)
            remark = f"the whole command took {usage.seconds:.0f} s; peak {usage.peak}"
            rows.append(Row(f"{model}: one epoch and its dev score", seconds, remark=remark))
    return rows
