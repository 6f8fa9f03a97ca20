"""A typed question, and files of questions and graphs."""

from collections.abc import Callable

import streamlit as st

from components.address import change, current
from components.bench import Bench, downloads_needed, the_bench
from components.board import board, button, call
from components.catalog import warm_up
from components.costs import Cost, missing_encoders
from components.markup import heading, hint, notice, write
from components.shell import delete_upload, pick_graph
from components.sources import save_upload, uploads
from components.table import plain
from kgreason.data.formats import SUFFIXES
from kgreason.data.questions import Layout, make_question
from kgreason.errors import InputError
from kgreason.limits import MAX_CHOICES, MIN_CHOICES

EXAMPLE = ("Where would you keep milk so that it stays cold?", "refrigerator", "oven", "bookshelf")
RECOGNISE = "Recognise"
COLUMNS = {"question": "Question", "answer": "Answer", "context": "Context", "id": "Id"}


def attempt(work: Callable[[], None]) -> None:
    """On failure the form keeps what was entered."""
    try:
        with st.spinner("Reading"):
            work()
    except (InputError, OSError) as error:
        write(notice(str(error), kind="error"))
    else:
        st.session_state.page = "Question"
        st.rerun()


def typed_question(bench: Bench) -> None:
    write(heading("Ask a question", f"{bench.checkpoint.name} answers it with {bench.graph.title}."))
    if encoders := missing_encoders([bench.checkpoint.record.settings]):
        needs = "; ".join(Cost((), encoders, 0).items())
        write(notice(f"New text needs a download, which you will be asked to confirm. {needs}."))
    elif not downloads_needed(bench.graph, [bench.checkpoint]):
        warm_up([bench.model(one) for one in (bench.checkpoint, bench.backbone) if one])
    earlier, *choices = current().typed or EXAMPLE
    with st.form("typed"):
        text = st.text_area("Question", earlier)
        lines = st.text_area(
            f"Choices, one on each line ({MIN_CHOICES} to {MAX_CHOICES})",
            "\n".join(choices),
            height=160,
        )
        submitted = st.form_submit_button("Explain the answer", type="primary")

    def ask() -> None:
        question = make_question(text, [line for line in lines.splitlines() if line.strip()])
        change(typed=(question.text, *question.choices))

    if submitted:
        attempt(ask)


def layout_options() -> Callable[[], Layout]:
    with st.expander("Layout, if it is not recognised"):
        write(hint("Give a column by its name, or by its number from 1. Leave the rest empty."))
        places = st.columns(len(COLUMNS))
        named = {
            name: place.text_input(f"{title} column")
            for place, (name, title) in zip(places, COLUMNS.items(), strict=True)
        }
        choices = st.text_input("Choice columns, separated by commas")
        left, right = st.columns(2)
        base = left.selectbox("Number of the first choice (--index-base)", [RECOGNISE, "0", "1"])
        header = right.selectbox("Does a row name the columns?", [RECOGNISE, "Yes", "No"])
    return lambda: Layout(
        **{name: column.strip() or None for name, column in named.items()},
        choices=tuple(filter(None, map(str.strip, choices.split(",")))),
        index_base=None if base == RECOGNISE else int(base),
        header=None if header == RECOGNISE else header == "Yes",
    )


def own_files() -> None:
    write(heading("Or use your own files", "Either one or both, as CSV, TSV, xlsx, JSON, JSONL or Parquet."))
    endings = [suffix.lstrip(".") for suffix in SUFFIXES]
    with st.form("files"):
        questions = st.file_uploader("Questions: a question, its choices and, if known, the answer", endings)
        layout = layout_options()
        graph = st.file_uploader("Graph: a head, a relation and a tail on each row", endings)
        submitted = st.form_submit_button("Open the files", type="primary")

    def open_files() -> None:
        if not (questions or graph):
            raise InputError("Choose a file of questions, a graph, or both.")
        questions_key = questions and save_upload("questions", questions.name, questions.getvalue(), layout())
        graph_key = graph and save_upload("graph", graph.name, graph.getvalue(), Layout())
        if questions_key:
            change(questions=questions_key, id="", typed=())
        if graph_key:
            pick_graph(graph_key)

    if submitted:
        attempt(open_files)


def earlier_uploads() -> None:
    rows = [
        [path.name, kind.capitalize(), button("Remove", call(delete_upload, kind, key), "small")]
        for kind in ("questions", "graph")
        for key, (path, _) in uploads(kind).items()
    ]
    if rows:
        lead = "They stay on this machine, and are in the pickers above until you remove them."
        board("uploads", heading("Uploaded files", lead), plain(["File", "Kind", ""], rows, "narrow"))


typing, uploading = st.columns(2, gap="medium")
with typing:
    typed_question(the_bench())
with uploading:
    own_files()
earlier_uploads()
