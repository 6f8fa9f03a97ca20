"""The results tables, from the metrics that checkpoints store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kgreason.runs.checkpoint import Record
from kgreason.runs.intervals import paired_gain
from kgreason.runs.published import paper_sections
from kgreason.runs.results import Results, conditions, epoch_seconds, same_questions, spread, stored_results
from kgreason.runs.summary import CONTROLS
from kgreason.runs.tables import Section, Table, literal, percent

_SPLITS = ("dev", "test")
_TIMES = "Times are those of the stored runs, and depend on what else the machine was doing."


def build_report(results: Results | None = None) -> list[Section]:
    """Our checkpoints, comparisons between them, then one section for each paper."""
    results = results or stored_results()
    return [_checkpoints(results), _comparisons(results), *paper_sections(results)]


def checkpoint_table(title: str, records: Sequence[Record], notes: Sequence[str] = ()) -> Table:
    """Columns that no record fills are left out."""
    header = ["Checkpoint", "Dev", "Test", "Kept", *CONTROLS]
    rows, alike = [], defaultdict(list)
    for record in records:
        dev, test = record.metrics["dev"], record.metrics.get("test")
        shares = [dev.accuracy, test.accuracy if test else None, dev.edge_save_ratio]
        shares += map(dev.controls.get, CONTROLS)
        rows.append([record.name, *map(percent, shares)])
        alike[conditions(record)].append(record.name)
    columns, *rows = map(
        list, zip(*(cells for cells in zip(header, *rows, strict=True) if any(cells[1:])), strict=True)
    )
    about = [f"{', '.join(names)}: " * (len(alike) > 1) + text for text, names in alike.items()]
    return Table(title, columns, rows, [*about, *notes])


def _checkpoints(results: Results) -> Section:
    recipes = defaultdict(list)
    # The models that can be opened come before the experiments that keep only their metrics.
    for name, record in sorted(results.records.items(), key=lambda item: item[1].weights is None):
        recipes[name.partition("/")[0]].append(record)
    tables = []
    for recipe, records in recipes.items():
        local = [record.name for record in records if record.name in results.local]
        tables.append(checkpoint_table(recipe, records, [f"Trained locally: {', '.join(local)}."] * bool(local)))
    used = {name for record in results.records.values() for name in record.metrics["dev"].controls}
    notes = [
        "Accuracy in percent, as stored when each checkpoint was trained. Another graph gives other numbers.",
        "Kept is the share of retrieved triples that the model keeps on dev. The controls are accuracies on dev:",
        "\n".join(f"- `{name}`: {meaning}" for name, meaning in CONTROLS.items() if name in used),
        *(f"Left out: {literal(fault)}" for fault in results.faults),
    ]
    return Section("Checkpoints", "\n\n".join(notes), tables)


def _comparisons(results: Results) -> Section:
    # One row for each experiment, under the name of its lowest seed.
    firsts = [record for record in results.records.values() if results.seeds(record)[0].name == record.name]
    with_selection, with_graph, seeds = (list[list[str]]() for _ in range(3))
    for record in firsts:
        recipe, model = record.name.partition("/")[0], record.settings.backbone
        if record.settings.selects and (plain := results.records.get(f"{recipe}/{model}")):
            time = f"{epoch_seconds(record) / epoch_seconds(plain):.2f}x" if plain.device == record.device else ""
            with_selection += [[*row, time] for row in _gains(results, plain, record)]
        if model != "text" and (text := results.records.get(f"{recipe}/text")):
            with_graph += _gains(results, text, record)
        if noise := results.seed_noise(record):
            runs = results.seeds(record)
            accuracies = [
                spread([100 * run.metrics[split].accuracy for run in runs if same_questions(run, record, split)])
                for split in _SPLITS
            ]
            seeds.append([record.name, *accuracies, f"{noise.fixed:.0f}", f"{noise.broken:.0f}", percent(noise.share)])
    columns = ["Checkpoint", "Split", "Gain", "95% interval", "Fixed", "Broken", "Gain over seeds"]
    tables = [
        Table("With selection against without", [*columns, "Time per epoch"], with_selection, [_TIMES]),
        Table("With the graph against text alone", columns, with_graph),
        Table(
            "Seeds",
            ["Checkpoint", "Dev", "Test", "Fixed", "Broken", "Disagree"],
            seeds,
            [
                "Fixed and broken count dev questions between two seeds of the same model, as a mean over all pairs. "
                "Disagree is their sum in percent: this much changes with no change of method."
            ],
        ),
    ]
    note = (
        "Gains are in points of accuracy, over the separately trained model of the same recipe. The interval is "
        "paired, and covers the choice of questions but not that of the seed; one that includes 0 shows no difference. "
        '"55.1 ±0.4 (3)" is the mean and standard deviation over three seeds.'
    )
    return Section("Comparisons", note, [table for table in tables if table.rows])


def _gains(results: Results, before: Record, after: Record) -> Iterator[list[str]]:
    baselines = {run.settings.seed: run for run in results.seeds(before)}
    pairs = [(baselines[run.settings.seed], run) for run in results.seeds(after) if run.settings.seed in baselines]
    for split in _SPLITS:
        if same_questions(before, after, split):
            was, now = before.metrics[split].outcomes(), after.metrics[split].outcomes()
            gain = paired_gain(was, now)
            gains = [
                100 * (second.metrics[split].accuracy - first.metrics[split].accuracy)
                for first, second in pairs
                if same_questions(first, after, split) and same_questions(second, after, split)
            ]
            yield [
                after.name,
                split,
                f"{100 * gain.value:+.1f}",
                f"{100 * gain.low:+.1f} to {100 * gain.high:+.1f}",
                str((now & ~was).sum()),
                str((was & ~now).sum()),
                spread(gains, "+.1f") if len(gains) > 1 else "",
            ]
