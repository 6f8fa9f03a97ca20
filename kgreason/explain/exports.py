"""An explanation as plain text and as rows, and tables as CSV that a spreadsheet will not run."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from kgreason.explain.explanation import Explanation, top_edges

EDGE_COLUMNS = ("choice", "head", "relation", "tail", "status", "kept", "keep_probability", "attention", "effect")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# A terminal would obey these.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def edge_rows(explanation: Explanation, choices: Sequence[int] | None = None) -> list[dict[str, Any]]:
    """A row of `EDGE_COLUMNS` for every edge of these choices, by default all."""
    rows = []
    for index in range(len(explanation.choices)) if choices is None else choices:
        choice = explanation.choices[index]
        for edge in choice.edges:
            numbers = edge.keep_probability, edge.attention, edge.effect
            rows.append(
                dict(zip(EDGE_COLUMNS, (choice.text, *edge.triple, edge.status, edge.kept, *numbers), strict=True))
            )
    return rows


def to_csv(explanation: Explanation) -> str:
    return _csv(EDGE_COLUMNS, edge_rows(explanation))


def table_to_csv(table: pa.Table) -> str:
    """Lists, such as the choices, are written as JSON."""
    return _csv(table.column_names, table.to_pylist())


def _csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return json.dumps(value, ensure_ascii=False)
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    output = io.StringIO()
    # Quoting all text keeps it in one cell where a spreadsheet splits at semicolons or tabs.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([list(map(cell, columns)), *([cell(row[name]) for name in columns] for row in rows)])
    return output.getvalue()


def remarks(explanation: Explanation) -> list[str]:
    """What a reader should know before trusting the chains, one sentence each."""
    lines = [f"{edit}." for edit in explanation.edits.describe()]
    if explanation.unmatched:
        lines.append(f"Words that matched no concept: {', '.join(explanation.unmatched)}.")
    if explanation.text_truncated:
        lines.append("The encoder could not read the whole text.")
    if explanation.edge_save_ratio is not None:
        counts = f"{explanation.kept:,} of {explanation.retrieved:,}"
        lines.append(f"Keeps {counts} retrieved edges (edge-save ratio {explanation.edge_save_ratio:.0%}).")
    return [*lines, *filter(None, [explanation.graph_warning])]


def to_text(explanation: Explanation) -> str:
    origin, predicted = explanation.origin, explanation.choices[explanation.prediction]
    lines = [explanation.question, f"{origin.checkpoint} on {origin.graph}", ""]
    for index, choice in enumerate(explanation.choices):
        notes = ["predicted"] * (index == explanation.prediction) + ["correct"] * (index == explanation.answer)
        notes += [f"{choice.probability_unedited:.1%} before the edits"] * bool(explanation.edits)
        lines.append(f"{choice.probability:7.1%}  {choice.text}" + f"  ({', '.join(notes)})" * bool(notes))
    lines += ["", *remarks(explanation)]
    for choice in explanation.choices:
        if explanation.max_hops or choice.entries:
            lines += ["", choice.text + f" ({', '.join(choice.reasons)})" * bool(choice.reasons)]
            lines += [f"  {score_text(chain.score):>8}  {chain.text}" for chain in choice.chains]
            lines += [f"  {choice.no_chain}"] * (not choice.chains)
        for entry in choice.entries:
            weight = "" if entry.attention is None else f" (attention {entry.attention:.2f})"
            lines.append(f"  Looked up {entry.term}{weight}: {entry.definition}")
    if ranked := top_edges(explanation):
        lines += ["", f"Dropping one edge moves the probability of “{predicted.text}” by"]
        lines += [f"  {effect:+8.2%}  {triple}" for triple, effect in ranked]
    if explanation.max_hops:
        lines += ["", explanation.chain_rule, *[f"{origin.graph}: {origin.graph_credit}"] * bool(origin.graph_credit)]
    return "\n".join(_CONTROL.sub(" ", line) for line in lines)


def score_text(score: float | None) -> str:
    return "decoded" if score is None else f"{score:.2g}"
