"""What dictionary pre-training learns from, and the words that are kept out of it."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kgreason.data.dictionary import Sense, find_dictionary
from kgreason.errors import InputError
from kgreason.runs.dictionary import DictionarySettings
from kgreason.text.entries import frequency_source
from kgreason.text.senses import Ambiguity, closest_senses
from kgreason.text.sentences import SentenceEncoder
from kgreason.text.terms import Match, open_terms, term_key

_MIN_WORDS = 50


@dataclass(frozen=True)
class Lesson:
    """One training entry. Its synonym and antonym are each a term with a definition."""

    term: str
    definition: str
    synonym: tuple[str, str] | None
    antonym: tuple[str, str]


@dataclass(frozen=True)
class Exam:
    """Words in their first sense, each to be found from its definition among all the others."""

    senses: list[Sense]
    rare: list[bool]


class Course:
    """No word of `dev` or `test`, nor any definition of theirs, is part of a lesson's entries."""

    def __init__(self, settings: DictionarySettings) -> None:
        self.settings, self.options = settings, settings.pretraining
        self.random = random.Random(self.options.seed)
        self.terms = open_terms(self.options.source)
        self.frequencies = open_terms(frequency_source(settings, self.options.source)).frequencies
        self.senses = find_dictionary(self.options.source).senses()
        self.keys = {term: term_key(term) for term in {sense.term for sense in self.senses}}
        self.test, self.dev = self._exams()
        held = self.test.senses + self.dev.senses
        self.held_keys = {self.keys[sense.term] for sense in held}
        self.held_definitions = {sense.definition for sense in held}

    def _exams(self) -> tuple[Exam, Exam]:
        """Half of each is common words, as far as that leaves half of those to learn from."""
        first = {self.keys[sense.term]: sense for sense in reversed(self.senses)}
        keys = sorted(first)
        self.random.shuffle(keys)
        # Two words with one definition could not be told apart.
        keys = list({first[key].definition: key for key in keys}.values())
        if len(keys) < _MIN_WORDS:
            raise InputError(
                f"Pre-training needs {_MIN_WORDS} words with different definitions, and {self.options.source} has "
                f"{len(keys)}. Set dictionary.pretraining.source to a larger dictionary, such as wordnet."
            )
        self.random.shuffle(keys)
        common = [key for key in keys if self.frequencies.get(key, 0) > self.settings.rare_count]
        rare = [key for key in keys if self.frequencies.get(key, 0) <= self.settings.rare_count]
        size = min(self.options.held_out * 5, len(keys)) // 4
        common = common[: min(size, len(common)) // 2]
        held = [(first[key], False) for key in common] + [(first[key], True) for key in rare[: size - len(common)]]
        parts = [item for place, item in enumerate(held) if place % 5], held[::5]
        test, dev = (Exam([sense for sense, _ in part], [is_rare for _, is_rare in part]) for part in parts)
        return test, dev

    def lessons(self) -> list[Lesson]:
        allowed = [sense for sense in self.senses if self._allows(sense.term, sense.definition)]
        # Most of a dictionary is words that hardly occur, so senses that do are drawn more often.
        odds = 1 + 4 * np.log1p([sense.frequency for sense in allowed])
        count = min(self.options.entries, len(allowed))
        drawn = np.random.default_rng(self.options.seed).choice(len(allowed), count, replace=False, p=odds / odds.sum())
        return self._reworded([self._lesson(allowed[index], self.random.choice(allowed)) for index in drawn])

    def _allows(self, term: str, definition: str) -> bool:
        return self.keys[term] not in self.held_keys and definition not in self.held_definitions

    def _lesson(self, sense: Sense, other: Sense) -> Lesson:
        """A synonym's closest sense is the one it shares with the entry. `other` stands in for a missing antonym."""
        shared = self.options.disambiguation
        synonyms = [(s, sense.definition) if shared else self.terms.senses(self.keys[s], 1)[0] for s in sense.synonyms]
        synonyms = [synonym for synonym in synonyms if self._allows(*synonym)]
        antonyms = [antonym for antonym in sense.antonyms if self._allows(*antonym)] or [(other.term, other.definition)]
        synonym = self.random.choice(synonyms) if synonyms else None
        return Lesson(sense.term, sense.definition, synonym, self.random.choice(antonyms))

    def _reworded(self, lessons: list[Lesson]) -> list[Lesson]:
        """Swap some of the definitions' rare words for a synonym or a translation."""
        options, settings = self.options, self.settings
        bilingual = open_terms(options.translations) if options.translations else None
        swaps: list[tuple[int, Match, bool]] = []
        cases = []
        for index, lesson in enumerate(lessons):
            for match in self.terms.matches(lesson.definition, self.frequencies):
                if match.frequency > settings.rare_count:
                    continue
                foreign = bilingual if self.random.random() < options.translated else None
                terms = foreign if foreign and match.key in foreign.frequencies else self.terms
                if terms is foreign or self.random.random() < options.synonyms:
                    senses = terms.senses(match.key, settings.max_senses if options.disambiguation else 1)
                    swaps.append((index, match, terms is foreign))
                    cases.append(Ambiguity((lesson.definition,), senses))
        chosen = closest_senses(SentenceEncoder(settings.sense_encoder or settings.encoder), cases)
        synonyms: Mapping[tuple[str, str], tuple[str, ...]] = {sense[:2]: sense.synonyms for sense in self.senses}
        # From the right, so that the earlier positions stay true.
        for (index, match, translate), case, place in reversed(list(zip(swaps, cases, chosen, strict=True))):
            sense, text = case.senses[place], lessons[index].definition
            words = sense[1].split(", ") if translate else synonyms[sense]
            if words := [word for word in words if word != lessons[index].term]:
                text = text[: match.start] + self.random.choice(words) + text[match.end :]
                lessons[index] = replace(lessons[index], definition=text)
        return lessons
