"""The two meanings of "without selection"."""

from markupsafe import Markup

from components.address import choose
from components.bench import Bench
from components.board import call, chip
from components.markup import tag
from components.terms import TERMS


def meaning_of_without(bench: Bench) -> Markup:
    """Says which one is on screen, and switches to the other."""
    twin, separate = bench.catalog.without_selection(bench.checkpoint), bench.backbone is not None
    return tag(
        ".row.tight",
        chip(f"{twin.name}, trained separately", call(choose, "against", "backbone"), separate) if twin else None,
        chip("Same model, every gate open", call(choose, "against", "open"), not separate, data_tip=TERMS["gate"]),
    )
