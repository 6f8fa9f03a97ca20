"""Building HTML and SVG so that text stays text: whatever `tag` did not make is escaped."""

import html
import re

# XML has no way to write these, even escaped.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Markup(str):
    """Text that is markup already."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """In attribute names, `_` stands for `-`, and a trailing one is dropped."""
    listed = "".join(f' {key.rstrip("_").replace("_", "-")}="{_text(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{listed}>{''.join(map(_text, children))}</{name}>")


def _text(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return html.escape(_FORBIDDEN.sub("\ufffd", f"{value:.6g}" if isinstance(value, float) else str(value)))
