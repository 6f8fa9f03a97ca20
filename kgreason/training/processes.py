"""The processes that train together under `accelerate launch`, or the one that trains alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from kgreason import progress
from kgreason.devices import default_device
from kgreason.storage import locked

Item = TypeVar("Item")


@dataclass(frozen=True)
class Processes:
    index: int
    count: int

    @staticmethod
    def alone() -> "Processes":
        return Processes(0, 1)

    @staticmethod
    def launched() -> "Processes":
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return Processes.alone()
        from accelerate import PartialState

        # This joins the process group and gives each process its own GPU.
        state = PartialState(cpu=default_device().type != "cuda")
        return Processes(state.process_index, state.num_processes)

    @property
    def is_writer(self) -> bool:
        return self.index == 0

    def exclusive(self, key: str, work: str) -> AbstractContextManager[None]:
        """Keep out any other command that does the work `key`. The writer holds the lock for all."""
        return locked(key, work) if self.is_writer else nullcontext()

    def note(self, message: str) -> None:
        """Tell the user once, not once per process."""
        if self.is_writer:
            progress.note(message)

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        """This process's part. Nothing is repeated to make the parts equal."""
        return items[self.index :: self.count]

    def gather(self, items: list[Any]) -> list[Any]:
        if self.count == 1:
            return items
        from accelerate.utils import gather_object

        return gather_object(items)

    def from_writer(self, value: Item) -> Item:
        """The writer's value, for decisions that depend on its disk."""
        return self.gather([value] if self.is_writer else [])[0]

    def sum_(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.count > 1:
            from accelerate.utils import reduce

            totals = reduce(torch.cat([tensor.flatten() for tensor in tensors]), "sum")
            for tensor, total in zip(tensors, totals.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(total.view_as(tensor))


@contextmanager
def repeatable() -> Iterator[None]:
    """Make CUDA sum in a fixed order, so that a seed gives one result. CPU kernels here always do."""
    before = torch.are_deterministic_algorithms_enabled()
    if torch.cuda.is_available():
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        if torch.cuda.is_available():
            torch.use_deterministic_algorithms(before)
