"""Two runs on one question set: which answers changed, and which question shows it best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgreason.errors import InputError
from kgreason.runs.intervals import paired_gain, proportion
from kgreason.runs.summary import Estimate, Summary

OUTCOMES = ("both wrong", "fixed", "broken", "both right", "same", "changed")
"""The last two are for questions without an answer."""


@dataclass(frozen=True)
class Comparison:
    counts: dict[str, int]
    accuracy_before: Estimate | None
    accuracy_after: Estimate | None
    difference: Estimate | None
    """After minus before, with a paired interval. All three are None without answers."""
    disagreement: float
    """The share of questions on which the predictions differ."""
    table: pa.Table
    """The later summary's, with `outcome` and `prediction_before`."""


@dataclass(frozen=True)
class Opening:
    row: int
    id: str
    reason: str


def compare(before: Summary, after: Summary | None = None) -> Comparison:
    """Given one summary, its run with every gate open against its own."""
    old = before.column("prediction_all_edges" if after is None else "prediction")
    after = after or before
    _check_same_data(before, after)
    new, answers = after.column("prediction"), after.column("answer")
    answered, was_right, is_right = answers >= 0, old == answers, new == answers
    codes = np.where(answered, 2 * was_right + is_right, 4 + (old != new)).astype(np.int8)
    counts = dict(zip(OUTCOMES, np.bincount(codes, minlength=len(OUTCOMES)).tolist(), strict=True))
    listed = ["fixed", "broken", "both right", "both wrong"] * bool(answered.any())
    listed += ["same", "changed"] * (not answered.all())
    was_right, is_right = was_right[answered], is_right[answered]
    table = after.table.append_column("outcome", pa.array(OUTCOMES).take(codes))
    return Comparison(
        counts={name: counts[name] for name in listed},
        accuracy_before=proportion(was_right) if answered.any() else None,
        accuracy_after=proportion(is_right) if answered.any() else None,
        difference=paired_gain(was_right, is_right) if answered.any() else None,
        disagreement=float((old != new).mean()),
        table=table.append_column("prediction_before", pa.array(old)),
    )


def filter_questions(
    table: pa.Table, search: str = "", outcomes: Sequence[str] = (), flags: Sequence[str] = ()
) -> pa.Table:
    """The rows with any of `outcomes`, all of `flags`, and every word of `search` in the id, question or choices.

    The new column `row` has their positions in `table`.
    """
    keep = np.ones(len(table), bool)
    if outcomes:
        keep &= np.asarray(pc.is_in(table["outcome"], pa.array(outcomes)))
    for flag in flags:
        keep &= np.asarray(table[flag])
    table = table.append_column("row", pa.array(np.arange(len(table))))
    table = table if keep.all() else table.filter(keep)
    for word in search.split():
        texts = table["id"], table["question"], pc.list_flatten(table["choices"])
        in_id, in_question, in_choice = (np.asarray(pc.match_substring(text, word, ignore_case=True)) for text in texts)
        found = in_id | in_question
        found[np.asarray(pc.list_parent_indices(table["choices"]))[in_choice]] = True
        table = table.filter(found)
    return table


def opening_question(before: Summary | None, after: Summary) -> Opening:
    """A question that selection fixed, and if possible one that selection alone explains, with a chain to show."""
    comparison = compare(after) if before is None else compare(before, after)
    outcome, new = np.asarray(comparison.table["outcome"]), after.column("prediction")
    fixed, flips = outcome == "fixed", after.column("prediction_all_edges") != new
    chain, changed = after.column("has_chain"), np.asarray(comparison.table["prediction_before"]) != new
    good = (outcome == "both right") | (outcome == "changed")
    row = int(np.lexsort((-after.column("margin"), ~chain, ~good, ~(fixed & flips), ~(fixed & chain), ~fixed))[0])
    other = "the same model with every gate open" if before is None else before.origin.checkpoint
    if fixed[row]:
        reason = f"{after.origin.checkpoint} answers this question correctly and {other} does not."
        if before is not None and after.origin.selects:
            reason += (
                " With every gate open it goes wrong too, so selection itself makes the difference."
                if flips[row]
                else " It stays right with every gate open, so the cause may be training rather than selection."
            )
        reason += f" It is the clearest of {int(fixed.sum()):,} fixed questions." * (int(fixed.sum()) > 1)
    else:
        reason = "No question here was fixed." if after.totals.answered else "These questions have no answers."
        kind = f"on which the answer differs from that of {other}" if changed[row] else "answered with a wide margin"
        reason += f" This is one {kind}."
    return Opening(row, after.table["id"][row].as_py(), reason)


def _check_same_data(before: Summary, after: Summary) -> None:
    names = f"{before.origin.checkpoint} and {after.origin.checkpoint}"
    if before.totals.questions_fingerprint != after.totals.questions_fingerprint:
        sets = f"{before.totals.questions_name} and {after.totals.questions_name}"
        raise InputError(f"{names} were run on different questions ({sets}). Run both on the same ones.")
    if before.origin.graph_fingerprint != after.origin.graph_fingerprint:
        graphs = f"{before.origin.graph} and {after.origin.graph}"
        raise InputError(f"{names} were run on different graphs ({graphs}). Run both on the same one.")
