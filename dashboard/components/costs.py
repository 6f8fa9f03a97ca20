"""What preparing a question set will download, and roughly how long it takes. Said before anything starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil

from kgreason.data.downloads import RemoteFile
from kgreason.runs.settings import RunSettings
from kgreason.text.pretrained import is_downloaded

_ENCODER_MEGABYTES = {
    "all-MiniLM-L6-v2": 90,
    "all-MiniLM-L12-v2": 135,
    "all-mpnet-base-v2": 440,
    "bert-base-uncased": 440,
    "bert-large-uncased": 1350,
    "roberta-base": 500,
    "roberta-large": 1420,
}
# Rough rates, for an ordinary connection and two cores. Indexing a downloaded graph is counted in the first.
_MEGABYTES_PER_SECOND = 2.5
_SECONDS_PER_QUESTION = 0.05
_USUAL_QUESTIONS = 1250


@dataclass(frozen=True)
class Cost:
    files: Sequence[RemoteFile]
    encoders: Sequence[str]
    seconds: float
    """Without the downloads."""

    @property
    def is_slight(self) -> bool:
        return not (self.files or self.encoders) and self.seconds < 45

    @property
    def megabytes(self) -> float:
        return sum(file.size for file in self.files) / 1e6 + sum(_megabytes(name) or 0 for name in self.encoders)

    def headline(self, bound: str = "") -> str:
        unknown = "at least " if any(_megabytes(name) is None for name in self.encoders) else bound
        download = f"Downloads {unknown}{ceil(self.megabytes):,} MB" if self.files or self.encoders else "No download"
        return f"{download}, roughly {ceil((self.seconds + self.megabytes / _MEGABYTES_PER_SECOND) / 60)} min"

    def items(self) -> list[str]:
        return [
            *(f"{file.path}, {file.size / 1e6:,.1f} MB, from {file.url.split('/')[2]}" for file in self.files),
            *(
                f"The encoder {name}, {f'{size:,} MB, ' if (size := _megabytes(name)) else ''}from Hugging Face"
                for name in self.encoders
            ),
        ]


def encoders_of(models: Iterable[RunSettings]) -> list[str]:
    """Those that new text needs."""
    return list(dict.fromkeys(name for settings in models for name in settings.encoders))


def missing_encoders(models: Iterable[RunSettings]) -> list[str]:
    return [name for name in encoders_of(models) if not is_downloaded(name)]


def running_seconds(models: Iterable[RunSettings], questions: int | None) -> float:
    """An encoder costs in proportion to its size, on top of the graph model."""
    scale = sum(1 + (_megabytes(settings.encoder.name) or 500) / 400 for settings in models)
    return (questions or _USUAL_QUESTIONS) * _SECONDS_PER_QUESTION * scale


def _megabytes(encoder: str) -> int | None:
    return _ENCODER_MEGABYTES.get(encoder.rpartition("/")[2])
