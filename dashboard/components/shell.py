"""What surrounds every page: navigation, the pickers, messages and credits."""

import streamlit as st
from markupsafe import Markup

from components.address import DEFAULT, change, current, read_address, write_address
from components.bench import Bench, open_bench, the_bench
from components.board import HERE, action, board, button, call, load_graph_library, menu, stylesheet
from components.catalog import label
from components.costs import Cost, encoders_of, running_seconds
from components.markup import Content, hint, notice, tag, write
from components.sources import own_data, remove_upload
from components.terms import explained, term
from kgreason.errors import InputError
from kgreason.graph.sources import files_needed

PAGES = ("Question", "Overview", "Ask", "Compare", "Selection", "Runs", "Results")
_STORED_PAGES = ("Runs", "Results")
"""These show what checkpoints have stored, whatever is picked."""
_CSQA, _CSQA_MODEL = "csqa:dev", "csqa-small/qagnn-ibks"


def run() -> None:
    st.set_page_config("kgreason", (HERE / "icon.svg").read_text(), "wide")
    st.logo((HERE / "logo.svg").read_text(), size="medium")
    st.html(stylesheet())
    pages = {
        name: st.Page(HERE.parent / f"views/{name.lower()}.py", title=name, default=name == PAGES[0]) for name in PAGES
    }
    page = st.navigation(list(pages.values()), position="top")
    read_address()
    if (wanted := st.session_state.pop("page", page.title)) != page.title:
        st.switch_page(pages[wanted])
    st.session_state.update(afterwards=None, origin=None)
    try:
        bench = open_bench()
        if page.title not in _STORED_PAGES:
            board("pickers", _pickers(bench))
        messages = st.empty()
        with st.container(key=f"page-{page.title}"):
            page.run()
        if st.session_state.notices:
            messages.html(tag(".kg", (notice(text, kind=kind) for text, kind in st.session_state.notices)))
        write(_credits(bench))
    except (InputError, OSError) as error:
        write(notice(str(error), kind="error"))
    write_address()
    load_graph_library()
    try:
        if st.session_state.afterwards:
            st.session_state.afterwards()
    except (InputError, OSError) as error:
        write(notice(f"The effects could not be measured. {error}", kind="error"))


@action
def pick_model(name: str) -> None:
    bench = the_bench()
    knows_the_same = bench.catalog.checkpoints[name].record.graph.relations == bench.checkpoint.record.graph.relations
    change(model=name, relations=current().relations if knows_the_same else ())


@action
def pick_questions(key: str) -> None:
    graph = the_bench().question_sources[key].graph or current().graph
    change(questions=key, id="", typed=(), graph=graph, relations=current().relations * (graph == current().graph))


@action
def pick_graph(key: str) -> None:
    change(graph=key, relations=())


@action
def open_own_data(name: str, announced: bool = False) -> None:
    """A checkpoint on the questions and the graph that it was trained for."""
    questions, graph = own_data(the_bench().catalog.checkpoints[name])
    change(model=name, questions=questions, graph=graph, relations=(), id="", typed=())
    st.session_state.update(page=PAGES[0], announced=announced)


@action
def delete_upload(kind: str, key: str) -> None:
    if kind == "questions" and key == current().questions:
        pick_questions(DEFAULT.questions)
    if kind == "graph" and key == current().graph:
        pick_graph(DEFAULT.graph)
    remove_upload(kind, key)


def _pickers(bench: Bench) -> Markup:
    view, checkpoint = current(), bench.checkpoint
    models = {name: label(found) for name, found in bench.catalog.runnable.items()}
    sets = {key: source.title for key, source in bench.question_sources.items()}
    graphs = {key: source.title for key, source in bench.graph_sources.items()}
    own_questions, own_graph = own_data(checkpoint)
    foreign = own_graph != view.graph or own_questions.partition(":")[0] != view.questions.partition(":")[0]
    trained_on = f"{checkpoint.name} was trained on {checkpoint.record.train_name} with {checkpoint.record.graph.name}"
    return tag(
        ".pickers",
        tag(
            ".row",
            _field(term("checkpoint", "Model"), menu("Model", models, view.model, call(pick_model))),
            _field("Questions", menu("Questions", sets, view.questions, call(pick_questions))),
            _field(
                explained("Graph", "The knowledge graph that facts are retrieved from. Any model runs on any graph."),
                menu("Graph", graphs, view.graph, call(pick_graph)),
            ),
            _commonsense(bench),
        ),
        hint(f"{trained_on}, so this is data of another kind to it.") if foreign else None,
        hint(_mapping(view.relations), button("Change", call(pick_graph, view.graph), "link")) * bool(view.relations),
    )


def _field(name: Content, control: Markup) -> Markup:
    return tag(".field", tag("span.label", name), control)


def _mapping(relations: tuple[tuple[str, str | None], ...]) -> str:
    return "Relations: " + "; ".join(f"{old} as {new}" if new else f"{old} left out" for old, new in relations) + ". "


def _commonsense(bench: Bench) -> Markup | None:
    checkpoint = bench.catalog.runnable.get(_CSQA_MODEL)
    if checkpoint is None or current().questions == _CSQA:
        return None
    settings = [checkpoint.record.settings] * 2
    files = [*bench.question_sources[_CSQA].missing_files(), *files_needed("conceptnet")]
    # Asking whether the encoder is here already would cost the first screen a slow import.
    cost = Cost(files, encoders_of(settings), running_seconds(settings, None))
    return tag(
        ".row.end",
        tag("span.hint", f"{cost.headline('up to ')} the first time", title="\n".join(cost.items()) or None),
        button("Open CommonsenseQA", call(open_own_data, _CSQA_MODEL, True)),
    )


def _credits(bench: Bench) -> Markup:
    source, origin = bench.source, st.session_state.origin
    used = origin and [f"Questions: {source.title}", source.credit, f"Graph: {origin.graph}", origin.graph_credit]
    return tag(
        "footer.hint",
        tag("p", ". ".join(filter(None, used)), ".") if used else None,
        tag(
            "p",
            "The shipped models learned from ConceptNet (Speer, Chin and Havasi 2017, CC BY-SA 4.0) and use its "
            "relations. What you type or upload stays on this machine.",
        ),
    )
