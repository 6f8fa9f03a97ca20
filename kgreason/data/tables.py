"""Users' tables, in any format and however a spreadsheet saved them: finding the header and the columns."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from kgreason.data.formats import Row, Sheet, read_sheets
from kgreason.errors import InputError

HEADER_SEARCH_ROWS = 30


@dataclass(frozen=True)
class Table:
    """The rows that hold data, with their `numbers` in the file. `names` is None without a header."""

    source: str
    names: list[str] | None
    rows: list[Row]
    numbers: list[int]

    def where(self, index: int) -> str:
        """Names `rows[index]` for a message."""
        return f"{self.source}, row {self.numbers[index]}"

    def cells(self, position: int) -> list[Any]:
        """One column, as stored."""
        return [row[position] if position < len(row) else None for row in self.rows]


def cell_text(value: Any) -> str:
    """A cell as text, without the spaces around it. Only a cell that holds nothing is empty."""
    if isinstance(value, str):
        # Pasting from the web leaves no-break spaces, and fixed-width exports leave NULs.
        return value.replace("\xa0", " ").replace("\0", "").strip()
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, list | dict | bytes):
        raise InputError("a list or an object is where text should be.")
    return str(value)


def name_key(name: str) -> str:
    """What is compared of a column's name: `Answer key`, `answer_key` and `answerKey` are the same."""
    return re.sub(r"[\W_]+", "", name.casefold())


def quoted(texts: Sequence[str], most: int = 12) -> str:
    """Users' texts, shortened and listed for a message."""
    shown = [repr(text if len(text) <= 40 else f"{text[:40]}…") for text in texts[:most]]
    return ", ".join(shown + ["…"] * (len(texts) > most))


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table:
    """Read the table whose header is the first row near the top that `is_header` accepts, if there is one."""
    tables = {sheet.title: find_table(sheet, path.name, is_header) for sheet in read_sheets(path)}
    filled = {title: table for title, table in tables.items() if table.rows}
    # Beside the data, a workbook often has a sheet of notes.
    candidates = {title: table for title, table in filled.items() if table.names} or filled
    if not candidates:
        raise InputError(f"{path.name} has no rows of data.")
    if len(candidates) > 1:
        raise InputError(
            f"{path.name} has several sheets that could be meant: {quoted(list(candidates))}. "
            "Hide the others, or save the one as a file of its own."
        )
    return next(iter(candidates.values()))


def find_table(sheet: Sheet, source: str, is_header: Callable[[list[str]], bool]) -> Table:
    """The table in `sheet`, without what surrounds it: titles, empty rows and repeats of the header."""
    numbers = [number for number, row in enumerate(sheet.rows, 1) if any(map(_is_filled, row))]
    names = sheet.names
    if names is None:
        top = [(number, _labels(sheet.rows[number - 1])) for number in numbers[:HEADER_SEARCH_ROWS]]
        start, names = next(((number, cells) for number, cells in top if is_header(cells)), (0, None))
        if names is None:
            start = next((number - 1 for number, cells in top if sum(map(bool, cells)) > 1), 0)
            numbers = [number for number in numbers if number > start]
        else:
            header = sheet.rows[start - 1]
            numbers = [number for number in numbers if number > start and sheet.rows[number - 1] != header]
    table = Table(source, names, [sheet.rows[number - 1] for number in numbers], numbers)
    if names is not None:
        for index in _overflowing(table, len(names)):
            raise InputError(
                f"{table.where(index)} has more cells than the header has names. "
                "Put quotes around a cell that contains the separator, or name the extra column."
            )
    return table


def used_positions(table: Table) -> list[int]:
    """The columns in which some row holds something."""
    width = max(map(len, table.rows))
    return [position for position in range(width) if any(map(_is_filled, table.cells(position)))]


def find_column(table: Table, accepted: Sequence[str]) -> int | None:
    """The position of the column with the earliest of the `accepted` names."""
    keys = [name_key(name) for name in table.names or ()]
    for name in accepted:
        if keys.count(key := name_key(name)) > 1:
            raise InputError(f"{table.source} has several columns called {name!r}. Rename all but one.")
        if key in keys:
            return keys.index(key)
    return None


def read_columns(path: Path, columns: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The text of each wanted column, given the header names that are accepted for it. No cell may be empty.

    Other columns are ignored. A file without a header must have exactly the wanted columns, in that order.
    """
    accepted = [{name_key(name) for name in names} for names in columns.values()]
    table = read_table(Path(path), lambda cells: all(keys.intersection(map(name_key, cells)) for keys in accepted))
    if table.names is None:
        positions = _unnamed_positions(table, list(columns), set().union(*accepted))
    else:
        positions = [_named_position(table, wanted, names) for wanted, names in columns.items()]
    return {wanted: _texts(table, wanted, position) for wanted, position in zip(columns, positions, strict=True)}


def _named_position(table: Table, wanted: str, accepted: Sequence[str]) -> int:
    position = find_column(table, accepted)
    if position is None:
        raise InputError(
            f"{table.source} has no {wanted} column among {quoted(table.names or [])}. "
            f"Call it one of {quoted(accepted)}."
        )
    return position


def _unnamed_positions(table: Table, wanted: list[str], known: set[str]) -> list[int]:
    first = _labels(table.rows[0])
    positions = [position for position, cell in enumerate(first) if cell]
    # "head" may well be a concept; but then something in its row, usually the relation, comes again.
    half_known = known.intersection(map(name_key, first)) and not any(
        first[position] in islice(table.cells(position), 1, None) for position in positions
    )
    if half_known or len(positions) != len(wanted):
        raise InputError(
            f"{table.where(0)} ({quoted([first[position] for position in positions])}) is neither a header that "
            f"names {quoted(wanted)} nor plainly a row of these {len(wanted)} values. Put that header in the first row."
        )
    for index in _overflowing(table, positions[-1] + 1):
        raise InputError(
            f"{table.where(index)} has more than the {len(wanted)} cells {quoted(wanted)}. "
            "Put quotes around a cell that contains the separator, or add a header that names the columns."
        )
    return positions


def _texts(table: Table, wanted: str, position: int) -> list[str]:
    texts: list[str] = []
    try:
        for cell in table.cells(position):
            if not (text := cell_text(cell)):
                raise InputError(f"the {wanted} is empty. Fill it in, or delete the row.")
            texts.append(text)
    except InputError as error:
        raise InputError(f"{table.where(len(texts))}: {error}") from None
    return texts


def _overflowing(table: Table, width: int) -> Iterator[int]:
    return (index for index, row in enumerate(table.rows) if len(row) > width and any(map(_is_filled, row[width:])))


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None and cell == cell


def _labels(row: Row) -> list[str]:
    return [str(cell).strip() if _is_filled(cell) else "" for cell in row]
