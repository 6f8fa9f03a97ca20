"""Where a training task stands, in one file that is replaced whole."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from torch import nn
from torch.optim import Optimizer

from kgreason.runs.checkpoint import Epoch
from kgreason.storage import atomic, cache_path, fingerprint

_COUNTERS = ("step", "loss", "seconds", "best_epoch", "finished")
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


@dataclass
class State:
    step: int = 0
    loss: float = 0
    """Summed over this epoch so far, like `seconds`."""
    seconds: float = 0
    best_epoch: int = 0
    finished: bool = False
    curve: list[Epoch] = field(default_factory=list)
    best: dict[str, NDArray] = field(default_factory=dict)
    current: dict[str, NDArray] = field(default_factory=dict)
    """The float32 weights and Adam's moments, as they were read."""

    def restore(self, parameters: Mapping[str, nn.Parameter], optimizer: Optimizer) -> None:
        for name, parameter in parameters.items():
            parameter.data.copy_(torch.tensor(self.current[f"weight/{name}"]))
            if f"step/{name}" in self.current:
                moments = {
                    key: torch.tensor(self.current[f"{key}/{name}"], device=parameter.device) for key in _MOMENTS
                }
                optimizer.state[parameter] = moments
        self.current = {}


def state_path(key: str) -> Path:
    return cache_path("training", f"{key}.safetensors")


def write_state(key: str, state: State, parameters: Mapping[str, nn.Parameter], optimizer: Optimizer) -> None:
    arrays = {f"best/{name}": array for name, array in state.best.items()}
    if not state.finished:
        for name, parameter in parameters.items():
            for part, tensor in {"weight": parameter, **optimizer.state.get(parameter, {})}.items():
                arrays[f"{part}/{name}"] = tensor.detach().cpu().numpy()
    header = {name: getattr(state, name) for name in _COUNTERS} | {"curve": [e.model_dump() for e in state.curve]}
    with atomic(state_path(key)) as draft:
        draft.write_bytes(save(arrays, {"state": json.dumps(header), "checksum": _checksum(header, arrays)}))


def read_state(key: str) -> State | None:
    """None if there is none, or if it is damaged: starting again gives the same result."""
    try:
        with safe_open(state_path(key), "numpy") as file:
            metadata = file.metadata()
            header = json.loads(metadata["state"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (FileNotFoundError, SafetensorError, ValueError, KeyError):
        return None
    if metadata.get("checksum") not in (None, _checksum(header, arrays)):
        return None
    best = {name.removeprefix("best/"): arrays.pop(name) for name in list(arrays) if name.startswith("best/")}
    return State(curve=[Epoch(**epoch) for epoch in header.pop("curve")], best=best, current=arrays, **header)


def _checksum(header: Mapping[str, object], arrays: Mapping[str, NDArray]) -> str:
    return fingerprint(header, {name: zlib.crc32(array.tobytes()) for name, array in arrays.items()})
