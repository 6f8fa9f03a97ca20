"""Charts in the shared palette. Plotly reads markup in its labels, so they are escaped."""

from collections.abc import Mapping, Sequence
from html import escape

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from components.markup import bar, counted, join, percent, tag
from components.table import plain
from kgreason.explain.palette import LIGHT
from kgreason.runs.summary import Count, Estimate

Series = tuple[Sequence[float] | Sequence[str], Sequence[float | None] | Sequence[Estimate]]
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "cross", "triangle-down")


def lines(key: str, series: Mapping[str, Series], x: str, y: str, x_format: str = "", y_format: str = ".0%") -> None:
    """A line for each series, in a band if its values have intervals."""
    traces = []
    for number, (name, (xs, ys)) in enumerate(series.items()):
        colour, label = LIGHT.series[number % len(LIGHT.series)], escape(name, quote=False)
        places = [escape(value, quote=False) if isinstance(value, str) else value for value in xs]
        if bands := [value for value in ys if isinstance(value, Estimate)]:
            outline = [value.low for value in bands] + [value.high for value in reversed(bands)]
            fill = {"fill": "toself", "fillcolor": colour, "opacity": 0.13, "mode": "none", "hoverinfo": "skip"}
            traces.append(go.Scatter(x=places + places[::-1], y=outline, legendgroup=label, showlegend=False, **fill))
        marker = {"color": colour, "symbol": _SYMBOLS[number % len(_SYMBOLS)], "size": 7}
        values = [value.value if isinstance(value, Estimate) else value for value in ys]
        traces.append(
            go.Scatter(x=places, y=values, name=label, legendgroup=label, mode="lines+markers", marker=marker)
        )
    named = any(isinstance(value, str) for xs, _ in series.values() for value in xs)
    layout = {
        "height": 330,
        "margin": {"l": 0, "r": 10, "t": 10, "b": 0},
        "xaxis": {"title": escape(x), "tickformat": x_format, "type": "category" if named else "linear"},
        "yaxis": {"title": escape(y), "tickformat": y_format, "hoverformat": y_format.replace(".0", ".1")},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "showlegend": True,
        "hovermode": "x unified",
    }
    st.plotly_chart(go.Figure(traces, layout), key=key, config={"displayModeBar": False})


def histogram(counts: Sequence[int], unit: str, height: int = 130) -> Markup:
    """Of equal bins from 0 to 100%."""
    top, size = max(counts) or 1, 1 / len(counts)
    bars = (
        tag(
            "span",
            style=f"height:{count / top:.1%}",
            title=f"{at * size:.0%} to {(at + 1) * size:.0%}: {count:,} {unit}",
        )
        for at, count in enumerate(counts)
    )
    described = f"The tallest bar is {max(counts):,} of {sum(counts):,} {unit}"
    return join(
        tag(".histogram", bars, style=f"--height:{height}px", role="img", aria_label=described, data_top=described),
        tag(".axis", (tag("span", f"{tick}%") for tick in range(0, 101, 25))),
    )


def ratios(name: str, counts: Mapping[str, Count]) -> Markup:
    rows = (
        [label, tag(".share", bar(count.ratio), tag("span.figure", percent(count.ratio))), counted(count)]
        for label, count in counts.items()
        if count.retrieved
    )
    return plain([name, "Kept", "Edges"], rows)
