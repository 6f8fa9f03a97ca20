"""One question as one or two models see it, with this tab's edits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import streamlit as st

from components.address import change, current, settle, tell
from components.bench import Bench, Prepared
from components.catalog import is_warm, warm_up
from kgreason.data.question import Question
from kgreason.data.questions import make_question
from kgreason.errors import InputError
from kgreason.explain.comparison import Opening, opening_question
from kgreason.explain.edits import NO_EDITS, Edits, Triple
from kgreason.explain.explanation import Explanation
from kgreason.explain.model import Model

_REMEMBERED = 12
# Effects wait for this long a pause, so that they never hold up the next click.
_QUIET_SECONDS = 0.4


@dataclass(frozen=True)
class Contender:
    title: str
    model: Model
    all_open: bool = False


@dataclass(frozen=True)
class Side:
    """One panel's model, with its answer before and after the edits."""

    title: str
    model: Model
    unedited: Explanation
    now: Explanation


def pick_question(prepared: Prepared | None) -> tuple[Question, Opening | None]:
    """The question that the view names. If it names none, the one to open on, and why."""
    view = current()
    if prepared is None:
        return make_question(view.typed[0], view.typed[1:]), None
    if view.id and view.id not in prepared.rows:
        tell(f"{prepared.questions.name} has no question “{view.id}”. Showing another one instead.")
        view = settle(id="", choices=(), edits=NO_EDITS)
    if not view.id:
        *before, after = prepared.summaries
        st.session_state.opening = prepared, opening_question(before[0] if before else None, after)
        view = settle(id=st.session_state.opening[1].id)
    chosen_in, opening = st.session_state.get("opening", (None, None))
    question = prepared.questions.questions[prepared.rows[view.id]]
    return question, opening if chosen_in is prepared and opening.id == view.id else None


def explain_sides(bench: Bench, contenders: Sequence[Contender], question: Question) -> list[Side] | None:
    """The last contender is the picked model. None while the page shows what must be downloaded first."""
    view, models = current(), [contender.model for contender in contenders]
    is_new_text = view.typed or view.edits.add
    if is_new_text and not bench.can_explain(models, question, view.edits):
        if view.edits.add:
            st.button("Leave out the added facts", on_click=lambda: change(edits=replace(view.edits, add=())))
        else:
            st.button("Back to the set", on_click=lambda: change(typed=()))
        return None
    if all(map(is_warm, models)):
        return _sides(contenders, question)
    with st.spinner("Loading the model"):
        return _sides(contenders, question)


def measure_afterwards(sides: Sequence[Side], upcoming: Question | None = None) -> None:
    """Once the page is on screen, and if the person pauses, measure the effects and get the next question ready."""
    edits = current().edits
    asked_for = [*edits.drop, *edits.restore, *edits.add, *st.session_state.measure]

    def measure() -> None:
        if any(side.now.toggles is None or not is_warm(side.model) for side in sides):
            time.sleep(_QUIET_SECONDS)
        lacking = [(side, triples) for side in sides if (triples := _unmeasured(side.now, asked_for)) is not None]
        for side, triples in reversed(lacking):
            # Reading the session state ends this run if the person has started another.
            memory = _memory()
            memory[side.model, side.now.asked, side.now.edits] = side.model.with_effects(side.now, triples)
            if upcoming:
                _explain(side.model, upcoming, NO_EDITS)
        warm_up([side.model for side in sides], sides[0].now.asked)
        if lacking:
            st.rerun()

    st.session_state.afterwards = measure


def _sides(contenders: Sequence[Contender], question: Question) -> list[Side]:
    plain = [_explain(contender.model, question, NO_EDITS) for contender in contenders]
    usable = [one.applicable(current().edits) if current().edits else NO_EDITS for one in plain]
    _check_view(plain, usable)
    sides = []
    for contender, unedited, edits in zip(contenders, plain, usable, strict=True):
        if contender.all_open:
            unedited = _explain(contender.model, question, Edits(all_open=True))
            edits = replace(edits, share=None, all_open=True)
        try:
            sides.append(Side(contender.title, contender.model, unedited, _explain(contender.model, question, edits)))
        except InputError as error:
            if not current().edits:
                raise
            tell(f"{error} The edit was not made.", "error")
            settle(edits=st.session_state.undo.pop() if st.session_state.undo else NO_EDITS)
            return _sides(contenders, question)
    st.session_state.origin = plain[-1].origin
    # The model spells an added fact's concepts as the graph does.
    spelled = next((side.now.edits.add for side in reversed(sides) if side.now.edits.add), ())
    if spelled and spelled != current().edits.add:
        settle(edits=replace(current().edits, add=spelled))
        return _sides(contenders, question)
    return sides


def _check_view(plain: Sequence[Explanation], usable: Sequence[Edits]) -> None:
    """Leave out what these models and this question do not have, and say so."""
    view, main = current(), plain[-1]
    if any(choice >= len(main.choices) for choice in view.choices):
        tell(f"This question has only {len(main.choices)} choices, so the usual ones are drawn.")
        settle(choices=())
    for name, count in (("layer", "attention_layers"), ("head", "attention_heads")):
        counts = [getattr(explanation, count) for explanation in plain if explanation.attention_layers]
        if getattr(view, name) is not None and getattr(view, name) >= min(counts, default=0):
            tell(f"There is no {name} {getattr(view, name) + 1} here, so the usual attention is drawn.")
            settle(**{name: None})
    applied = {line for edits in usable for line in edits.describe()}
    if lost := [line for line in view.edits.describe() if line not in applied]:
        tell(f"These edits do not apply to this model and question, and were left out: {'; '.join(lost)}.")
        settle(edits=max(usable, key=lambda edits: len(edits.describe())))


def _memory() -> dict[tuple[Model, Question, Edits], Explanation]:
    return st.session_state.setdefault("explanations", {})


def _explain(model: Model, question: Question, edits: Edits) -> Explanation:
    memory, key = _memory(), (model, question, edits)
    found = memory.pop(key, None) or model.explain(question, edits=edits, effects=False)
    memory[key] = found
    for old in list(memory)[:-_REMEMBERED]:
        del memory[old]
    return found


def _unmeasured(explanation: Explanation, asked_for: Sequence[Triple]) -> list[Triple] | None:
    """None if there is nothing to measure, not even the shortlist."""
    present = {edge.triple for choice in explanation.choices for edge in choice.edges} if asked_for else set()
    measured = {toggle.triple for toggle in explanation.toggles or ()}
    triples = [triple for triple in asked_for if triple in present and triple not in measured]
    return triples if triples or explanation.toggles is None else None
