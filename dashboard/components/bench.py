"""The models, questions and graph that the view names, made ready for a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import streamlit as st
from markupsafe import Markup

from components import jobs
from components.address import DEFAULT, change, current, settle, tell
from components.catalog import Catalog, load_model, read_catalog
from components.costs import Cost, missing_encoders, running_seconds
from components.markup import hint, join, notice, tag, write
from components.sources import GraphSource, QuestionSource, graph_sources, question_sources
from kgreason.data.downloads import RemoteFile
from kgreason.data.question import Question, QuestionSet
from kgreason.errors import InputError
from kgreason.explain.comparison import Comparison, compare
from kgreason.explain.edits import Edits
from kgreason.explain.model import Model
from kgreason.graph.conceptnet import RELATIONS
from kgreason.graph.relations import find_relation
from kgreason.graph.sources import files_needed, open_graph
from kgreason.runs.store import Checkpoint
from kgreason.runs.summary import Summary
from kgreason.text.entries import dictionary_downloads

_DROP = "(leave these edges out)"


@dataclass(frozen=True, eq=False)
class Prepared:
    """A question set with the results of one model, or of two, the one to compare with first."""

    questions: QuestionSet
    summaries: tuple[Summary, ...]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {question.id: row for row, question in enumerate(self.questions.questions)}

    @property
    def scope(self) -> str:
        """Every result names its questions and its graph."""
        summary = self.summaries[-1]
        return f"{summary.totals.questions:,} questions of {summary.totals.questions_name}, with {summary.origin.graph}"

    @cached_property
    def comparison(self) -> Comparison:
        return compare(*self.summaries)


@dataclass(frozen=True)
class Bench:
    catalog: Catalog
    question_sources: dict[str, QuestionSource]
    graph_sources: dict[str, GraphSource]

    @property
    def checkpoint(self) -> Checkpoint:
        return self.catalog.checkpoints[current().model]

    @property
    def source(self) -> QuestionSource:
        return self.question_sources[current().questions]

    @property
    def graph(self) -> GraphSource:
        return self.graph_sources[current().graph]

    @property
    def backbone(self) -> Checkpoint | None:
        """What "without selection" means, unless it means this checkpoint with every gate open."""
        return self.catalog.without_selection(self.checkpoint) if current().against == "backbone" else None

    def model(self, checkpoint: Checkpoint | None = None) -> Model:
        return load_model(checkpoint or self.checkpoint, self.graph.source, current().relations)

    def key(self, work: str, *checkpoints: Checkpoint) -> tuple:
        """Of some work on the picked questions and graph."""
        identities = ((checkpoint.name, checkpoint.fingerprint) for checkpoint in checkpoints)
        return work, self.source.key, self.source.version, current().graph, current().relations, *identities

    def prepared(self, other: Checkpoint | None = None) -> Prepared | None:
        """None while the page shows what is still needed."""
        source, models = self.source, [self.model(checkpoint) for checkpoint in (other, self.checkpoint) if checkpoint]
        if not all(map(self.fits, models)):
            return None

        def stored() -> Prepared | None:
            if source.missing_files() or downloads_needed(self.graph, [model.checkpoint for model in models]):
                return None
            questions = source.load()
            summaries = tuple(filter(None, (model.stored_summary(questions) for model in models)))
            return Prepared(questions, summaries) if len(summaries) == len(models) else None

        def work() -> Prepared:
            questions = source.load()
            return Prepared(questions, tuple(model.summary(questions) for model in models))

        def announce() -> Markup | None:
            cost = self.cost(source, self.graph, [model.checkpoint for model in models])
            return None if cost.is_slight else _announcement(cost)

        key = self.key("summary", *(model.checkpoint for model in models))
        title = f"Preparing {source.title} with {self.graph.title}"
        if prepared := jobs.result(key, title, work, stored, announce, "Prepare"):
            st.session_state.origin = prepared.summaries[-1].origin
        return prepared

    def cost(self, source: QuestionSource, graph: GraphSource, checkpoints: Sequence[Checkpoint]) -> Cost:
        files, settings = source.missing_files(), [checkpoint.record.settings for checkpoint in checkpoints]
        encoders = missing_encoders(settings)
        knowledge = downloads_needed(graph, checkpoints)
        if encoders and not (files or knowledge) and graph.source == "starter":
            # The starter ships vectors, so only the models know whether they need an encoder.
            predictors = [self.model(checkpoint).predictor for checkpoint in checkpoints]
            encoders = sorted({name for one in predictors for name in one.downloads(source.load().questions)})
        seconds = running_seconds(settings, None if files else len(source.load().questions))
        return Cost([*files, *knowledge], encoders, seconds)

    def can_explain(self, models: Sequence[Model], question: Question, edits: Edits) -> bool:
        """Whether text that the models have not seen can be explained now. If not, the page says what is needed."""
        if not all(map(self.fits, models)):
            return False
        files = downloads_needed(self.graph, [model.checkpoint for model in models])
        encoders = missing_encoders(model.checkpoint.record.settings for model in models)
        if encoders and not files:
            encoders = sorted({name for model in models for name in model.downloads(question, edits)})
        if not (files or encoders):
            return True
        done = jobs.result(
            ("download", self.graph.source, *encoders),
            "New text needs a download first",
            lambda: [model.explain(question, edits=model.explain(question).applicable(edits)) for model in models],
            announce=lambda: _announcement(Cost(files, encoders, 1)),
            start="Download",
        )
        return bool(done)

    def fits(self, model: Model) -> bool:
        """Whether the checkpoint knows the graph's relations. If not, the page asks what to do with the others."""
        source, mapping = self.graph.source, dict(current().relations)
        if source == model.checkpoint.record.graph.source or files_needed(source):
            return True
        unseen = [name for name in _relations(source) if find_relation(name, model.relations) is None]
        if mapping.keys() >= set(unseen):
            return True
        with st.form(f"relations-{model.checkpoint.name}"):
            message = f"{self.graph.title} has relations that {model.checkpoint.name} never saw."
            write(notice(message, " Say which known relation each one means, or leave it out.", kind="warning"))
            keys = {name: f"relation-{model.checkpoint.name}-{name}" for name in unseen}
            for name, key in keys.items():
                left, right = st.columns([1, 2], vertical_alignment="center", width=640)
                left.text(name)
                right.selectbox("Treat as", [_DROP, *model.relations], key=key, label_visibility="collapsed")
            st.form_submit_button("Use this graph", type="primary", on_click=_map_relations, args=(keys,))
        return False


