"""Tables of results as plain text, which the command line prints and the dashboard draws."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_MARKUP = re.compile(r"[\\`*|<\[]")


@dataclass(frozen=True)
class Point:
    """One value of a curve, in percent."""

    series: str
    x: str
    y: float


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    commands: Sequence[str] = ()
    """What fills the cells that say "not run"."""
    points: Sequence[Point] = ()
    """Our numbers, where the paper draws them as a figure."""

    def markdown(self) -> str:
        """Aligned, so that it also reads well in a terminal."""
        cells = [[literal(cell) for cell in row] for row in (self.columns, *self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
        commands = ["\n".join(["```sh", *self.commands, "```"])] if self.commands else []
        return "\n\n".join([f"### {literal(self.title)}", "\n".join(lines), *map(literal, self.notes), *commands])


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    tables: Sequence[Table]

    def markdown(self) -> str:
        return "\n\n".join([f"## {self.title}", self.note, *(table.markdown() for table in self.tables)])


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def literal(text: str) -> str:
    """Names come from users' files, and must not become markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
