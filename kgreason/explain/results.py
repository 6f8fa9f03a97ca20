"""Results on disk, named by the content that they came from. Those shipped with the starter are looked up first."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from kgreason.data.question import Question, QuestionSet
from kgreason.explain.explanation import FORMAT, Explanation
from kgreason.graph.retrieval import retrieval_version
from kgreason.runs.store import Checkpoint
from kgreason.runs.summary import Summary, read_summary, write_summary
from kgreason.storage import STARTER, atomic, cache_path, fingerprint
from kgreason.text.entries import dictionary_fingerprint
from kgreason.text.pretrained import identity

SHIPPED = STARTER / "results"
_VERSION = 3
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


class Results:
    """The places of one checkpoint's results on one graph."""

    def __init__(self, checkpoint: Checkpoint, graph_fingerprint: str) -> None:
        settings = checkpoint.record.settings
        dictionary = settings.dictionary.injection != "none" and dictionary_fingerprint(settings.dictionary)
        encoders = [identity(settings.encoder.name), identity(settings.retrieval.concept_encoder)]
        versions = _VERSION, FORMAT, retrieval_version()
        self.graph_fingerprint = graph_fingerprint
        self._key = fingerprint(versions, checkpoint.fingerprint, graph_fingerprint, dictionary, encoders)

    def explanation(self, question: Question) -> Stored[Explanation]:
        return Stored(
            f"explanation-{fingerprint(self._key, question.text, question.choices)}.json.gz",
            lambda path: Explanation.from_json(gzip.decompress(path.read_bytes())),
            lambda value, path: path.write_bytes(gzip.compress(value.to_json().encode(), 1, mtime=0)),
        )

    def summary(self, questions: QuestionSet) -> Stored[Summary]:
        return Stored(f"summary-{fingerprint(self._key, questions.fingerprint)}.parquet", read_summary, write_summary)

    def measure(self, kind: type[T], questions: QuestionSet, *settings: object) -> Stored[T]:
        """For a dataclass of `measures`."""
        adapter = TypeAdapter(kind)
        return Stored(
            f"{kind.__name__.lower()}-{fingerprint(self._key, questions.fingerprint, settings)}.json",
            lambda path: adapter.validate_json(path.read_bytes()),
            lambda value, path: path.write_bytes(adapter.dump_json(value)),
        )
