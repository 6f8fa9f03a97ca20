"""Princeton WordNet's synsets, read from its dictionary files."""

import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kgreason.data.downloads import RemoteFile, fetch, locate
from kgreason.storage import cached, file_fingerprint

ARCHIVE = RemoteFile(
    "wordnet/wn3.1.dict.tar.gz",
    "https://wordnetcode.princeton.edu/wn3.1.dict.tar.gz",
    "3f7d8be8ef6ecc7167d39b10d66954ec734280b5bdcd57f7d9eafe429d11c22a",
    16_358_468,
)
PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}


class Pointer(NamedTuple):
    symbol: str  # "@" for a hypernym, "#p" for the whole that this is part of, and so on: see wninput(5WN)
    target: str  # a synset's id
    words: tuple[int, int] | None  # positions in the two synsets' lemmas, if it links words rather than meanings


@dataclass(frozen=True, slots=True)
class Synset:
    """One meaning. The three tuples about lemmas are aligned."""

    id: str
    part_of_speech: str  # noun, verb, adj or adv
    lemmas: tuple[str, ...]  # with spaces, in WordNet's letter case
    senses: tuple[int, ...]  # 0 where this is the lemma's most frequent meaning as this part of speech, then 1, ...
    counts: tuple[int, ...]  # how often the lemma has this meaning in WordNet's tagged texts
    gloss: str  # the definition, then any examples in double quotes
    pointers: tuple[Pointer, ...]


def installed_wordnet() -> Path | None:
    """An unpacked copy: in a data folder, else at WordNet's own `WNSEARCHDIR`, else Debian's wordnet-base."""
    if nouns := locate("wordnet/data.noun") or locate("wordnet/dict/data.noun"):
        return nouns.parent
    folder = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))
    return folder if (folder / "data.noun").exists() else None


def find_wordnet() -> Path:
    """The folder of an installed WordNet, else of version 3.1, which is downloaded if need be."""
    if folder := installed_wordnet():
        return folder
    archive = fetch(ARCHIVE)

    def unpack(folder: Path) -> None:
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")

    return cached("wordnet", file_fingerprint(archive), unpack) / "dict"


def read_synsets(folder: Path) -> dict[str, Synset]:
    """All synsets by id. The format is that of wndb(5WN)."""
    counts = {}
    for key, sense, count in map(str.split, _lines(folder / "cntlist.rev")):
        word, kind = key.split("%")
        counts[word, " nvara"[int(kind[0])], int(sense) - 1] = int(count)
    synsets = {}
    for letter, part in PARTS_OF_SPEECH.items():
        meanings = {row[0]: row[-int(row[2]) :] for row in map(str.split, _lines(folder / f"index.{part}"))}
        for line in _lines(folder / f"data.{part}"):
            data, _, gloss = line.partition("|")
            offset, _, _, size, *rest = data.split()
            end = 2 * int(size, 16)
            words = [word.partition("(")[0] for word in rest[:end:2]]  # adjectives may end in a marker: "(p)"
            senses = tuple(meanings[word.lower()].index(offset) for word in words)
            synsets[letter + offset] = Synset(
                id=letter + offset,
                part_of_speech=part,
                lemmas=tuple(word.replace("_", " ") for word in words),
                senses=senses,
                counts=tuple(counts.get((w.lower(), letter, s), 0) for w, s in zip(words, senses, strict=True)),
                gloss=gloss.strip(),
                pointers=tuple(_pointer(*rest[at : at + 4]) for at in range(end + 1, end + 4 * int(rest[end]), 4)),
            )
    return synsets


def _pointer(symbol: str, offset: str, letter: str, words: str) -> Pointer:
    source, target = divmod(int(words, 16), 256)
    return Pointer(symbol, letter.replace("s", "a") + offset, (source - 1, target - 1) if source else None)


def _lines(path: Path) -> Iterator[str]:
    """A file's lines without the licence, which is indented."""
    return (line for line in path.read_text("utf-8").splitlines() if not line.startswith(" "))
