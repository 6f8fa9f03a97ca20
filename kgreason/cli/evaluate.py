"""`kgreason evaluate`."""

from typing import TYPE_CHECKING

import click

from kgreason.cli.options import (
    LayoutOptions,
    ModelOptions,
    layout_options,
    model_options,
    questions_option,
    read_questions,
)
from kgreason.cli.output import show, show_json

if TYPE_CHECKING:
    from kgreason.explain.measures import Faithfulness, RationaleMatch
    from kgreason.runs.checkpoint import Metrics


@click.command()
@questions_option
@click.option("--controls", is_flag=True, help="Also with all edges, none, random ones, the prior's and another graph.")
@click.option("--faithfulness", is_flag=True, help="Also the fidelity of each way of ranking edges.")
@click.option(
    "--faithfulness-questions",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many questions fidelity is measured on; 50 by default.",
)
@click.option("--rationales", is_flag=True, help="Also whether kept edges touch the concepts of ECQA's rationales.")
@click.option("--agree-with", multiple=True, metavar="CHECKPOINT", help="Also how far it keeps the same edges.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@model_options
@layout_options
def evaluate(
    chosen: ModelOptions,
    source: str,
    layout: LayoutOptions,
    controls: bool,
    faithfulness: bool,
    faithfulness_questions: int | None,
    rationales: bool,
    agree_with: tuple[str, ...],
    as_json: bool,
) -> None:
    """Measure accuracy and the share of edges kept."""
    questions = read_questions(source, layout)
    model = chosen.load(questions.graph)
    others = [chosen._replace(checkpoint=name).load(questions.graph) for name in agree_with]
    from kgreason.explain.agreement import kept_agreement
    from kgreason.explain.measures import to_dict
    from kgreason.explain.model import FAITHFULNESS_QUESTIONS
    from kgreason.training import evaluation

    metrics = evaluation.evaluate(model.predictor, questions, controls)
    limit = faithfulness_questions or FAITHFULNESS_QUESTIONS
    fidelity = model.faithfulness(questions, limit) if faithfulness or faithfulness_questions else None
    match = model.rationale_match(questions) if rationales else None
    agreement = kept_agreement([model, *others], questions) if others else None
    graph = model.predictor.graph.name
    if as_json:
        result = {"checkpoint": chosen.checkpoint, "graph": graph, "question_set": metrics.name}
        result |= metrics.model_dump(exclude={"name", "fingerprint", "correct"}, exclude_defaults=True)
        extra = {"faithfulness": fidelity, "rationales": match, "agreement": agreement}
        show_json(result | {name: to_dict(value) for name, value in extra.items() if value}, indent=2)
        return
    show(_measures(f"{chosen.checkpoint} on {metrics.name} ({metrics.questions:,} questions) with {graph}", metrics))
    if fidelity:
        show(_fidelity(fidelity))
    if match:
        show(_rationales(match))
    if agreement:
        show(
            f"\nOf the edges that either of two checkpoints keeps, both keep {agreement.observed:.1%}. "
            f"By chance it would be {agreement.chance:.1%}."
        )


def _measures(title: str, metrics: "Metrics") -> str:
    from kgreason.runs.summary import CONTROLS
    from kgreason.runs.tables import Table, percent

    rows = [("accuracy", percent(metrics.accuracy), "")]
    rows += [(name, percent(value), CONTROLS[name]) for name, value in metrics.controls.items()]
    if metrics.edge_save_ratio is not None:
        rows.append(("edge_save_ratio", percent(metrics.edge_save_ratio), "Kept triples over retrieved triples."))
    if metrics.truncated:
        rows.append(("truncated", percent(metrics.truncated / metrics.questions), "Questions too long to read whole."))
    return Table(title, ("Measure", "%", "Meaning"), rows).markdown()


def _rationales(match: "RationaleMatch") -> str:
    from kgreason.runs.tables import Table

    lifts = {"The selector": match.lift, "Its prior": match.prior_lift, "Random selection": match.random_lift}
    rows = [(name, f"{lift:.2f}") for name, lift in lifts.items() if lift is not None]
    note = "How much more often an edge is kept if it touches a concept of the rationale. Direct links are left out."
    return "\n" + Table(f"ECQA's rationales, {match.questions} questions", ("Kept by", "Lift"), rows, [note]).markdown()


def _fidelity(measured: "Faithfulness") -> str:
    from kgreason.explain.measures import DEFINITIONS, METHODS
    from kgreason.runs.tables import Table

    columns = ("Ranking", *(f"{sparsity:.0%}" for sparsity in measured.sparsities))
    tables = [
        Table(
            f"{title} by sparsity, {measured.questions} questions",
            columns,
            [(METHODS[method], *(f"{point.value:.3f}" for point in points)) for method, points in curves.items()],
            [DEFINITIONS[key], f"Sparsity: {DEFINITIONS['sparsity']}"],
        )
        for title, key, curves in (
            ("Fidelity+", "fidelity_plus", measured.fidelity_plus),
            ("Fidelity-", "fidelity_minus", measured.fidelity_minus),
        )
    ]
    rows = [
        (METHODS[method], f"{drop.value:.3f}", f"{drop.low:.3f} to {drop.high:.3f}", f"{measured.seconds[method]:.3f}")
        for method, drop in measured.top_five.items()
    ]
    columns = ("Ranking", "Fall in probability", "95% interval", "Seconds")
    tables.append(Table("Removing the first five edges", columns, rows, [DEFINITIONS["top_five"]]))
    return "".join(f"\n{table.markdown()}\n" for table in tables)
