"""The index from phrases to the concepts they may mean, kept in the store as sorted hashes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from kgreason.text.vector_cache import text_keys
from kgreason.text.words import PRONOUNS, has_content, lemma, split_words

_CANDIDATES = 3
_CHUNK = 50_000


@dataclass(frozen=True)
class Lexicon:
    """Two tables `[2, entries]` of sorted phrase hashes above their nodes: names as written, and as lemmas."""

    written: NDArray[np.int64]
    lemmas: NDArray[np.int64]
    everyday: bool
    """Whether names are everyday English, for which QA-GNN's stricter grounding rules were made."""

    def as_written(self, phrases: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
        """(position, node) for each name that has exactly the words of one of `phrases`."""
        return _look_up(self.written, phrases)

    def by_lemma(self, phrases: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
        """(position, node) for the best names that differ from one of `phrases` only by inflection."""
        return _look_up(self.lemmas, [list(map(lemma, words)) for words in phrases])


def longest_phrase(everyday: bool) -> int:
    """The most words in a phrase that grounding looks for."""
    return 4 if everyday else 12


def is_groundable(words: Sequence[str], everyday: bool) -> bool:
    """Whether a phrase says enough to be looked for in running text."""
    if len(words) > longest_phrase(everyday) or not has_content(words):
        return False
    return not everyday or (words[0] not in PRONOUNS and words[-1] not in PRONOUNS)


def build_lexicon(entries: Iterable[tuple[str, int]], everyday: bool) -> Lexicon:
    """Index (name, node) pairs. A node may have several names."""
    entries, parts = iter(entries), []
    while chunk := list(islice(entries, _CHUNK)):
        phrases = [split_words(name) for name, _ in chunk]
        # An abbreviation has no inflection: "aid" does not mean AIDS.
        inflects = [
            is_groundable(w, everyday) and not name.isupper() for (name, _), w in zip(chunk, phrases, strict=True)
        ]
        lemmas = [list(map(lemma, words)) if wanted else words for words, wanted in zip(phrases, inflects, strict=True)]
        nodes, lengths = [node for _, node in chunk], [len(name) for name, _ in chunk]
        parts.append(np.array([_keys(phrases), _keys(lemmas), nodes, lengths, inflects], np.int64))
    written, lemma_key, node, length, inflected = np.concatenate(parts, axis=1)

    # Of the names that share their lemmas, keep the three shortest, or only the uninflected one if it is among them.
    rows = np.flatnonzero(inflected)
    rows = rows[np.lexsort((node[rows], length[rows], lemma_key[rows]))]
    rows = rows[np.arange(len(rows)) - np.searchsorted(lemma_key[rows], lemma_key[rows]) < _CANDIDATES]
    plain = written[rows] == lemma_key[rows]
    rows = rows[plain | ~np.isin(lemma_key[rows], lemma_key[rows[plain]])]
    order = np.lexsort((node, written))
    return Lexicon(np.stack([written[order], node[order]]), np.stack([lemma_key[rows], node[rows]]), everyday)


def _keys(phrases: Sequence[Sequence[str]]) -> NDArray[np.int64]:
    return text_keys(map(" ".join, phrases))


def _look_up(table: NDArray[np.int64], phrases: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
    hashes, nodes = table
    keys = _keys(phrases)
    ranges = zip(hashes.searchsorted(keys).tolist(), hashes.searchsorted(keys, "right").tolist(), strict=True)
    return [(position, nodes.item(row)) for position, (low, high) in enumerate(ranges) for row in range(low, high)]
