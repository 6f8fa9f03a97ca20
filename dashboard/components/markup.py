"""HTML in which every string is escaped, so that users' text stays text. Streamlit's Markdown never sees any."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

import streamlit as st
from markupsafe import Markup

from kgreason.runs.summary import Count, Estimate

Content: TypeAlias = str | Iterable["Content"] | None


def join(*content: Content) -> Markup:
    return Markup(_html(content))


def tag(spec: str, *content: Content, **attributes: object) -> Markup:
    """`spec` is as in CSS, `span.chip.good`. An attribute that is None or False is left out."""
    name, _, classes = spec.partition(".")
    name, pairs = name or "div", ""
    for key, value in attributes.items():
        if value is not None and value is not False:
            pairs += f' {key.replace("_", "-")}="{escape(str(value))}"'
    if classes := classes.replace(".", " ").strip():
        pairs += f' class="{escape(classes)}"'
    return Markup(f"<{name}{pairs}>" if name == "input" else f"<{name}{pairs}>{_html(content)}</{name}>")


def _html(content: Iterable[Content]) -> str:
    return "".join(
        [
            part if type(part) is Markup else escape(part) if isinstance(part, str) else _html(part)
            for part in content
            if part
        ]
    )


def write(*content: Content) -> None:
    """Show content that takes no clicks."""
    st.html(tag(".kg", *content))


def notice(*content: Content, kind: str = "info") -> Markup:
    """`kind` is info, good, warning or error."""
    return tag(f".notice.{kind}", *content, role="alert" if kind == "error" else "status")


def heading(title: Content, *lead: Content) -> Markup:
    return tag(".heading", tag("h3", title), hint(*lead) if lead else None)


def hint(*content: Content) -> Markup:
    return tag("p.hint", *content)


def tile(label: Content, value: str, *detail: Content) -> Markup:
    return tag(".tile", tag(".label", label), tag(".value", value), hint(*detail))


def bar(share: float | None, kind: str = "") -> Markup:
    return tag(f"span.bar.{kind}", tag("span", style=f"width:{share or 0:.1%}"))


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{round(100 * difference, 1) + 0:+.1f}".replace("-", "−")


def interval(estimate: Estimate) -> str:
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def gain(estimate: Estimate) -> str:
    return f"{points(estimate.value)} points ({points(estimate.low)} to {points(estimate.high)})"


def counted(count: Count) -> str:
    return f"{count.kept:,} of {count.retrieved:,}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
