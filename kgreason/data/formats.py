"""File formats, each read into plain rows. What the rows mean is decided in `tables`."""

import csv
import gzip
import io
import json
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from kgreason import limits
from kgreason.errors import InputError

TEXT_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".xlsx", ".gz")
"""The endings of the files that can be read. `.gz` follows one of the text endings."""

Row = Sequence[Any]
_SPLIT = "Split it, or leave out what is not needed."
_SPACE = re.compile(r"\s*")
# Arrow reports damage as ValueError or OSError; a zip as KeyError (a lost part), SyntaxError (its XML) or RuntimeError.
_DAMAGE = (OSError, EOFError, ValueError, KeyError, SyntaxError, RuntimeError, zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True)
class Sheet:
    """Rows of any length, empty ones included so that positions count as the user's editor counts them.

    `names` are the columns of a format that declares them (Parquet, JSON objects). `title` is a worksheet's name.
    """

    rows: list[Row]
    names: list[str] | None = None
    title: str = ""


def read_sheets(path: Path) -> list[Sheet]:
    """The content of a file: one sheet, or each visible one of a workbook."""
    packed = path.suffix.lower() == ".gz"
    suffix = (Path(path.stem) if packed else path).suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is a folder. Give a file." if path.is_dir() else f"There is no file {path}.")
    if suffix not in (TEXT_SUFFIXES if packed else SUFFIXES):
        raise InputError(
            f"Cannot tell the format of {path.name} from its name. Save it as .jsonl, .json, .csv or .tsv "
            "(any of which may be followed by .gz), .parquet or .xlsx."
        )
    limits.check_limit(path.name, path.stat().st_size, limits.MAX_FILE_BYTES, "bytes", _SPLIT)
    with reading(path):
        if suffix == ".parquet":
            return [_parquet(path)]
        if suffix == ".xlsx":
            return _workbook(path)
        data = _gunzip(path) if packed else path.read_bytes()
        return [parse_json(data, path.name) if "json" in suffix else _delimited(data, suffix, path.name)]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable into one message."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from error
    except PermissionError as error:
        raise InputError(f"There is no permission to read {path}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, cut short or not a {path.suffix} file ({error}). Save or download it again."
        ) from error


def open_zip(path: Path) -> zipfile.ZipFile:
    """A zip archive of acceptable size. `zipfile` never yields more than the sizes that the archive declares."""
    with zipfile.ZipFile(path) as archive:
        _check_unpacked(path, sum(member.file_size for member in archive.infolist()))
    return zipfile.ZipFile(path)


