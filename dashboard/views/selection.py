"""What the selector keeps, whether that beats chance, and whether the edge rankings are faithful."""

from collections.abc import Callable
from typing import TypeVar

import streamlit as st
from markupsafe import Markup

from components import jobs
from components.bench import Bench, Prepared, the_bench
from components.board import board
from components.charts import histogram, lines, ratios
from components.markup import (
    bar,
    counted,
    gain,
    heading,
    hint,
    interval,
    notice,
    percent,
    tag,
    tile,
    write,
)
from components.table import plain
from components.tabs import open_tab, tabs
from components.terms import explained, glossed, term
from kgreason.explain.measures import DEFINITIONS, METHODS, Agreement
from kgreason.explain.model import FAITHFULNESS_QUESTIONS
from kgreason.runs.recipe import recipe_names
from kgreason.runs.results import stored_results
from kgreason.runs.summary import CONTROLS, Totals

T = TypeVar("T")
CURVES = {"learned": "Learned", "prior": "Prior only", "random": "Random", "inverted": "Inverted (worst first)"}


def on_request(
    bench: Bench, title: str, effort: str, work: Callable[[], T], stored: Callable[[], T | None]
) -> T | None:
    key = bench.key(title, bench.checkpoint)
    return jobs.result(key, title, work, stored, lambda: hint(effort, " It runs in the background."), "Measure")


def controls(totals: Totals) -> Markup:
    if totals.accuracy is None:
        return hint("These questions have no answers, so there is no accuracy to compare.")
    rows = [
        [tag("b", "The model's own choice"), tag("b", percent(totals.accuracy.value)), interval(totals.accuracy), ""]
    ]
    rows += [
        [glossed(CONTROLS[name].rstrip(".")), percent(accuracy.value), interval(accuracy), gain(totals.gains[name])]
        for name, accuracy in totals.controls.items()
    ]
    return plain(
        ["Edges that the model may read", "Accuracy", term("interval", "Interval"), "Own choice minus this"], rows
    )


def better_than_chance(bench: Bench, prepared: Prepared) -> None:
    totals, model = prepared.summaries[-1].totals, bench.model()
    write(
        heading(
            "The same model with other edges", "If no edges, or another question's, do as well, it ignores the graph."
        ),
        controls(totals),
    )
    if totals.accuracy is None:
        return
    write(
        heading(
            "Accuracy against the share of edges kept",
            "A selector that knows more than its ",
            term("prior"),
            " has the highest curve. Bands are 95% intervals. ",
            f"The model itself keeps {percent(totals.edges.ratio)}.",
        )
    )
    curve = on_request(
        bench,
        "Accuracy at every share",
        "This runs the model over the set a few dozen times.",
        lambda: model.curve(prepared.questions),
        lambda: model.stored_curve(prepared.questions),
    )
    if curve:
        series = {
            title: (curve.shares, curve.accuracy[name]) for name, title in CURVES.items() if name in curve.accuracy
        }
        lines("curve", series, "Share of edges kept", "Accuracy", ".0%")


def what_is_kept(bench: Bench, prepared: Prepared) -> None:
    totals = prepared.summaries[-1].totals
    by_relation = dict(sorted(totals.by_relation.items(), key=lambda item: -item[1].retrieved))
    claim = "The IBKS paper (section 5.2) expects less to be kept for the wrong choices."
    overlaps = [
        [glossed(CONTROLS[name].rstrip(".")), percent(overlap.observed), percent(overlap.chance)]
        for name, overlap in totals.overlaps.items()
    ]
    whole = f" is {percent(totals.edges.ratio)}: {counted(totals.edges)} edges."
    write(
        tag(
            ".columns.wide",
            tag(
                "",
                heading("By relation", "The overall ", term("edge-save ratio"), whole),
                ratios("Relation", by_relation),
                [
                    heading(
                        "Overlap with simple rules",
                        "The share of kept edges that a rule keeps too. Where a rule has ties, it picks at random.",
                    )
                ]
                * bool(overlaps),
                plain(["Rule", "Also kept by it", "By chance"], overlaps) * bool(overlaps),
            ),
            tag(
                "",
                heading(
                    [term("keep probability", "Keep probabilities")], "One narrow peak means it treats all edges alike."
                ),
                histogram(totals.histogram, "edges") if totals.histogram else hint("This model has no selector."),
                heading("Correct and wrong choices", claim),
                ratios(
                    "Subgraph of",
                    {
                        f"{name.replace('gold', 'correct').capitalize()} choices": count
                        for name, count in totals.by_choice.items()
                    },
                ),
                heading(["By ", term("hop")], "By what an edge joins. The text does not mention a bridge concept."),
                ratios("Place", totals.by_hop),
            ),
        )
    )


def across_models(bench: Bench, prepared: Prepared) -> None:
    rows = [
        [
            name,
            record.settings.encoder.name.rpartition("/")[2],
            f"{dev.name}, {record.graph.name}",
            tag(".share", bar(dev.edge_save_ratio), tag("span.figure", percent(dev.edge_save_ratio))),
            percent(dev.accuracy),
        ]
        for name, record in stored_results().records.items()
        for dev in [record.metrics["dev"]]
        if record.settings.selects and "+" not in name
    ]
    lead = "As in the IBKS paper's Figure 4. Each row is what that checkpoint stored, on its own questions and graph."
    header = [
        "Checkpoint",
        term("encoder", "Encoder"),
        "Scored on",
        term("edge-save ratio", "Edge-save ratio"),
        "Accuracy",
    ]
    write(heading("Edge-save ratio by model and encoder", lead), plain(header, rows))


