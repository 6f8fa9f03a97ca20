"""`kgreason questions` and `kgreason graph`: what was read, without running a model."""

import click

from kgreason.cli.options import LayoutOptions, layout_options, read_questions
from kgreason.cli.output import show_json


@click.command()
@click.argument("source", metavar="QUESTIONS")
@layout_options
def questions(source: str, layout: LayoutOptions) -> None:
    """Print the questions as read, one JSON line each."""
    for question in read_questions(source, layout).questions:
        show_json(
            {"id": question.id, "question": question.text, "choices": question.choices, "answer": question.answer}
        )


@click.command()
@click.argument("source", metavar="GRAPH")
def graph(source: str) -> None:
    """Build a graph's store, and print what is in it and what was dropped."""
    from kgreason.graph.sources import open_graph

    opened = open_graph(source)
    about = {
        "graph": opened.name,
        "nodes": opened.node_count,
        "triples": opened.triple_count,
        "relations": dict(zip(opened.relations, opened.relation_counts, strict=True)),
        "dropped": dict(opened.dropped),
        "fingerprint": opened.fingerprint,
        "credit": opened.credit,
    }
    show_json(about, indent=2)
