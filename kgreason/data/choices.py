"""The choices of a question that has them all in one field."""

import ast
import json
import re
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from kgreason.data.tables import cell_text, name_key, quoted
from kgreason.errors import InputError

_TEXT_KEYS = ("text", "texts", "value", "content", "choice", "option", "answer")
_LABEL_KEYS = ("label", "labels", "key", "letter", "id")
# A data frame saved as CSV holds `array(['a', 'b'], dtype=object)`, or `['a' 'b']`, which Python would read as 'ab'.
_NUMPY_SPELLING = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?|array\(|,\s*dtype=object\)""")


def unpack_choices(field: Any) -> tuple[list[str], list[str]]:
    """The choices' texts, and their labels if the field gives any."""
    if isinstance(field, str):
        field = _parsed(field.strip())
    texts, labels = field, None
    if isinstance(field, dict):
        texts, labels = _pick(field, _TEXT_KEYS), _pick(field, _LABEL_KEYS)
        if texts is None:
            # Parquet gives every row the keys of the longest one.
            labels = [label for label, text in field.items() if text is not None]
            texts = [field[label] for label in labels]
    elif isinstance(field, list) and field and all(isinstance(choice, dict) for choice in field):
        texts = [_pick(choice, _TEXT_KEYS) for choice in field]
        labels = [_pick(choice, _LABEL_KEYS) for choice in field]
    if not isinstance(texts, list):
        raise InputError("the choices are missing, or are not a list.")
    labels = [cell_text(label) for label in labels] if isinstance(labels, list) else []
    if labels and len(labels) != len(texts):
        raise InputError(f"there are {len(texts)} choices but {len(labels)} labels.")
    return [cell_text(text) for text in texts], labels


def _pick(record: dict[Any, Any], accepted: tuple[str, ...]) -> Any:
    fields = {name_key(str(key)): value for key, value in record.items()}
    return next((fields[key] for key in accepted if key in fields), None)


def _parsed(cell: str) -> Any:
    """A list that was written into one cell: by a program, as JSON or Python, or by a person."""
    if cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_int=str, parse_float=str)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(_NUMPY_SPELLING.sub(_as_python, cell))
    before, *parts = re.split(r"(?:^|\s)\(([A-Z])\)\s", cell)
    if not before and len(parts) > 2 and ascii_uppercase.startswith("".join(parts[::2])):
        return parts[1::2]
    separators = [separator for separator in "\n|;" if separator in cell]
    if len(separators) != 1:
        raise InputError(
            f"cannot tell where {quoted([cell])} splits into choices. Give each choice a column, "
            'or write them as a JSON list: ["one", "two"].'
        )
    return cell.split(separators[0])


def _as_python(match: re.Match[str]) -> str:
    text, missing_comma = match.groups("")
    return f"{text}," if missing_comma else text
