"""Choosing among a word's senses by their closeness to its context."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgreason.text.sentences import SentenceEncoder, unit


class Ambiguity(NamedTuple):
    context: tuple[str, ...]  # texts that count equally
    senses: Sequence[tuple[str, str]]  # term and definition


def sense_text(term: str, definition: str) -> str:
    return f"{term}: {definition}"


def compared_texts(cases: Sequence[Ambiguity]) -> list[str]:
    """The texts whose vectors `closest_senses` needs."""
    unclear = [case for case in cases if len(case.senses) > 1]
    senses = {sense_text(*sense) for case in unclear for sense in case.senses}
    return sorted(senses.union(*(case.context for case in unclear)))


def closest_senses(encoder: SentenceEncoder, cases: Sequence[Ambiguity]) -> list[int]:
    """For each case, the position of the sense with the highest cosine to the context."""
    texts = compared_texts(cases)
    vector = dict(zip(texts, unit(encoder.embed(texts)), strict=True)) if texts else {}

    def closest(case: Ambiguity) -> int:
        context = np.sum([vector[text] for text in case.context], axis=0)
        return int(np.argmax([vector[sense_text(*sense)] @ context for sense in case.senses]))

    return [closest(case) if len(case.senses) > 1 else 0 for case in cases]
