"""Writing results to standard output."""

import io
import json
import re
import sys

# What a terminal obeys instead of showing: control characters but tab and line feed, and those that reorder text.
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def use_utf8() -> None:
    """Make results the same bytes in every locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def harmless(text: str) -> str:
    """`text` with what a terminal would obey written as `\\u001b`, which in JSON is still the same text."""
    return _OBEYED.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def show(text: str) -> None:
    # Flushing here, and not at exit, lets a closed pipe or a full disk be handled like any other fault.
    print(harmless(text.rstrip("\n")), flush=True)


def show_json(value: object, indent: int | None = None) -> None:
    show(json.dumps(value, ensure_ascii=False, indent=indent))


def show_file(content: str) -> None:
    """An export: exact when it is redirected, harmless in a terminal."""
    if sys.stdout.isatty():
        show(content.replace("\r\n", "\n"))
    else:
        print(content, end="", flush=True)
