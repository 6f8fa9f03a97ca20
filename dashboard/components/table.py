"""Tables. A long one is sorted and cut into pages here, so that the browser gets only the rows on screen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import streamlit as st
from markupsafe import Markup

from components.board import action, button, call
from components.markup import Content, hint, join, tag

Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[Row], Content]
    sort: str | None = None
    """The column of the data that it is sorted by."""
    kind: str = ""
    tip: str | None = None


@dataclass
class Listing:
    """One tab's place in one table."""

    search: str = ""
    sort: str | None = None
    descending: bool = True
    page: int = 0


def listing(key: str) -> Listing:
    return st.session_state.setdefault(f"listing-{key}", Listing())


@action
def sort_by(key: str, column: str) -> None:
    state = listing(key)
    state.sort, state.descending, state.page = column, state.sort != column or not state.descending, 0


@action
def turn_to(key: str, page: int) -> None:
    listing(key).page = page


@action
def search_for(key: str, text: str) -> None:
    listing(key).search, listing(key).page = text, 0


def search_box(key: str, label: str) -> Markup:
    change = call(search_for, key)
    return tag(
        "input", type="search", value=listing(key).search, placeholder=label, aria_label=label, data_change=change
    )


def order(key: str, data: pa.Table) -> pa.Array | None:
    state = listing(key)
    if state.sort not in data.column_names:
        return None
    return pc.sort_indices(data, [(state.sort, "descending" if state.descending else "ascending")])


def paged(
    key: str,
    data: pa.Table,
    columns: Sequence[Column],
    size: int = 10,
    attributes: Callable[[Row], dict[str, object]] = lambda row: {},
) -> Markup:
    if not data.num_rows:
        return hint("Nothing matches.")
    state, last, indices = listing(key), (data.num_rows - 1) // size, order(key, data)
    page = state.page = min(state.page, last)
    rows = data.slice(page * size, size) if indices is None else data.take(indices.slice(page * size, size))
    body = (
        tag("tr", (tag(f"td.{column.kind}", column.cell(row)) for column in columns), **attributes(row))
        for row in rows.to_pylist()
    )
    pager = tag(
        ".row.pager",
        tag("span.hint", f"{page * size + 1:,} to {page * size + rows.num_rows:,} of {data.num_rows:,}"),
        button("‹", call(turn_to, key, page - 1), disabled=page == 0, aria_label="Previous page"),
        button("›", call(turn_to, key, page + 1), disabled=page == last, aria_label="Next page"),
    )
    head = tag("thead", tag("tr", (_header(key, column) for column in columns)))
    return join(tag(f"table.{key}", head, tag("tbody", body)), pager if last else None)


def plain(header: Sequence[Content], rows: Iterable[Sequence[Content]], kind: str = "") -> Markup:
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag(f"table.{kind}", tag("thead", tag("tr", (tag("th", cell) for cell in header))), tag("tbody", body))


def _header(key: str, column: Column) -> Markup:
    state = listing(key)
    title = tag("span.term", column.title, data_tip=column.tip) if column.tip else column.title
    if column.sort is None:
        return tag(f"th.{column.kind}", title)
    arrow = " ↕" if state.sort != column.sort else " ↓" if state.descending else " ↑"
    return tag(f"th.{column.kind}", button([title, tag("span.arrow", arrow)], call(sort_by, key, column.sort), "bare"))
