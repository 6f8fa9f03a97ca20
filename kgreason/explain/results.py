"""Results on disk, named by the content that they came from. Those shipped with the starter are looked up first."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from kgreason.storage import STARTER, atomic, cache_path

SHIPPED = STARTER / "results"
VERSION = 1
"""Raised whenever the same checkpoint, graph and questions would give a different result."""

T = TypeVar("T")


@dataclass(frozen=True)
class Stored(Generic[T]):
    """One result's place, whether or not it has been computed."""

    name: str
    read: Callable[[Path], T]
    write: Callable[[T, Path], object]

    @property
    def path(self) -> Path:
        return shipped if (shipped := SHIPPED / self.name).exists() else cache_path("results", self.name)

    def get(self) -> T | None:
        return self.read(path) if (path := self.path).exists() else None

    def put(self, value: T) -> T:
        with atomic(cache_path("results", self.name)) as draft:
            self.write(value, draft)
        return value

    def get_or(self, compute: Callable[[], T]) -> T:
        return self.get() or self.put(compute())
