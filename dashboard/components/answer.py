"""The question with its grounded words, and every choice's probability under each model."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from components.case import Side
from components.markup import Content, bar, hint, join, percent, points, tag
from components.terms import explained, term
from kgreason.explain.explanation import Explanation, Span, marked

_GROUNDED = "Marked words matched a concept of the graph. Facts are retrieved around those concepts."


def answer_card(sides: Sequence[Side], aside: Content = None) -> Markup:
    main = sides[-1].now
    unmatched = dict.fromkeys([*main.unmatched, *(word for choice in main.choices for word in choice.unmatched)])
    words = hint(
        explained("Marked words", _GROUNDED),
        " matched a concept.",
        tag("span.unmatched", f" No match: {', '.join(unmatched)}.") if unmatched else None,
        " The question is too long for the encoder, which read only its end." * main.text_truncated,
    )
    return tag(
        ".answer",
        tag("", tag("h2.question", _grounded(main.question, main.spans)), words if main.max_hops else None, aside),
        _probabilities(sides),
    )


def change_since_unedited(side: Side, choice: int) -> Markup | None:
    moved = side.now.probabilities[choice] - side.unedited.probabilities[choice]
    return tag("span.moved", points(moved), title="Points moved by your edits") if abs(moved) >= 0.0005 else None


def mark(explanation: Explanation, choice: int) -> Markup | None:
    return tag("span.gold", " ✓", title="The correct answer") if choice == explanation.answer else None


def _grounded(text: str, spans: Iterable[Span]) -> Markup:
    return join(
        tag("mark", piece, title=f"Concept: {', '.join(concepts)}") if concepts else piece
        for piece, concepts in marked(text, spans)
    )


def _probabilities(sides: Sequence[Side]) -> Markup:
    main = sides[-1].now
    rows = [
        tag(
            "tr",
            tag("td", _grounded(choice.text, choice.spans), mark(main, index)),
            (_cell(side, index) for side in sides),
        )
        for index, choice in enumerate(main.choices)
    ]
    ratios = (
        tag("td.ratio", tag("b", percent(now.edge_save_ratio)), f" {now.kept:,} of {now.retrieved:,} edges")
        for now in (side.now for side in sides)
    )
    key = "✓ correct, ★ predicted" if main.answer is not None else "★ predicted"
    return tag(
        "table.probabilities",
        tag("thead", tag("tr", tag("th", key), (tag("th", side.title) for side in sides))),
        tag("tbody", rows),
        tag("tfoot", tag("tr", tag("td", term("edge-save ratio", "Edge-save ratio")), ratios)),
    )


def _cell(side: Side, choice: int) -> Markup:
    probability, predicted = side.now.probabilities[choice], choice == side.now.prediction
    kind = "" if not predicted else "right" if choice == side.now.answer else "predicted"
    figures = tag("span.figure", percent(probability)), tag("span.star", "★" * predicted)
    return tag(
        "td",
        tag(f".share.{kind}", bar(probability, kind), figures, change_since_unedited(side, choice)),
        data_probability=probability,
    )
