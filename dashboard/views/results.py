"""Our measurements beside the papers' published figures."""

import streamlit as st

from components.board import board
from components.charts import lines
from components.markup import heading, hint, tag, write
from components.table import plain
from components.tabs import open_tab, tabs
from kgreason.runs.report import build_report
from kgreason.runs.tables import Table


def show_table(table: Table) -> None:
    rows = ([tag("span.hint", cell) if cell == "not run" else cell for cell in row] for row in table.rows)
    write(heading(table.title), tag(".scroll", plain(table.columns, rows, "report")), map(hint, table.notes))
    if table.points:
        names = dict.fromkeys(point.series for point in table.points)
        groups = {name: [point for point in table.points if point.series == name] for name in names}
        series = {name: ([p.x for p in points], [p.y / 100 for p in points]) for name, points in groups.items()}
        lines(table.title, series, table.columns[0], "Ours")
    if table.commands:
        with st.expander("Commands for the cells that are not run"):
            st.code("\n".join(table.commands), language=None)


sections = {section.title: section for section in build_report()}
board(
    "results",
    heading("Results beside the papers", "The same tables as ", tag("code", "kgreason report"), " prints."),
    tabs("results", list(sections)),
)
section = sections[open_tab("results", list(sections))]
st.markdown(section.note)
for each in section.tables:
    show_table(each)
