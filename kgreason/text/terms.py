"""Finding a dictionary's terms in a text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from kgreason.data.dictionary import Dictionary, find_dictionary
from kgreason.storage import cached, fingerprint
from kgreason.text.words import STOP_WORDS, has_content, lemma, split_words, word_spans

_VERSION = 1
_MAX_WORDS = 5
# WordNet has these only as rare nouns.
_MODALS = {"may", "might", "must"}


@dataclass(frozen=True, slots=True)
class Match:
    key: str
    start: int  # in characters
    end: int
    frequency: int


def term_key(term: str) -> str:
    """What is compared of a term: its words, without case or accents."""
    return " ".join(split_words(term))


class Terms:
    """A dictionary's terms. Definitions stay in Arrow's memory, so WordNet opens in a fraction of a second."""

    def __init__(self, table: pa.Table) -> None:
        keys = table["key"].to_pylist()
        self._row = dict(zip(keys, range(len(keys)), strict=True))
        self._terms, self._definitions = table["terms"], table["definitions"]
        self.frequencies: Mapping[str, int] = dict(zip(keys, table["frequency"].to_pylist(), strict=True))

    def senses(self, key: str, most: int) -> list[tuple[str, str]]:
        """Term and definition, the most frequent sense first."""
        row = self._row[key]
        return list(zip(self._terms[row].as_py(), self._definitions[row].as_py(), strict=True))[:most]

    def sense_count(self, key: str) -> int:
        return len(self._terms[self._row[key]])

    def matches(self, text: str, frequencies: Mapping[str, int]) -> Iterator[Match]:
        """From left to right, the longest term that starts at each word, as written or uninflected."""
        words, spans = split_words(text), word_spans(text)
        lemmas = [lemma(word) for word in words]
        start = 0
        while start < len(words):
            for end in range(min(start + _MAX_WORDS, len(words)), start, -1):
                if words[start] in STOP_WORDS or words[end - 1] in _MODALS or words[end - 1] in STOP_WORDS:
                    continue
                forms = [words[start:end], [*words[start : end - 1], lemmas[end - 1]], lemmas[start:end]]
                keys = [key for key in dict.fromkeys(map(" ".join, forms)) if key in self._row]
                if keys and has_content(words[start:end]):
                    # "Days" has an entry of its own, but is as common as "day".
                    frequency = sum(frequencies.get(key, 0) for key in keys)
                    yield Match(keys[0], spans[start][0], spans[end - 1][1], frequency)
                    start = end - 1
                    break
            start += 1


def open_terms(source: str) -> Terms:
    dictionary = find_dictionary(source)
    key = fingerprint(_VERSION, dictionary.fingerprint)
    return _read(cached("dictionaries", key, lambda folder: _write(dictionary, folder)))


@lru_cache(4)
def _read(folder: Path) -> Terms:
    return Terms(pq.ParquetFile(folder / "terms.parquet").read())


def _write(dictionary: Dictionary, folder: Path) -> None:
    terms: defaultdict[str, list[str]] = defaultdict(list)
    definitions: defaultdict[str, list[str]] = defaultdict(list)
    frequency: Counter[str] = Counter()
    for sense in dictionary.senses():
        key = term_key(sense.term)
        frequency[key] += sense.frequency
        if sense.definition not in definitions[key]:
            terms[key].append(sense.term)
            definitions[key].append(sense.definition)
    columns = {"key": terms, "frequency": frequency.values(), "terms": terms.values()}
    columns["definitions"] = definitions.values()
    pq.write_table(pa.table({name: list(values) for name, values in columns.items()}), folder / "terms.parquet")