def _check_unpacked(path: Path, size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise InputError(f"{path.name} unpacks to more than the limit of {limits.MAX_UNPACKED_BYTES:,} bytes. {_SPLIT}")


def _limited(rows: Iterable[Any], name: str) -> list[Any]:
    kept = list(islice(rows, limits.MAX_ROWS + 1))
    if len(kept) > limits.MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {limits.MAX_ROWS:,} rows. {_SPLIT}")
    return kept


def _gunzip(path: Path) -> bytes:
    # Measured before it is kept: gzip's own record of the size wraps around at 4 GiB.
    with gzip.open(path) as file:
        _check_unpacked(path, file.seek(limits.MAX_UNPACKED_BYTES + 1))
    return gzip.decompress(path.read_bytes())


def _text(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")


def _delimited(data: bytes, suffix: str, name: str) -> Sheet:
    csv.field_size_limit(limits.MAX_UNPACKED_BYTES)
    tabbed = suffix == ".tsv" and b"\t" in data
    delimiter = "\t" if tabbed else max(",;\t|", key=lambda candidate: _fit(data, candidate))
    reader = csv.reader(_text(data), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return Sheet(_limited(map(tuple, reader), name))
    except csv.Error as error:
        if delimiter == "\t":  # Scripts write tab-separated text without quoting, so its quotes are content.
            return Sheet(_limited(map(tuple, csv.reader(_text(data), delimiter="\t", quoting=csv.QUOTE_NONE)), name))
        raise InputError(
            f"{name}, line {reader.line_num}: a quotation mark here or above is not closed where its cell ends. "
            'Put the whole cell in quotes and double the ones inside it: "a ""quoted"" word".'
        ) from error


def _fit(data: bytes, delimiter: str) -> tuple[float, ...]:
    """How well `delimiter` splits the first rows: most of them, leaving few quotes, equally, and into many cells."""
    start = _text(data[: 2**18].rpartition(b"\n")[0] or data)
    rows = list(islice(filter(None, csv.reader(start, delimiter=delimiter)), 100))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return (0,)
    width, count = widths.most_common(1)[0]
    quotes = sum(cell.count('"') for row in rows for cell in row)
    return widths.total() / len(rows), -quotes, count / len(rows), width


def parse_json(data: bytes, name: str) -> Sheet:
    """JSON lines or one JSON document; tools give either the other's ending. Numbers keep their spelling."""
    try:
        values = _json_values(_text(data).read())
        first = list(islice(values, 2))
        records = _unwrapped(first[0]) if len(first) == 1 else first
        return _tabulated(chain(records, values), dict if records and isinstance(records[0], dict) else list, name)
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply to be a table.") from error


def _tabulated(records: Iterable[Any], kind: type[Any], name: str) -> Sheet:
    """Objects become rows as they arrive, since millions of them would not fit in memory."""
    keys: dict[str, Any] = {}

    def row(number: int, record: Any) -> Row:
        if type(record) is not kind:
            raise InputError(f'{name}, row {number}: expected a JSON object in each row, as in {{"column": "value"}}.')
        if kind is list:
            return tuple(record)
        keys.update(record)
        limits.check_limit(name, len(keys), limits.MAX_COLUMNS, "different keys", "Give every record the same keys.")
        return tuple(map(record.get, keys))

    rows = _limited(starmap(row, enumerate(records, 1)), name)
    return Sheet(rows, list(keys) or None)


def _json_values(text: str) -> Iterator[Any]:
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).raw_decode
    position = 0
    while (start := _SPACE.match(text, position)) and start.end() < len(text):
        value, position = decode(text, start.end())
        yield value


def _unwrapped(document: Any) -> list[Any]:
    """The records of a lone JSON value: a list of them, an object that wraps such a list, columns, or one record."""
    if isinstance(document, list):
        return document if all(isinstance(item, dict | list) for item in document) else [document]
    if isinstance(document, dict) and document:
        values = list(document.values())
        lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict | list)]
        if len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        # A lone question also holds a list of objects: its choices.
        if len(lists) == 1 and not any(key.lower() in ("choices", "options") for key in document):
            return lists[0]
    return [document]


def _parquet(path: Path) -> Sheet:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        metadata = file.metadata
        limits.check_limit(path.name, metadata.num_rows, limits.MAX_ROWS, "rows", _SPLIT)
        _check_unpacked(path, sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)))
        rows: list[Row] = []
        size = 0
        # The declared sizes count a repeated value once, so small batches are measured as well.
        for batch in file.iter_batches(1024):
            size += batch.nbytes
            _check_unpacked(path, size)
            rows += zip(*(column.to_pylist() for column in batch.columns), strict=True)
        return Sheet(rows, file.schema_arrow.names)


def _workbook(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook

    open_zip(path).close()
    sheets = []
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About styles and extensions, which are not read.
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some writers declare too few rows, and some a million too many.
                rows = (tuple(map(_as_shown, row)) for row in sheet.iter_rows())
                sheets.append(Sheet(_limited(rows, path.name), title=sheet.title))
    return sheets


def _as_shown(cell: Any) -> Any:
    """A spreadsheet stores what was typed as 50%, 007 or 1.50 as a number and a format."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    if isinstance(value, int | float) and (shape := re.fullmatch(r"(0+)(\.0+)?(%?)", cell.number_format)):
        digits, decimals, percent = shape.groups("")
        shown = value * 100 if percent else value
        return f"{shown:0{len(digits + decimals)}.{len(decimals[1:])}f}{percent}"
    return value
