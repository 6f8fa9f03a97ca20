"""`kgreason explain`."""

from dataclasses import replace

import click

from kgreason.cli.options import ModelOptions, model_options
from kgreason.cli.output import show, show_file

Texts = tuple[str, ...]
_TRIPLE = "HEAD,RELATION,TAIL"


@click.command()
@click.option("--question", required=True, metavar="TEXT")
@click.option("--choice", "choices", required=True, multiple=True, metavar="TEXT", help="Once for each choice.")
@click.option("--drop", multiple=True, metavar=_TRIPLE, help="Answer without this triple.")
@click.option("--restore", multiple=True, metavar=_TRIPLE, help="Answer with this triple, which selection filtered.")
@click.option("--add", multiple=True, metavar=_TRIPLE, help="Answer with this new fact.")
@click.option(
    "--format", "form", type=click.Choice(["text", "json", "html", "svg", "csv"]), default="text", show_default=True
)
@model_options
def explain(
    chosen: ModelOptions, question: str, choices: Texts, drop: Texts, restore: Texts, add: Texts, form: str
) -> None:
    """Explain one answer: its chains, its edges, and what changes without them."""
    model = chosen.load()
    explanation = model.explain(question, choices, drop=drop, restore=restore, add=add)
    panels = [explanation]
    if form in ("svg", "html") and explanation.origin.selects:
        all_open = replace(explanation.edits, all_open=True)
        panels.insert(0, model.explain(explanation.asked, edits=all_open, effects=False))
    match form:
        case "text":
            from kgreason.explain.exports import to_text

            show(to_text(explanation))
        case "json":
            show(explanation.to_json())
        case "csv":
            from kgreason.explain.exports import to_csv

            show_file(to_csv(explanation))
        case "svg":
            from kgreason.explain.svg import to_svg

            show_file(to_svg(panels))
        case "html":
            from kgreason.explain.page import to_html

            show_file(to_html(panels))
