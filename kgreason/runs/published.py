"""The papers' experiments: the figures in `published.toml` beside those of our checkpoints."""

import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

from kgreason.runs.checkpoint import Record
from kgreason.runs.results import Results, conditions, epoch_seconds, spread
from kgreason.runs.schema import Settings
from kgreason.runs.tables import Point, Section, Table

NOT_RUN = "not run"


def _percent(split: str, name: str) -> Callable[[Record], float | None]:
    def measure(record: Record) -> float | None:
        share = getattr(record.metrics.get(split), name, None)
        return None if share is None else 100 * share

    return measure


_MEASURES: dict[str, Callable[[Record], float | None]] = {
    "dev": _percent("dev", "accuracy"),
    "test": _percent("test", "accuracy"),
    "kept": _percent("dev", "edge_save_ratio"),
    "coverage": _percent("dev", "coverage"),
    "seconds": epoch_seconds,
}


class Column(Settings):
    title: str
    run: str | None = None
    """A checkpoint's name with `{}` for the row's key. Without one, the column holds published figures."""
    measure: str | None = None
    """By default the line's."""


class Row(Settings):
    title: str
    key: str | list[str] = ""
    """Or the whole name for each of our columns. Without one, kgreason does not have this method."""
    published: list[str] = []
    """Column by column, and within a column measure by measure."""


class Experiment(Settings):
    title: str
    note: str = ""
    subject: str = "Model"
    measures: list[str] = ["dev"]
    """Each row has a line for each."""
    curve: bool = False
    columns: list[Column]
    rows: list[Row]

    def names(self, row: Row) -> list[str]:
        """The checkpoint in each of our columns, or "" where there is none."""
        if isinstance(row.key, list):
            return row.key
        return [row.key and column.run.format(row.key) for column in self.columns if column.run]


class Paper(Settings):
    title: str
    note: str
    experiments: list[Experiment]


def read_papers() -> list[Paper]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return [Paper.model_validate(paper) for paper in tomllib.loads(text)["papers"]]


def paper_sections(results: Results) -> Iterator[Section]:
    for paper in read_papers():
        yield Section(paper.title, paper.note, [_table(experiment, results) for experiment in paper.experiments])


def _table(experiment: Experiment, results: Results) -> Table:
    rows, points, lines = [], [], len(experiment.measures)
    used: dict[str, dict[str, None]] = defaultdict(dict)  # conditions -> recipes
    missing: dict[str, dict[str, None]] = defaultdict(dict)  # recipe -> models
    for row in experiment.rows:
        for line, measure in enumerate(experiment.measures):
            cells = [row.title, *[measure] * (lines > 1)]
            published, names = iter(row.published[line::lines]), iter(experiment.names(row))
            for column in experiment.columns:
                name = next(names) if column.run else ""
                recipe, _, run = name.partition("/")
                if not name:
                    cells.append("" if column.run else next(published, ""))
                elif record := results.records.get(name):
                    measured = map(_MEASURES[column.measure or measure], results.seeds(record))
                    values = [value for value in measured if value is not None]
                    cells.append(spread(values) or "not measured")
                    used[conditions(record)][recipe] = None
                    if experiment.curve and values:
                        points.append(Point(column.title, row.title, mean(values)))
                else:
                    cells.append(NOT_RUN)
                    missing[recipe][f"--model {run.partition('+')[0]}"] = None
            rows.append(cells)
    return Table(
        experiment.title,
        [experiment.subject, *["Split"] * (lines > 1), *(column.title for column in experiment.columns)],
        rows,
        [*filter(None, [experiment.note]), *(f"{', '.join(recipes)}: {text}" for text, recipes in used.items())],
        [f"kgreason train {recipe} {' '.join(models)}" for recipe, models in missing.items()],
        points,
    )
