"""One colour-blind-safe palette (after Okabe and Ito), for light and dark backgrounds. Hue is never the only cue."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Palette:
    background: str
    text: str
    muted: str
    nodes: dict[str, tuple[str, str]]
    """Fill and border by role. Labels take `text`."""
    edges: dict[str, str]
    series: tuple[str, ...] = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C")
    """For charts."""


NODE_LEGEND = {
    "context": "Question (Q)",
    "question": "Question concept",
    "bridge": "Other concept",
    "answer": "Answer concept",
    "gold": "✓ Correct answer",
    "predicted": "★ Predicted answer",
    "gold_predicted": "✓★ Correct and predicted",
}
NODE_MARKS = {"gold": "✓", "predicted": "★", "gold_predicted": "✓★"}
"""Drawn at a box's top right corner."""
EDGE_LEGEND = {
    "chain": "Top chain",
    "kept": "Kept",
    "filtered": "Filtered by selection",
    "dropped": "Dropped by an edit",
    "edited": "Restored or added",
}

LIGHT = Palette(
    background="#FFFFFF",
    text="#1B1F24",
    muted="#5C6570",
    nodes={
        "context": ("#DDE1E6", "#1B1F24"),
        "question": ("#D6EAF8", "#0072B2"),
        "bridge": ("#F6F7F9", "#9AA3AD"),
        "answer": ("#F7E3EE", "#CC79A7"),
        "gold": ("#D2F0E6", "#009E73"),
        "predicted": ("#FCE8C2", "#E69F00"),
        "gold_predicted": ("#A8E4D1", "#007A59"),
    },
    edges={
        "chain": "#D55E00",
        "kept": "#3B6E99",
        "filtered": "#B4BAC1",
        "dropped": "#CC79A7",
        "edited": "#009E73",
        "context": "#CDD2D8",
    },
)
DARK = Palette(
    background="#0E1117",
    text="#F0F2F5",
    muted="#A3ACB7",
    nodes={
        "context": ("#39404A", "#F0F2F5"),
        "question": ("#123A57", "#56B4E9"),
        "bridge": ("#1E232B", "#6F7985"),
        "answer": ("#47263A", "#CC79A7"),
        "gold": ("#0D4034", "#22C39A"),
        "predicted": ("#503A0A", "#E69F00"),
        "gold_predicted": ("#0F5C48", "#4FE0BA"),
    },
    edges={
        "chain": "#FF8A3D",
        "kept": "#6FB1E0",
        "filtered": "#59616C",
        "dropped": "#CC79A7",
        "edited": "#22C39A",
        "context": "#3C434D",
    },
)
