"""One question, without and with selection."""

from components.address import current
from components.against import meaning_of_without
from components.bench import Bench, the_bench
from components.case import Contender, explain_sides, pick_question
from components.markup import Content, hint, join, notice, tag
from components.outcomes import outcome_badge
from components.stepper import stepper, upcoming
from components.terms import glossed, term
from components.workbench import workbench


def contenders(bench: Bench) -> tuple[list[Contender], list[Content]]:
    """The models of the panels, and what is said under each title."""
    model, name = bench.model(), bench.checkpoint.name
    if not bench.checkpoint.record.settings.selects:
        return [Contender(name, model)], ["This model has no selection: it reads every retrieved edge."]
    left = Contender("Without selection", bench.model(bench.backbone), all_open=bench.backbone is None)
    about = [name, ", which first filters the ", term("edge", "edges"), " (grey and dashed)."]
    return [left, Contender("With selection", model)], [meaning_of_without(bench), about]


def show(bench: Bench) -> None:
    prepared = None if current().typed else bench.prepared(bench.backbone)
    if prepared is None and not current().typed:
        return
    question, opening = pick_question(prepared)
    models, abouts = contenders(bench)
    if not (sides := explain_sides(bench, models, question)):
        return
    # The stored outcome, and the reason for opening here, describe the answers before any edit.
    unedited = not current().edits
    compared = unedited and len(sides) > 1
    outcome = prepared and compared and prepared.comparison.table["outcome"][prepared.rows[question.id]].as_py()
    introduction = hint(
        "The model answers with facts retrieved from a knowledge graph. ",
        term("selection", "Selection"),
        " filters those facts first.",
    )
    lead = "Why this question? " if unedited else "Before your edits: "
    why = notice(tag("b", lead), glossed(opening.reason)) if opening else None
    top = join(stepper(prepared), outcome_badge(outcome) if outcome else None, introduction * (len(sides) > 1))
    workbench(sides, top, abouts, why, upcoming(prepared))


show(the_bench())
