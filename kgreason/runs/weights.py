"""Trained weights as safetensors, named by the hash of their content."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from kgreason.errors import InputError
from kgreason.storage import atomic


@dataclass(frozen=True, eq=False)
class Weights:
    arrays: dict[str, NDArray[np.float16]]

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name}{array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def save(self, folder: Path) -> None:
        with atomic(weights_path(folder, self.hash)) as draft:
            draft.write_bytes(save(self.arrays))


def weights_path(folder: Path, content_hash: str) -> Path:
    return folder / f"{content_hash}.safetensors"


def read_weights(path: Path) -> Weights:
    try:
        weights = Weights(load_file(path))
    except FileNotFoundError:
        raise InputError(f"The weights file {path} is missing. Restore it, or train the checkpoint again.") from None
    except SafetensorError:
        weights = None
    if weights is None or weights.hash != path.stem:
        raise InputError(f"The weights file {path} is damaged. Restore it, or train the checkpoint again.")
    return weights
