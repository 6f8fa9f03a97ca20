"""The dictionary entries of each (question, choice), with their vectors. Torch loads only when the cache misses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kgreason.data.dictionary import find_dictionary, is_bilingual
from kgreason.data.downloads import RemoteFile, locate
from kgreason.data.question import Question
from kgreason.data.wordnet import ARCHIVE, installed_wordnet
from kgreason.progress import progress
from kgreason.runs.dictionary import DictionarySettings
from kgreason.runs.weights import Weights
from kgreason.storage import fingerprint
from kgreason.text.pretrained import identity
from kgreason.text.senses import Ambiguity, closest_senses, compared_texts, sense_text
from kgreason.text.sentences import SentenceEncoder
from kgreason.text.terms import Match, open_terms
from kgreason.text.vector_cache import VectorCache

if TYPE_CHECKING:
    from kgreason.text.entry_encoder import EntryEncoder

_CHUNK = 1024


@dataclass(frozen=True, slots=True)
class Entry:
    word: str  # as the text has it
    term: str  # as the dictionary has it
    definition: str  # of the sense chosen
    sense: int  # from 0, the most frequent
    senses: int  # how many the dictionary has
    in_choice: bool  # else in the question


_NO_ENTRY = Entry("", "", "", 0, 0, False)


@dataclass(frozen=True)
class Entries:
    """K entries in G rows, one row per (question, choice). Attention `[K]` follows them row by row."""

    table: Sequence[Entry]  # [U] distinct entries; the first stands for none
    vectors: NDArray[np.int8]  # [U, layers, F], of arbitrary length: normalise before use
    slots: NDArray[np.int64]  # [G, most entries in a row], rows of `table`, with 0 after a row's last entry

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def width(self) -> int:
        return self.vectors.shape[2]

    @property
    def ptr(self) -> NDArray[np.int64]:
        """`[G + 1]`: row g has the entries from `ptr[g]` up to `ptr[g + 1]`."""
        return np.concatenate([[0], np.count_nonzero(self.slots, axis=1).cumsum()])

    def row(self, row: int) -> list[Entry]:
        return [self.table[slot] for slot in self.slots[row] if slot]

    def take(self, rows: NDArray[np.int64]) -> "Entries":
        """The given rows, which may repeat. The table is shared, not copied."""
        return replace(self, slots=self.slots[rows])


@dataclass(frozen=True, slots=True)
class _Mention:
    """A term in a text, before its sense is chosen."""

    word: str
    key: str
    context: tuple[str, ...]  # the question, then the choice if that is where the word stands


def frequency_source(settings: DictionarySettings, source: str) -> str:
    """The dictionary that says which words of `source` are rare. FreeDict lists common words and has no counts."""
    return settings.frequencies or ("wordnet" if is_bilingual(source) else source)


def dictionary_fingerprint(settings: DictionarySettings) -> str:
    """A hash of the content that lookups read. It fails if that cannot be found."""
    sources = dict.fromkeys([settings.source, frequency_source(settings, settings.source)])
    return fingerprint([find_dictionary(source).fingerprint for source in sources])


def dictionary_downloads(settings: DictionarySettings) -> list[RemoteFile]:
    """What looking words up would download first."""
    sources = (settings.source, frequency_source(settings, settings.source))
    needs_wordnet = settings.injection != "none" and "wordnet" in sources
    return [ARCHIVE] if needs_wordnet and not (installed_wordnet() or locate(ARCHIVE)) else []


class Lookup:
    """Looks up each text's rarest terms. What a row gets depends on its own question and choice alone."""

    def __init__(self, settings: DictionarySettings, adapter: Weights | None) -> None:
        self.settings, self.adapter = settings, adapter
        self.terms = open_terms(settings.source)
        self.frequencies = open_terms(frequency_source(settings, settings.source)).frequencies
        self.sentences = SentenceEncoder(settings.sense_encoder or settings.encoder)
        self.per_layer = settings.injection == "layerwise"
        key = fingerprint(identity(settings.encoder), adapter and adapter.hash, self.per_layer)
        self.cache = VectorCache(f"entries-{key}", np.int8)

    @cached_property
    def encoder(self) -> "EntryEncoder":
        from kgreason.text.entry_encoder import EntryEncoder

        return EntryEncoder(self.settings, self.adapter).eval()

    def knows(self, questions: Sequence[Question]) -> bool:
        """Whether `entries` can do without an encoder."""
        rows = self._mentions(questions)
        if self.sentences.cache.missing(compared_texts(list(self._ambiguities(rows).values()))):
            return False
        return not self.cache.missing([sense_text(entry.term, entry.definition) for entry in self._choose(rows)[0]])

    def entries(self, questions: Sequence[Question]) -> Entries:
        table, slots = self._choose(self._mentions(questions))
        texts = [sense_text(entry.term, entry.definition) for entry in table]
        rows = self.cache.get(texts, lambda positions: self._encode([table[position] for position in positions]))
        return Entries(table, rows[:, 1:].reshape(len(rows), int(rows[0, 0]), -1), slots)

    def _mentions(self, questions: Sequence[Question]) -> list[list[_Mention]]:
        rows = []
        for question in questions:
            asked = self._rarest(question.text)
            for choice in question.choices:
                own = self._rarest(question.text, choice)
                rows.append([mention for mention in asked if all(mention.key != other.key for other in own)] + own)
        return rows

    def _rarest(self, *context: str) -> list[_Mention]:
        """In the last text. Among equally rare terms the longer wins, being likelier to be technical."""
        text = context[-1]
        rare: dict[str, Match] = {}
        for match in self.terms.matches(text, self.frequencies):
            if match.frequency <= self.settings.rare_count:
                rare.setdefault(match.key, match)
        best = sorted(rare.values(), key=lambda match: (match.frequency, -len(match.key)))[: self.settings.max_entries]
        return [_Mention(text[m.start : m.end], m.key, context) for m in sorted(best, key=lambda match: match.start)]

    def _ambiguities(self, rows: list[list[_Mention]]) -> dict[_Mention, Ambiguity]:
        mentions = dict.fromkeys(mention for row in rows for mention in row)
        senses = {key: self.terms.senses(key, self.settings.max_senses) for key in {m.key for m in mentions}}
        return {mention: Ambiguity(mention.context, senses[mention.key]) for mention in mentions}

    def _choose(self, rows: list[list[_Mention]]) -> tuple[list[Entry], NDArray[np.int64]]:
        cases = self._ambiguities(rows)
        table, slot_of = {_NO_ENTRY: 0}, {}
        for mention, chosen in zip(cases, closest_senses(self.sentences, list(cases.values())), strict=True):
            term, definition = cases[mention].senses[chosen]
            senses, in_choice = self.terms.sense_count(mention.key), len(mention.context) > 1
            entry = Entry(mention.word, term, definition, chosen, senses, in_choice)
            slot_of[mention] = table.setdefault(entry, len(table))
        slots = np.zeros((len(rows), max(map(len, rows), default=0)), np.int64)
        for index, row in enumerate(rows):
            slots[index, : len(row)] = [slot_of[mention] for mention in row]
        return list(table), slots

    def _encode(self, entries: list[Entry]) -> NDArray[np.int8]:
        """Each row is its number of layers, then their vectors, each scaled to its own maximum."""
        import torch

        encoder, blocks = self.encoder, []
        with progress("Reading dictionary entries", len(entries)) as advance, torch.no_grad():
            for start in range(0, len(entries), _CHUNK):
                chunk = entries[start : start + _CHUNK]
                terms = encoder.tokenize([entry.term for entry in chunk])
                definitions = encoder.tokenize([entry.definition for entry in chunk])
                layers, _ = encoder(list(map(encoder.frame, terms, definitions)), self.per_layer)
                scaled = (layers * (127 / layers.abs().amax(2, keepdim=True))).round().flatten(1).cpu().numpy()
                blocks.append(np.column_stack([np.full(len(chunk), layers.shape[1]), scaled]).astype(np.int8))
                advance(len(chunk))
        return np.concatenate(blocks)
