"""`kgreason report`."""

from dataclasses import asdict

import click

from kgreason.cli.output import show, show_json


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the tables as JSON instead of Markdown.")
def report(as_json: bool) -> None:
    """Print the checkpoints' stored results, and set them beside the papers'."""
    from kgreason.runs.report import build_report

    sections = build_report()
    if as_json:
        show_json([asdict(section) for section in sections], indent=1)
    else:
        show("\n\n".join(section.markdown() for section in sections))
