"""What a checkpoint records about itself, in `checkpoint.json`."""

import base64
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from kgreason.runs.schema import Settings
from kgreason.runs.settings import RunSettings, Sizes

FORMAT = 1


class GraphRecord(Settings):
    source: str
    """A name or a path that opens the graph again."""
    name: str
    fingerprint: str
    relations: tuple[str, ...]


class Metrics(Settings):
    """Measured with the stored float16 weights, on the graph that the checkpoint records."""

    name: str
    fingerprint: str
    questions: int
    accuracy: float
    edge_save_ratio: float | None
    """Kept triples over retrieved triples, or None if there were none."""
    truncated: int
    """Questions that the encoder could not read whole."""
    coverage: float | None = None
    """The share of correct choices with an answer concept within the model's hops of a question concept."""
    controls: dict[str, float] = {}
    correct: str
    """One bit per question, in base64, for paired comparisons."""

    def outcomes(self) -> NDArray[np.bool_]:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.correct), np.uint8), count=self.questions) > 0


def pack_outcomes(correct: NDArray[np.bool_]) -> str:
    return base64.b64encode(np.packbits(correct).tobytes()).decode()


class Epoch(Settings):
    epoch: int
    """0 is the weights that the run started from."""
    loss: float | None
    dev_accuracy: float
    edge_save_ratio: float | None = None
    seconds: float


class Record(Settings):
    format: int = FORMAT
    name: str
    key: str
    """A hash of the settings and of the content of everything that the run read."""
    settings: RunSettings
    sizes: Sizes
    graph: GraphRecord
    train_name: str
    train_fingerprint: str
    train_questions: int
    weights: str | None
    """The hash that names the weights file, or None where only the metrics were kept."""
    adapters: dict[str, str] = {}
    """Hashes of shared adapters by role: `text` and `dictionary`."""
    encoders: dict[str, str] = {}
    """Hashes of the content of the encoders that were read from folders, by folder."""
    dictionary: str | None = None
    """A hash of the dictionary that words were looked up in."""
    metrics: dict[str, Metrics]
    """By split: `dev`, and `test` if the recipe has one."""
    pretraining: dict[str, float] = {}
    """What dictionary pre-training measured."""
    curve: list[Epoch]
    best_epoch: int
    seconds: float
    """Of the model's own training, without preparation and shared adapters."""
    device: str
    created: datetime
