"""Vectors remembered by the text they came from, so that an encoder runs once per text, or never."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from kgreason.errors import InputError
from kgreason.storage import STARTER, atomic, cache_path

SHIPPED = STARTER / "vectors"
_SQL_VARIABLES = 900


def text_keys(texts: Iterable[str]) -> NDArray[np.int64]:
    """A stable 64-bit hash of each text."""
    return np.frombuffer(b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "<i8")


class VectorCache:
    """One flat vector per text. `namespace` must change whenever the function from text to vector does."""

    def __init__(self, namespace: str, dtype: type[np.generic]) -> None:
        self.namespace = namespace
        self.dtype = dtype

    def missing(self, texts: Sequence[str]) -> list[int]:
        """Positions of the texts that would need the encoder."""
        keys = text_keys(texts).tolist()
        known = self._read(keys)
        return [position for position, key in enumerate(keys) if key not in known]

    def get(self, texts: Sequence[str], compute: Callable[[list[int]], NDArray[Any]]) -> NDArray[Any]:
        """The vectors `[len(texts), width]`. `compute` gets the positions of distinct texts not seen before."""
        keys = text_keys(texts).tolist()
        known = self._read(keys)
        new = {key: position for position, key in enumerate(keys) if key not in known}
        if new:
            rows = compute(list(new.values())).astype(self.dtype)
            known.update(zip(new, map(bytes, rows), strict=True))
            self._write((key, known[key]) for key in new)
        return np.frombuffer(bytearray().join(known[key] for key in keys), self.dtype).reshape(len(keys), -1)

    def export(self, folder: Path) -> None:
        """Write this machine's entries in the form that the starter ships."""
        with self._connect() as database:
            keys, rows = zip(*database.execute("SELECT key, vector FROM vectors ORDER BY key"), strict=True)
        vectors = np.frombuffer(b"".join(rows), self.dtype).reshape(len(keys), -1)
        with atomic(folder / f"{self.namespace}.safetensors") as draft:
            save_file({"keys": np.array(keys), "vectors": vectors}, draft)

    def _read(self, keys: list[int]) -> dict[int, bytes]:
        shipped = _shipped(SHIPPED / f"{self.namespace}.safetensors")
        known = {key: shipped[key] for key in keys if key in shipped}
        wanted = iter(sorted(set(keys) - known.keys()))
        with self._connect() as database:
            while chunk := list(islice(wanted, _SQL_VARIABLES)):
                marks = ",".join("?" * len(chunk))
                known.update(database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", chunk))
        return known

    def _write(self, rows: Iterable[tuple[int, bytes]]) -> None:
        with self._connect() as database, database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        path = cache_path("vectors", f"{self.namespace}.sqlite")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, timeout=600)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, vector BLOB)")
                yield database
        except sqlite3.OperationalError as error:
            raise InputError(f"Cannot use the cache {path}: {error}. Free space there, or set KGREASON_HOME.") from None
        except sqlite3.DatabaseError:
            raise InputError(f"The cache {path} is damaged. Delete it, and it will be computed again.") from None


@cache
def _shipped(path: Path) -> dict[int, bytes]:
    if not path.exists():
        return {}
    stored = load_file(path)
    return dict(zip(stored["keys"].tolist(), map(bytes, stored["vectors"]), strict=True))
