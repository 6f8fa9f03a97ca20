"""FreeDict's bilingual dictionaries, in the dictd format: an index of byte ranges beside a gzip file of articles."""

import gzip
import re
import string
import zlib
from collections.abc import Iterator
from pathlib import Path

from kgreason.data.downloads import data_folders
from kgreason.errors import InputError
from kgreason.limits import MAX_UNPACKED_BYTES, check_limit

INSTALLED = Path("/usr/share/dictd")
_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_ABOUT_ITSELF = ("00database", "00-database")
_PRONUNCIATION = re.compile(r"\s+[/<].*")
_MARKUP = re.compile(r"^\d+\.\s*|<[^>]*>|\[[^\]]*\]")


def find_freedict(name: str) -> Path:
    """The index of a dictionary such as `freedict-eng-fra`."""
    places = [folder / "freedict" for folder in data_folders()] + [INSTALLED]
    for folder in places:
        if (index := folder / f"{name}.index").is_file():
            return index
    raise InputError(
        f"The dictionary {name} is not on this machine. Install Debian's dict-{name}, or put {name}.index and "
        f"{name}.dict.dz from freedict.org in {places[0]}."
    )


def articles_path(index: Path) -> Path:
    articles = index.with_suffix(".dict.dz")
    if not articles.is_file():
        raise InputError(f"{index.name} is only an index. Put its {articles.name} beside it.")
    return articles


def read_freedict(index: Path) -> Iterator[tuple[str, str]]:
    """Each sense as its headword and its translations, which commas separate."""
    try:
        with gzip.open(articles_path(index)) as file:
            articles = file.read(MAX_UNPACKED_BYTES + 1)
        check_limit(index.name, len(articles), MAX_UNPACKED_BYTES, "or more bytes", "Use a smaller dictionary.")
        for line in index.read_text("utf-8").splitlines():
            key, start, size = line.split("\t")[:3]
            if key.startswith(_ABOUT_ITSELF):
                continue
            title, *lines = articles[_number(start) : _number(start) + _number(size)].decode().splitlines()
            for sense in lines:
                # Examples and cross-references are indented.
                if not sense.startswith(" ") and (translations := " ".join(_MARKUP.sub("", sense).split())):
                    yield _PRONUNCIATION.sub("", title).strip(), translations
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{index.name} and its articles are not a whole dictd dictionary. Get them again.") from error


def _number(digits: str) -> int:
    return sum(_DIGITS.index(digit) * 64**place for place, digit in enumerate(reversed(digits)))
