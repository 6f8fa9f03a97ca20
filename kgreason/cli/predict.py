"""`kgreason predict`."""

from dataclasses import asdict

import click

from kgreason.cli.options import (
    LayoutOptions,
    ModelOptions,
    layout_options,
    model_options,
    questions_option,
    read_questions,
)
from kgreason.cli.output import show_json


@click.command()
@questions_option
@model_options
@layout_options
def predict(chosen: ModelOptions, source: str, layout: LayoutOptions) -> None:
    """Answer questions, one JSON line each."""
    questions = read_questions(source, layout)
    predictor = chosen.load(questions.graph).predictor
    from kgreason.training import evaluation

    for prediction in evaluation.predict(predictor, questions.questions):
        show_json(asdict(prediction) | {"graph": predictor.graph.name})