def faithfulness(bench: Bench, prepared: Prepared) -> None:
    model = bench.model()
    lead = "Each method ranks the kept edges. The model then runs without the top ones, and with only those."
    write(heading("Do the edges ranked first really matter?", lead))
    found = on_request(
        bench,
        "Faithfulness",
        f"This ranks the edges of {FAITHFULNESS_QUESTIONS} questions in six ways, which takes a few minutes.",
        lambda: model.faithfulness(prepared.questions),
        lambda: model.stored_faithfulness(prepared.questions),
    )
    if not found:
        return
    curves = [
        ("Fidelity+", "fidelity_plus", found.fidelity_plus),
        ("Fidelity−", "fidelity_minus", found.fidelity_minus),
    ]
    for column, (title, name, values) in zip(st.columns(2, gap="medium"), curves, strict=True):
        with column:
            write(tag("h4", title), hint(DEFINITIONS[name]))
            series = {METHODS[method]: (found.sparsities, values[method]) for method in METHODS if method in values}
            lines(name, series, "Sparsity", "Change in probability", ".0%")
    rows = (
        [METHODS[method], gain(fall), f"{1000 * found.seconds[method]:,.1f} ms"]
        for method, fall in found.top_five.items()
    )
    write(
        hint(f"Sparsity: {DEFINITIONS['sparsity']} Bands are 95% intervals over {found.questions} questions."),
        heading("The first five edges", DEFINITIONS["top_five"]),
        plain(["Ranking", "Fall in probability", "Time to rank, per question"], rows, "narrow"),
    )


def seed_agreement(bench: Bench, prepared: Prepared) -> None:
    write(
        heading(
            ["Do other ", term("seed", "seeds"), " keep the same edges?"], "If not, one run's grey edges say little."
        )
    )
    names = [record.name for record in stored_results().seeds(bench.checkpoint.record)]
    seeds = [bench.catalog.runnable[name] for name in names if name in bench.catalog.runnable]
    if len(seeds) < 2:
        recipe, model = bench.checkpoint.name.partition("/")[0], bench.checkpoint.record.settings.model
        option = "--set 'seeds=[0,1]'"
        command = tag("code", f"kgreason train {recipe} --model {model} {option}")
        how = ["Run ", command] if recipe in recipe_names() else ["Add ", tag("code", option), " when training"]
        write(notice("This needs the weights of a second seed, and this machine has one. ", how))
        return

    models = [bench.model(seed) for seed in seeds]

    def work() -> Agreement:
        from kgreason.explain.agreement import kept_agreement

        return kept_agreement(models, prepared.questions)

    if found := jobs.result(bench.key("agreement", *seeds), "Comparing the seeds", work):
        meaning = "The edges that both seeds keep, over those that either keeps (Jaccard), averaged over pairs."
        write(
            tag(
                ".tiles",
                tile(explained("Agreement", meaning), percent(found.observed), ", ".join(found.checkpoints)),
                tile("By chance", percent(found.chance), "If each kept as many edges at random"),
            )
        )


def rationales(bench: Bench, prepared: Prepared) -> None:
    lead = "ECQA (Aggarwal et al. 2021) has people's reasons for CommonsenseQA's answers. Direct links are left out."
    write(heading("Does it keep what people mention?", lead))
    model = bench.model()
    effort = "This needs ECQA's rationales, and runs the selector over the set once."
    if found := on_request(
        bench, "Match with rationales", effort, lambda: model.rationale_match(prepared.questions), lambda: None
    ):
        lifts = {"The selector": found.lift, "Its prior": found.prior_lift, "Random selection": found.random_lift}
        write(
            ratios("Edges", {"Touching a concept of the rationale": found.touching, "The rest": found.rest}),
            tag(".tiles", (tile(name, f"{lift:.2f}×", "as often as the rest") for name, lift in lifts.items() if lift)),
        )


def stability(bench: Bench, prepared: Prepared) -> None:
    if not bench.checkpoint.record.settings.selects:
        write(notice("This model has no selector. Pick one that ends in -ibks."))
        return
    seed_agreement(bench, prepared)
    if bench.source.key.startswith("csqa:"):
        rationales(bench, prepared)


TABS = {
    "Better than chance?": better_than_chance,
    "What is kept": what_is_kept,
    "Across models": across_models,
    "Faithfulness": faithfulness,
    "Agreement": stability,
}


def show(bench: Bench) -> None:
    if not (prepared := bench.prepared()):
        return
    verdict = prepared.summaries[-1].totals.verdict
    board(
        "selection",
        heading(["Does ", term("selection"), " work?"], f"{bench.checkpoint.name} on {prepared.scope}."),
        notice(glossed(verdict.message), kind="warning" if verdict.warning else "info"),
        tabs("selection", list(TABS)),
    )
    tab = TABS[open_tab("selection", list(TABS))]
    if verdict.kind != "no_edges" or tab is across_models:
        tab(bench, prepared)


show(the_bench())
