"""Any two checkpoints, on one question and over a set, and the correct choice's subgraph beside the predicted one's."""

from markupsafe import Markup

from components import evidence, panels, whatif
from components.address import choose, current, settle, tell
from components.answer import answer_card
from components.bench import Bench, the_bench
from components.board import board, call, menu
from components.case import Contender, Side, explain_sides, measure_afterwards, pick_question
from components.catalog import label
from components.markup import Content, heading, notice, percent, tag
from components.outcomes import Names, accuracy_tiles, outcome_tiles, question_list
from components.stepper import stepper, upcoming
from components.tabs import open_tab, tabs
from components.workbench import workbench
from kgreason.runs.results import conditions
from kgreason.runs.store import Checkpoint

TABS = ("Two models, one question", "Two models, whole set", "Correct and predicted choice")


def rival_of(bench: Bench) -> Checkpoint:
    """By default the same backbone without selection, else another model of the same recipe."""
    runnable, name = bench.catalog.runnable, current().rival
    if name and name not in runnable:
        tell(f"This machine has no weights for the checkpoint “{name}”. Comparing with another.")
        settle(rival="")
    recipe = bench.checkpoint.name.partition("/")[0]
    others = sorted(runnable, key=lambda other: (other == bench.checkpoint.name, not other.startswith(f"{recipe}/")))
    return runnable.get(name) or bench.catalog.without_selection(bench.checkpoint) or runnable[others[0]]


def two_choices(side: Side, top: Content) -> None:
    now = side.now
    ranked = sorted(range(len(now.choices)), key=lambda index: -side.unedited.probabilities[index])
    if now.answer in (None, ranked[0]):
        pair = {ranked[0]: "Predicted" if now.answer is None else "Correct and predicted", ranked[1]: "Runner-up"}
    else:
        pair = {now.answer: "Correct", ranked[0]: "Predicted"}
    figures = {str(index): panels.figure_of([side], [index]) for index in pair}
    drawn = (
        panels.panel(
            str(index),
            figures[str(index)],
            0,
            f"{role}: {now.choices[index].text}",
            f"{figures[str(index)].caption}; {now.choices[index].kept:,} are kept.",
            percent(now.probabilities[index]),
        )
        for index, role in pair.items()
    )
    board(
        "choices",
        tag(".row.top", top),
        answer_card([side]),
        whatif.toolbar(side),
        tag("", whatif.fact_form(side), whatif.smallest_change(side)),
        panels.edge_legend(*figures.values()),
        tag(".columns", drawn),
        panels.node_legend(*figures.values()),
        tag("", whatif.edit_list()),
        tag(".columns", (evidence.chains(side, [index]) for index in pair)),
        figures={name: panels.figure_data(figure) for name, figure in figures.items()},
    )
    measure_afterwards([side])


def about(checkpoint: Checkpoint) -> Markup:
    settings = checkpoint.record.settings
    text = f"{'With' if settings.selects else 'No'} selection, encoder {settings.encoder.name.rpartition('/')[2]}"
    return tag("span", text, title=conditions(checkpoint.record))


def show(bench: Bench) -> None:
    tab, rival, picked = open_tab("compare", TABS), rival_of(bench), bench.checkpoint
    models = {name: label(found) for name, found in bench.catalog.runnable.items()}
    picker = tag(
        ".field.end", tag("span.label", "Compare with"), menu("Compare with", models, rival.name, call(choose, "rival"))
    )
    board("modes", tabs("compare", TABS, picker * (tab != TABS[2])))
    is_typed = bool(current().typed) and tab != TABS[1]
    prepared = None if is_typed else bench.prepared(None if tab == TABS[2] else rival)
    if prepared is None and not is_typed:
        return
    names = Names(f"with {rival.name}", f"with {picked.name}")
    if prepared and tab == TABS[1]:
        top = heading(f"From {rival.name} to {picked.name}", f"{prepared.scope}.")
        tiles = tag(".tiles", accuracy_tiles(prepared, names)), outcome_tiles("compared", prepared, names)
        question_list("compared", prepared, names, "Compare", top, tiles)
        return
    question, _ = pick_question(prepared)
    shown = [picked] if tab == TABS[2] else [rival, picked]
    if not (sides := explain_sides(bench, [Contender(one.name, bench.model(one)) for one in shown], question)):
        return
    if tab != TABS[2]:
        workbench(sides, stepper(prepared), [about(one) for one in shown], upcoming=upcoming(prepared))
    elif sides[0].now.max_hops:
        two_choices(sides[0], stepper(prepared))
    else:
        board("choices", notice(sides[0].now.graph_warning))


show(the_bench())
