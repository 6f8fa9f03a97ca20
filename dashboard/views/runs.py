"""Every checkpoint on this machine, with how it was trained."""

import json

import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from components import tabs
from components.bench import Bench, the_bench
from components.board import board, button, call
from components.catalog import place
from components.charts import lines
from components.markup import duration, heading, hint, notice, percent, tag, tile
from components.shell import open_own_data
from components.table import Column, Row, listing, paged, search_box
from components.terms import TERMS, term
from kgreason.runs.results import conditions
from kgreason.runs.store import Checkpoint


def row_of(checkpoint: Checkpoint) -> Row:
    record, dev, test = checkpoint.record, checkpoint.record.metrics["dev"], checkpoint.record.metrics.get("test")
    return {
        "name": checkpoint.name,
        "place": place(checkpoint) + ", metrics only" * (record.weights is None),
        "local": checkpoint.is_local,
        "data": f"{dev.name}, {record.graph.name}",
        "dev": dev.accuracy,
        "test": test and test.accuracy,
        "kept": dev.edge_save_ratio if record.settings.selects else None,
        "seconds": record.seconds,
        "device": record.device,
        "created": f"{record.created:%Y-%m-%d %H:%M}",
    }


def run_list(bench: Bench, chosen: str) -> Markup:
    checkpoints, wanted = bench.catalog.checkpoints.values(), listing("runs").search.casefold()
    ordered = sorted(checkpoints, key=lambda one: (not one.is_local, one.record.weights is None, one.name))
    columns = [
        Column("Checkpoint", lambda row: button(row["name"], call(tabs.show, "run", row["name"]), "link"), "name"),
        Column("Source", lambda row: tag(f"span.badge.{'local' * row['local']}", row["place"]), "place"),
        Column("Scored on", lambda row: row["data"], "data"),
        Column(
            "Dev", lambda row: percent(row["dev"]), "dev", "number", "Accuracy on the questions that chose the epoch."
        ),
        Column("Test", lambda row: percent(row["test"]), "test", "number", "Accuracy on questions that chose nothing."),
        Column("Edges kept", lambda row: percent(row["kept"]), "kept", "number", TERMS["edge-save ratio"]),
        Column("Time", lambda row: duration(row["seconds"]), "seconds", "number"),
        Column("Trained", lambda row: row["created"], "created", "number"),
    ]
    data = pa.Table.from_pylist([row_of(one) for one in ordered if wanted in one.name.casefold()])
    return paged("runs", data, columns, attributes=lambda row: {"aria_selected": row["name"] == chosen and "true"})


def details(checkpoint: Checkpoint) -> None:
    record, dev = checkpoint.record, checkpoint.record.metrics["dev"]
    if record.weights is None:
        way = hint(
            "Only its metrics were kept. ",
            tag("code", f"kgreason train {record.name.partition('/')[0]}"),
            " gives its weights.",
        )
    else:
        way = button("Open on its own questions", call(open_own_data, checkpoint.name), "primary")
    board(
        "run",
        tag(".row", tag(".grow", heading(checkpoint.name, conditions(record))), way),
        tag(
            ".tiles",
            tile("Dev accuracy", percent(dev.accuracy), f"{dev.questions:,} questions, with {record.graph.name}"),
            tile("Epoch kept", f"{record.best_epoch} of {record.curve[-1].epoch}", "The best on dev; 0 is the start"),
            tile("Training time", duration(record.seconds), f"On {record.device}, without preparation"),
            tile(
                term("seed", "Seed"),
                str(record.settings.seed),
                f"Started from {record.settings.start_from or 'new weights'}",
            ),
        ),
    )
    epochs = [epoch.epoch for epoch in record.curve]
    curves: dict[str, list[float | None]] = {
        "Dev accuracy": [epoch.dev_accuracy for epoch in record.curve],
        "Training loss": [epoch.loss for epoch in record.curve],
    }
    if record.settings.selects:
        curves["Edge-save ratio"] = [epoch.edge_save_ratio for epoch in record.curve]
    for column, (name, values) in zip(st.columns(len(curves), gap="medium"), curves.items(), strict=True):
        with column:
            lines(name, {name: (epochs, values)}, "Epoch", "", "~g", ".2f" if name == "Training loss" else ".1%")
    with st.expander("Recipe: every setting of this run"):
        st.code(json.dumps(record.settings.model_dump(mode="json"), indent=2), language=None)


def show(bench: Bench) -> None:
    checkpoints = bench.catalog.checkpoints
    chosen = checkpoints.get(str(tabs.shown("run"))) or bench.checkpoint
    lead = " stored when it was trained, with the graph named. What you train appears here at once."
    board(
        "runs",
        tag(
            ".row",
            tag(".grow", heading("Training runs", "The figures are those that each ", term("checkpoint"), lead)),
            search_box("runs", "Search the checkpoints"),
        ),
        (notice(fault, kind="error") for fault in bench.catalog.damaged.values()),
        run_list(bench, chosen.name),
    )
    details(chosen)


show(the_bench())
