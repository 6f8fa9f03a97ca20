"""The checkpoints on disk now, and the models loaded from them."""

import gc
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from threading import Thread
from weakref import WeakSet

import streamlit as st

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.explain.model import Model
from kgreason.runs.store import RECORD, SHIPPED, Checkpoint, checkpoint_names, local_root, open_checkpoint

_warmed: WeakSet[Model] = WeakSet()
_reading: WeakSet[Model] = WeakSet()


@dataclass(frozen=True)
class Catalog:
    checkpoints: Mapping[str, Checkpoint]
    damaged: Mapping[str, str]
    """Why each of the others cannot be read."""

    @property
    def runnable(self) -> dict[str, Checkpoint]:
        return {name: found for name, found in self.checkpoints.items() if found.record.weights is not None}

    def without_selection(self, checkpoint: Checkpoint) -> Checkpoint | None:
        """The same backbone, trained separately without a selector."""
        return self.runnable.get(checkpoint.name.replace("-ibks", "")) if checkpoint.record.settings.selects else None


def read_catalog() -> Catalog:
    """Looks at the disk every time, so that a checkpoint that training has just written appears."""
    paths = [path for root in (SHIPPED, local_root()) for path in root.glob(f"*/*/{RECORD}")]
    return _read(tuple((str(path), path.stat().st_mtime_ns) for path in paths))


@lru_cache(1)
def _read(state: tuple[tuple[str, int], ...]) -> Catalog:
    checkpoints, damaged = {}, {}
    for name in checkpoint_names():
        try:
            checkpoints[name] = open_checkpoint(name)
        except InputError as error:
            damaged[name] = str(error)
    return Catalog(checkpoints, damaged)


def label(checkpoint: Checkpoint) -> str:
    return checkpoint.name + (f" ({place(checkpoint)})" if checkpoint.is_local else "")


def place(checkpoint: Checkpoint) -> str:
    if checkpoint.replaces_shipped:
        return "yours, replaces shipped"
    return "yours" if checkpoint.is_local else "shipped"


def load_model(checkpoint: Checkpoint, graph: str, relations: tuple[tuple[str, str | None], ...]) -> Model:
    """Shared by all tabs. A model holds no edits, and a refreshed checkpoint gives a new one."""
    return _model(str(checkpoint.folder), checkpoint.fingerprint, graph, relations, checkpoint)


@st.cache_resource(max_entries=8, show_spinner=False)
def _model(folder: str, fingerprint: str, graph: str, relations: tuple, _checkpoint: Checkpoint) -> Model:
    return Model(_checkpoint, graph, dict(relations))


def is_warm(model: Model) -> bool:
    return model in _warmed


def warm_up(models: list[Model], question: Question | None = None) -> None:
    """Load torch and the models behind the screen, for the first edit or, without a question, while a person types."""

    def work(cold: list[Model]) -> None:
        for model in cold:
            # The page reports a fault when the model is needed.
            with suppress(InputError):
                model.warm_up(question)
        # Torch's million objects would make every full collection a visible pause.
        if is_first:
            gc.freeze()

    is_first, started = not (_warmed or _reading), _warmed if question else _reading
    if cold := [model for model in models if model not in started]:
        started.update(cold)
        Thread(target=work, args=(cold,), daemon=True).start()
