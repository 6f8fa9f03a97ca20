"""How a second model changes the answers of a first: the counts, and the list of questions behind them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from components.bench import Prepared
from components.board import action, board, button, call, chip
from components.markup import Content, heading, hint, interval, join, percent, points, tag, tile
from components.stepper import offer_route, open_from_list
from components.table import Column, Row, listing, order, paged, search_box
from components.terms import TERMS, term
from kgreason.explain.comparison import filter_questions
from kgreason.explain.exports import table_to_csv
from kgreason.runs.summary import FLAGS

_MEANINGS = {
    "fixed": "Wrong {before}, right {after}",
    "broken": "Right {before}, wrong {after}",
    "both right": "Right either way",
    "both wrong": "Wrong either way",
    "changed": "Another answer; none is marked correct",
    "same": "The same answer; none is marked correct",
}


@dataclass(frozen=True)
class Names:
    """Of the two runs, as in "without selection"."""

    before: str
    after: str


SELECTION = Names("without selection", "with selection")


def outcome_badge(outcome: str, names: Names = SELECTION) -> Markup:
    meaning = _MEANINGS[outcome].format(**vars(names))
    return tag(f"span.badge.{outcome.replace(' ', '-')}", outcome.capitalize(), title=meaning)


@action
def filter_by(key: str, kind: str, value: str) -> None:
    chosen = _filters(key)[kind]
    chosen.symmetric_difference_update([value])
    if kind == "outcomes":
        chosen.intersection_update([value])
    listing(key).page = 0


def accuracy_tiles(prepared: Prepared, names: Names) -> Markup:
    result = prepared.comparison
    if not (result.accuracy_before and result.accuracy_after and result.difference):
        return tile("Answers that differ", percent(result.disagreement), "These questions have no correct answers.")
    low, high = result.difference.low, result.difference.high
    return join(
        tile(f"Accuracy {names.before}", percent(result.accuracy_before.value), interval(result.accuracy_before)),
        tile(f"Accuracy {names.after}", percent(result.accuracy_after.value), interval(result.accuracy_after)),
        tile(
            "Difference, in points",
            points(result.difference.value),
            term("interval", "Interval"),
            f" {points(low)} to {points(high)}",
            ": may be noise" * (low <= 0 <= high),
        ),
    )


def outcome_tiles(key: str, prepared: Prepared, names: Names) -> Markup:
    counts, chosen = prepared.comparison.counts, _filters(key)["outcomes"]
    tiles = (
        button(
            [
                tag(".label", outcome.capitalize()),
                tag(".value", f"{counts[outcome]:,}"),
                hint(meaning.format(**vars(names))),
            ],
            call(filter_by, key, "outcomes", outcome),
            f"tile.{outcome.replace(' ', '-')}",
            aria_pressed=str(outcome in chosen).lower(),
        )
        for outcome, meaning in _MEANINGS.items()
        if outcome in counts
    )
    return tag(".tiles", tiles)


def question_list(key: str, prepared: Prepared, names: Names | None, page: str, *above: Content) -> None:
    """Without `names` there is one run, and no comparison. A click opens the question on `page`."""
    filters, state = _filters(key), listing(key)
    outcomes = tuple(sorted(filters["outcomes"])) if names else ()
    table = _filtered(prepared, state.search, outcomes, tuple(sorted(filters["flags"])))
    indices = order(key, table)
    rows = np.asarray(table["row"] if indices is None else table["row"].take(indices))
    offer_route(prepared, rows if indices is not None or len(rows) < len(prepared.rows) else None)
    flags = (
        chip(
            [_flag_name(flag), " ", tag("span.badge", f"{count:,}")],
            call(filter_by, key, "flags", flag),
            flag in filters["flags"],
            data_tip=FLAGS[flag],
        )
        for flag, count in _flag_counts(prepared).items()
    )
    board(
        f"board-{key}",
        above,
        heading(
            f"{table.num_rows:,} of {len(prepared.rows):,} questions",
            "Click a count above to filter by it, and a question to see its reasoning." if names else None,
        ),
        tag(".row.filters", search_box(key, "Search the questions"), tag("span.label", "Retrieval problems"), flags),
        paged(key, table, _columns(names, page), 15),
    )
    st.download_button(
        "Download this list as CSV",
        lambda: table_to_csv(table if indices is None else table.take(indices)),
        "questions.csv",
        "text/csv",
        on_click="ignore",
    )


def _filters(key: str) -> dict[str, set[str]]:
    return st.session_state.setdefault(f"filters-{key}", {"outcomes": set(), "flags": set()})


@lru_cache(4)
def _filtered(prepared: Prepared, search: str, outcomes: tuple[str, ...], flags: tuple[str, ...]) -> pa.Table:
    return filter_questions(prepared.comparison.table, search, outcomes, flags)


@lru_cache(4)
def _flag_counts(prepared: Prepared) -> dict[str, int]:
    return {flag: int(prepared.summaries[-1].column(flag).sum()) for flag in FLAGS}


def _flag_name(flag: str) -> str:
    return flag.replace("_", " ").capitalize()


def _columns(names: Names | None, page: str) -> list[Column]:
    def choice(row: Row, column: str) -> Content:
        if row[column] is None:
            return "–"
        right = column != "answer" and row[column] == row["answer"]
        return [row["choices"][row[column]][:80], tag("span.gold", " ✓") * right]

    def question(row: Row) -> Content:
        text = row["question"] if len(row["question"]) <= 160 else f"…{row['question'][-160:]}"
        problems = (tag("span.badge", _flag_name(flag), title=FLAGS[flag]) for flag in FLAGS if row[flag])
        return [button(text, call(open_from_list, row["id"], page), "link"), problems]

    runs = (
        {"prediction": "Predicted"} if names is None else {"prediction_before": names.before, "prediction": names.after}
    )
    return [
        Column("Question", question, "question", "wide"),
        Column("Correct", lambda row: choice(row, "answer")),
        *(Column(title[0].upper() + title[1:], lambda row, run=run: choice(row, run)) for run, title in runs.items()),  # type: ignore[misc]
        *([Column("Outcome", lambda row: outcome_badge(row["outcome"], names), "outcome")] if names else []),
        Column("Margin", lambda row: percent(row["margin"]), "margin", "number", TERMS["margin"]),
        Column(
            "Edges kept",
            lambda row: percent(row["edge_save_ratio"]),
            "edge_save_ratio",
            "number",
            TERMS["edge-save ratio"],
        ),
    ]
