"""`kgreason train`."""

import re
from pathlib import Path
from typing import Any

import click

from kgreason.cli.options import LayoutOptions, layout_options
from kgreason.cli.output import show

# Folders beside the checkpoints that hold something else.
_RESERVED = ("", "adapters", "local", "replaced")


@click.command()
@click.argument("recipe", default="starter")
@click.option("--model", "models", multiple=True, metavar="NAME", help="Train this model. By default the recipe's.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting of the recipe.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="By default checkpoints/local, which the dashboard reads.",
)
@click.option("--questions", metavar="QUESTIONS", help="Train on these instead of the recipe's.")
@click.option("--dev", metavar="QUESTIONS", help="Choose the epoch on these. By default a part is held out.")
@click.option("--graph", metavar="GRAPH", help="Use this graph instead of the recipe's.")
@click.option("--name", metavar="NAME", help="Call the checkpoints NAME/MODEL. By default after the questions' file.")
@layout_options
def train(
    recipe: str,
    models: tuple[str, ...],
    assignments: tuple[str, ...],
    out: Path | None,
    questions: str | None,
    dev: str | None,
    graph: str | None,
    name: str | None,
    layout: LayoutOptions,
) -> None:
    """Train a recipe's models. RECIPE is a name or a TOML file, by default starter.

    Runs that are up to date are skipped, and an interrupted one resumes.
    """
    from kgreason.progress import note
    from kgreason.runs.recipe import load_recipe, parse_changes
    from kgreason.runs.report import checkpoint_table
    from kgreason.runs.store import local_root

    changes = _data(questions, dev, graph, layout) | parse_changes(assignments)
    loaded = load_recipe(recipe, changes, name or _own_name(recipe, questions, graph or dev))
    loaded.runs(models)  # A wrong key should not wait for torch.
    try:
        from kgreason.training import sweep

        records = sweep.train(loaded, models, out)
    except KeyboardInterrupt:
        note("\nStopped. The same command resumes training from the last saved step.")
        raise
    if records:  # Of several processes, only the writer has them.
        title = f"Checkpoints in {(out or local_root()).resolve()}"
        show(checkpoint_table(title, records).markdown())


def _data(questions: str | None, dev: str | None, graph: str | None, layout: LayoutOptions) -> dict[str, Any]:
    """The settings that put the user's questions and graph in the place of the recipe's."""
    from kgreason.data.named_sets import split_name
    from kgreason.graph.sources import GRAPH_NAMES

    def located(source: str, is_name: object) -> str:
        return source if is_name else str(Path(source).expanduser().resolve())

    data: dict[str, Any] = {}
    if questions:
        data = {"train": located(questions, split_name(questions)), "dev": "none", "test": "none", "layout": "none"}
        if split_name(questions):
            data["graph"] = "none"
    if dev:
        data["dev"] = located(dev, split_name(dev))
    if graph:
        data["graph"] = located(graph, graph in GRAPH_NAMES)
    if layout:
        data["layout"] = layout
    return {f"data.{key}": value for key, value in data.items()}


def _own_name(recipe: str, questions: str | None, other: str | None) -> str | None:
    """A name for checkpoints trained on other data, which never take the place of a shipped recipe's."""
    from kgreason.runs.recipe import recipe_names

    if not (source := questions or other):
        return None
    stem = Path(Path(source).name.removesuffix(".gz")).stem
    name = "-".join(re.findall(r"\w+", stem if questions else f"{Path(recipe).stem} {stem}"))
    return name if name.casefold() not in (*recipe_names(), *_RESERVED) else f"own-{name or 'questions'}"
