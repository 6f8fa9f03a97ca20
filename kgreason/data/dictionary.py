"""Dictionaries as lists of senses: WordNet, FreeDict, the starter's glossary, or a table of term and definition."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kgreason.data.freedict import articles_path, find_freedict, read_freedict
from kgreason.data.tables import read_columns
from kgreason.data.wordnet import PARTS_OF_SPEECH, Synset, find_wordnet, read_synsets
from kgreason.errors import InputError
from kgreason.limits import MAX_CHOICE_CHARACTERS, check_limit
from kgreason.storage import STARTER, file_fingerprint, fingerprint

COLUMNS = {
    "term": ("term", "word", "entry", "headword", "lemma", "concept", "name"),
    "definition": ("definition", "meaning", "description", "gloss", "translation"),
}
_FREEDICT_NAME = re.compile(r"freedict-[a-z]{3}-[a-z]{3}")
_WORDNET_FILES = ["cntlist.rev", *(f"{kind}.{part}" for kind in ("data", "index") for part in PARTS_OF_SPEECH.values())]
_ANTONYM = "!"


class Sense(NamedTuple):
    """One meaning of one term."""

    term: str
    definition: str
    frequency: int = 0  # of this meaning, in WordNet's tagged texts
    synonyms: tuple[str, ...] = ()
    antonyms: tuple[tuple[str, str], ...] = ()  # each with its definition


@dataclass(frozen=True)
class Dictionary:
    """A dictionary that was found, and has not been read yet."""

    path: Path
    files: tuple[Path, ...]
    reader: Callable[[Path], list[Sense]]

    @property
    def fingerprint(self) -> str:
        return fingerprint([file_fingerprint(file) for file in self.files])

    def senses(self) -> list[Sense]:
        """All senses. Those of one term come with the most frequent first."""
        senses = list(dict.fromkeys(self.reader(self.path)))
        if not senses:
            raise InputError(f"The dictionary {self.path} has no entries.")
        return senses


def is_bilingual(source: str) -> bool:
    return bool(_FREEDICT_NAME.fullmatch(source)) or Path(source).suffix == ".index"


def find_dictionary(source: str) -> Dictionary:
    """From `wordnet`, `starter`, a name such as `freedict-eng-fra`, a WordNet folder, a dictd index or a table."""
    if source == "wordnet":
        path = find_wordnet()
    elif source == "starter":
        path = STARTER / "glossary.csv"
    elif _FREEDICT_NAME.fullmatch(source):
        path = find_freedict(source)
    else:
        path = Path(source).expanduser()
    if path.is_dir():
        if missing := [name for name in _WORDNET_FILES if not (path / name).is_file()]:
            raise InputError(f"{path} is not a WordNet folder: it has no {missing[0]}. Give WordNet's dict folder.")
        return Dictionary(path, tuple(path / name for name in _WORDNET_FILES), _wordnet_senses)
    if not path.is_file():
        raise InputError(
            f"There is no dictionary {source!r}. Give wordnet, starter, a name such as freedict-eng-fra, "
            "a WordNet folder, or a file with the columns term and definition."
        )
    if path.suffix == ".index":
        return Dictionary(path, (path, articles_path(path)), _freedict_senses)
    return Dictionary(path, (path,), _table_senses)


def _table_senses(path: Path) -> list[Sense]:
    columns = read_columns(path, COLUMNS)
    for name, cells in columns.items():
        check_limit(
            f"A {name} in {path.name}", max(map(len, cells)), MAX_CHOICE_CHARACTERS, "characters", "Shorten it."
        )
    return list(map(Sense, columns["term"], columns["definition"]))


def _freedict_senses(index: Path) -> list[Sense]:
    return [Sense(term, translations) for term, translations in read_freedict(index)]


def _wordnet_senses(folder: Path) -> list[Sense]:
    try:
        synsets = read_synsets(folder)
        ranked = [
            ((-synset.counts[place], synset.senses[place]), _sense(synset, place, synsets))
            for synset in synsets.values()
            for place in range(len(synset.lemmas))
        ]
    except (ValueError, LookupError) as error:
        raise InputError(f"The WordNet files in {folder} are damaged. Install or unpack them again.") from error
    return [sense for _, sense in sorted(ranked, key=lambda pair: pair[0])]


def _sense(synset: Synset, place: int, synsets: dict[str, Synset]) -> Sense:
    antonyms = tuple(
        (synsets[pointer.target].lemmas[pointer.words[1]], _definition(synsets[pointer.target]))
        for pointer in synset.pointers
        if pointer.symbol == _ANTONYM and pointer.words and pointer.words[0] == place
    )
    synonyms = synset.lemmas[:place] + synset.lemmas[place + 1 :]
    return Sense(synset.lemmas[place], _definition(synset), synset.counts[place], synonyms, antonyms)


def _definition(synset: Synset) -> str:
    """The gloss without its examples, which mostly contain the word itself."""
    return synset.gloss.partition('; "')[0].strip("; ")
