"""Training everything that a recipe describes."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import mean
from tempfile import TemporaryFile

from kgreason.errors import InputError
from kgreason.progress import note
from kgreason.runs.checkpoint import Record
from kgreason.runs.recipe import Recipe, Run
from kgreason.runs.store import RECORD, SHIPPED, Checkpoint, local_root, read_record, save_checkpoint
from kgreason.training.plan import PlannedRun, check_models, plan_run
from kgreason.training.processes import Processes
from kgreason.training.resume import state_path
from kgreason.training.run import Trained, train_run
from kgreason.training.splits import Splits, load_splits


def train(recipe: Recipe, models: Sequence[str] = (), out: Path | None = None) -> list[Record]:
    """Train the recipe's runs that `out` does not hold yet. Of several processes, only the writer gets the records."""
    out, processes = (out or local_root()).resolve(), Processes.launched()
    runs = recipe.runs(models)
    check_models(recipe)
    _check_writable(out)
    splits: dict[str, Splits] = {}
    plans = []
    for run in runs:
        data = run.settings.data.model_dump_json()
        if data not in splits:
            splits[data] = load_splits(run.settings.data)
        plans.append(plan_run(run, splits[data], out))

    keep_weights = recipe.plan.ship_weights or out != SHIPPED.resolve()
    records = [_train_unless_finished(plan, out, keep_weights, processes) for plan in plans]
    return records + _choose_on_dev(runs, records, out) if processes.is_writer else []


def _train_unless_finished(plan: PlannedRun, out: Path, keep_weights: bool, processes: Processes) -> Record:
    with processes.exclusive(f"run-{plan.key}", plan.name):
        if record := processes.from_writer(_finished(plan.name, plan.key, out, keep_weights)):
            processes.note(f"{plan.name} is up to date: it was trained on the same data with the same settings.")
            return record
        trained = train_run(plan, processes)
        if not processes.is_writer:
            return trained.record
        record = _save(trained, out, keep_weights)
        state_path(plan.key).unlink(missing_ok=True)
        return record


def _check_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"Cannot write checkpoints to {out}: {error.strerror}.") from None


def _existing(folder: Path) -> Record | None:
    with suppress(InputError):
        return read_record(folder) if (folder / RECORD).exists() else None
    return None


def _finished(name: str, key: str, out: Path, needs_weights: bool) -> Record | None:
    record = _existing(out / name)
    if record is None or (record.name, record.key) != (name, key):
        return None
    try:
        if needs_weights:
            _stored(record, out)
    except InputError:
        return None
    return record


def _stored(record: Record, out: Path) -> Trained:
    checkpoint = Checkpoint(record.name, out / record.name, record)
    return Trained(record, checkpoint.weights(), checkpoint.adapters())


def _save(trained: Trained, out: Path, keep_weights: bool) -> Record:
    record = trained.record if keep_weights else trained.record.model_copy(update={"weights": None})
    before = _existing(out / record.name)
    try:
        kept = save_checkpoint(out, record, trained.weights, trained.adapters)
    except OSError as error:
        raise InputError(
            f"Cannot write {record.name} to {out}: {error.strerror or error}. No checkpoint was changed. Free space "
            "or give another --out, and the same command saves this run without training it again."
        ) from None
    if kept:
        was = f" ({before.metrics['dev'].accuracy:.1%} on {before.metrics['dev'].name})" if before else ""
        note(f"{record.name} replaces an earlier run{was}, which is kept in {kept}.")
    elif out == local_root().resolve() and (SHIPPED / record.name / RECORD).exists():
        note(f"{record.name} takes the place of the shipped checkpoint. Delete {out / record.name} to undo that.")
    return record


def _choose_on_dev(runs: Sequence[Run], records: Sequence[Record], out: Path) -> list[Record]:
    """For each model with a grid, copy the point with the best mean dev accuracy to the name without a point."""
    grids: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for run, record in zip(runs, records, strict=True):
        if run.point:
            grids[replace(run, point="", extra_seed=False).name][run.point].append(record)
    chosen = []
    for name, points in grids.items():
        point, seeds = max(points.items(), key=lambda item: mean(r.metrics["dev"].accuracy for r in item[1]))
        note(f"{name}: {point} is best on dev.")
        record = seeds[0].model_copy(update={"name": name})
        if record.weights is not None and _finished(name, record.key, out, needs_weights=True) != record:
            _save(replace(_stored(seeds[0], out), record=record), out, keep_weights=True)
        chosen.append(record)
    return chosen
