"""What selection does to a whole question set."""

import numpy as np
from markupsafe import Markup

from components.address import go
from components.against import meaning_of_without
from components.bench import Bench, Prepared, the_bench
from components.board import button, call
from components.charts import histogram
from components.markup import counted, heading, hint, interval, notice, percent, tag, tile
from components.outcomes import SELECTION, accuracy_tiles, outcome_tiles, question_list
from components.terms import glossed, term
from kgreason.runs.results import stored_results


def ratio_tile(prepared: Prepared) -> Markup:
    summary = prepared.summaries[-1]
    counts = np.histogram(summary.column("edge_save_ratio"), 25, (0, 1))[0].tolist()
    return tag(
        ".tile.spread",
        tag(
            "",
            tag(".label", term("edge-save ratio", "Edge-save ratio")),
            tag(".value", percent(summary.totals.edges.ratio)),
            hint(counted(summary.totals.edges), " edges"),
        ),
        tag(".grow", hint("Questions by their own ratio"), histogram(counts, "questions", 42)),
    )


def seed_noise(bench: Bench, prepared: Prepared) -> Markup:
    noise = stored_results().seed_noise(bench.checkpoint.record)
    if noise is None or noise.questions_fingerprint != prepared.questions.fingerprint:
        return hint(
            "Training again with another ",
            term("seed"),
            " also fixes and breaks questions. No second seed has been scored on these, so that noise is unknown here.",
        )
    return hint(
        tag("b", "For scale: "),
        "changing only the training ",
        term("seed"),
        f" fixes {noise.fixed:.0f} and breaks {noise.broken:.0f} of these questions ({percent(noise.share)} in all; "
        f"stored results of {noise.seeds} seeds with {noise.graph}). Counts of that size are noise, not selection.",
    )


def show(bench: Bench) -> None:
    if not (prepared := bench.prepared(bench.backbone)):
        return
    if not bench.checkpoint.record.settings.selects:
        accuracy = prepared.summaries[-1].totals.accuracy
        top = heading(bench.checkpoint.name, f"{prepared.scope}. Pick a model that ends in -ibks to see selection.")
        scored = tag(".tiles", tile("Accuracy", percent(accuracy.value), interval(accuracy))) if accuracy else None
        question_list("questions", prepared, None, "Question", top, scored)
        return
    verdict = prepared.summaries[-1].totals.verdict
    question_list(
        "questions",
        prepared,
        SELECTION,
        "Question",
        heading(["What does ", term("selection"), " change?"], f"{bench.checkpoint.name} on {prepared.scope}."),
        tag(".row.about.spaced", tag("span.label", "“Without selection” means"), meaning_of_without(bench)),
        tag(".tiles", accuracy_tiles(prepared, SELECTION), ratio_tile(prepared)),
        outcome_tiles("questions", prepared, SELECTION),
        seed_noise(bench, prepared) if bench.backbone else None,
        notice(glossed(verdict.message), " ", button("See why", call(go, "Selection"), "link"), kind="warning")
        * verdict.warning,
    )


show(the_bench())