def open_bench() -> Bench:
    """Checks the view against what exists now, and says what it had to change."""
    catalog, view = read_catalog(), current()
    bench = st.session_state.bench = Bench(catalog, question_sources(catalog), graph_sources(catalog))
    if not catalog.runnable:
        raise InputError("There is no trained checkpoint. Make one with `kgreason train`, then reload this page.")
    if view.model not in catalog.runnable:
        other = DEFAULT.model if DEFAULT.model in catalog.runnable else next(iter(catalog.runnable))
        why = catalog.damaged.get(view.model) or f"This machine has no weights for the checkpoint “{view.model}”."
        tell(f"{why} Showing {other} instead.")
        settle(model=other, version="", layer=None, head=None)
    if view.questions not in bench.question_sources:
        tell(f"The questions “{view.questions}” are not on this machine. Showing the starter's instead.")
        settle(questions=DEFAULT.questions, id="", choices=(), edits=DEFAULT.edits)
    if view.graph not in bench.graph_sources:
        tell(f"The graph “{view.graph}” is not on this machine. Using the starter graph instead.")
        settle(graph=DEFAULT.graph, relations=())
    version = bench.checkpoint.fingerprint[:6]
    if current().version not in ("", version):
        tell(f"{view.model} has been trained again since this view was made. These results are the new ones.", "info")
    settle(version=version)
    return bench


def the_bench() -> Bench:
    return st.session_state.bench


def downloads_needed(graph: GraphSource, checkpoints: Sequence[Checkpoint]) -> list[RemoteFile]:
    dictionaries = (file for one in checkpoints for file in dictionary_downloads(one.record.settings.dictionary))
    return [*files_needed(graph.source), *dict.fromkeys(dictionaries)]


def _announcement(cost: Cost) -> Markup:
    return join(
        tag("p", tag("b", cost.headline()), " on two cores. It is done once, in the background."),
        tag("ul", (tag("li", item) for item in cost.items())),
        hint("Files found under KGREASON_DATA are used instead of downloads.") if cost.files else None,
    )


def _map_relations(keys: dict[str, str]) -> None:
    chosen = {name: None if st.session_state[key] == _DROP else st.session_state[key] for name, key in keys.items()}
    change(relations=tuple((dict(current().relations) | chosen).items()))


@lru_cache(8)
def _relations(source: str) -> Sequence[str]:
    if source == "conceptnet":
        return RELATIONS  # Opening it can take minutes, which is a job's work.
    graph = open_graph(source)
    return [name for name, count in zip(graph.relations, graph.relation_counts, strict=True) if count]
