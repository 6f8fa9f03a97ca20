"""The one training loop, for graph models, text adapters and dictionary pre-training."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from kgreason.errors import InputError
from kgreason.progress import progress
from kgreason.runs.checkpoint import Epoch
from kgreason.runs.schema import Schedule
from kgreason.runs.weights import Weights
from kgreason.storage import fingerprint, remove_drafts
from kgreason.text.trained import load_trained, trained_parameters, trained_weights
from kgreason.training.processes import Processes, repeatable
from kgreason.training.resume import State, read_state, state_path, write_state

_WARM_UP = 0.06
_SAVE_SECONDS = 120
_CPU_MICRO_BATCH = 16


@dataclass(frozen=True)
class Rate:
    """Another learning rate for the parameters under one prefix."""

    learning_rate: float
    frozen_epochs: int = 0


@dataclass(frozen=True)
class Task:
    label: str
    key: str
    """A hash of everything that decides the result. A killed task resumes under it, and a finished one is reused."""
    module: nn.Module
    lengths: NDArray[np.int64]
    """One per training example. Examples of similar length share a micro-batch, which saves padding."""
    loss: Callable[[NDArray[np.int64], int], Tensor]
    """The summed loss of these examples, at this step."""
    validate: Callable[[], tuple[float, float | None]]
    """Dev accuracy, and the edge-save ratio if there is one."""
    schedule: Schedule
    seed: int
    rates: Mapping[str, Rate] = field(default_factory=dict)
    score_start: bool = False
    """Whether the starting weights compete with the epochs."""


@dataclass(frozen=True)
class Fit:
    weights: Weights
    curve: list[Epoch]
    best_epoch: int


def fit(task: Task, processes: Processes) -> Fit:
    """Train, and leave the module in evaluation mode with the best epoch's weights, rounded to float16."""
    path = state_path(task.key)
    # A second process with the same task waits here, then finds it finished.
    with processes.exclusive(f"task-{task.key}", task.label):
        if processes.is_writer:
            remove_drafts(path.parent, path.name)
        state = processes.from_writer(read_state(task.key) if processes.is_writer else None) or State()
        if not state.finished:
            with repeatable():
                _Trainer(task, processes, state).run()
    weights = Weights(state.best)
    load_trained(task.module, weights)
    task.module.eval()
    return Fit(weights, state.curve, state.best_epoch)


def _seed(*parts: int) -> int:
    return int(fingerprint(parts)[:15], 16)


def epoch_batches(lengths: NDArray[np.int64], schedule: Schedule, seed: int) -> list[NDArray[np.int64]]:
    """Every example once, in a random order."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(lengths))
    if schedule.by_length:
        order = order[np.argsort(lengths[order], kind="stable")]
    batches = np.split(order, range(schedule.batch_size, len(order), schedule.batch_size))
    if schedule.by_length:
        random.shuffle(batches)
    return batches


class _Trainer:
    """Every step draws its randomness from the seed and its own number, so resuming needs no generator state."""

    def __init__(self, task: Task, processes: Processes, state: State) -> None:
        self.task, self.processes, self.state = task, processes, state
        self.parameters = trained_parameters(task.module)
        self.steps_per_epoch = math.ceil(len(task.lengths) / task.schedule.batch_size)
        groups: dict[Rate, list[nn.Parameter]] = {}
        for name, parameter in self.parameters.items():
            own = (rate for prefix, rate in task.rates.items() if name.startswith(prefix))
            groups.setdefault(next(own, Rate(task.schedule.learning_rate)), []).append(parameter)
        self.optimizer = torch.optim.AdamW(
            [{"params": members, "rate": rate} for rate, members in groups.items()],
            weight_decay=task.schedule.weight_decay,
            fused=True,
        )
        self.clock = self.saved = time.monotonic()
        if state.step:
            processes.note(f"{task.label}: resuming at step {state.step}.")
            state.restore(self.parameters, self.optimizer)

    def run(self) -> None:
        task, state = self.task, self.state
        if task.score_start and not state.curve:
            self._validate(0)
        while not state.finished:
            epoch, done = divmod(state.step, self.steps_per_epoch)
            batches = epoch_batches(task.lengths, task.schedule, _seed(task.seed, epoch))
            task.module.train()
            with progress(f"{task.label}, epoch {epoch + 1}/{task.schedule.epochs}", self.steps_per_epoch) as advance:
                advance(done)
                for batch in batches[done:]:
                    if time.monotonic() - self.saved > _SAVE_SECONDS:
                        self._save()
                    self._step(batch, epoch)
                    advance(1)
            self._validate(epoch + 1)
            waited = epoch + 1 - state.best_epoch
            state.finished = epoch + 1 == task.schedule.epochs or waited >= (task.schedule.patience or math.inf)
            self._save()

    def _step(self, examples: NDArray[np.int64], epoch: int) -> None:
        task, state = self.task, self.state
        torch.manual_seed(_seed(task.seed, state.step, self.processes.index))
        fraction = (state.step + 0.5) / (self.steps_per_epoch * task.schedule.epochs)
        scale = min(fraction / _WARM_UP, (1 - fraction) / (1 - _WARM_UP)) if task.schedule.decay else 1
        for group in self.optimizer.param_groups:
            group["lr"] = group["rate"].learning_rate * scale
            for parameter in group["params"]:
                parameter.grad = None
                parameter.requires_grad_(epoch >= group["rate"].frozen_epochs)
        learning = [parameter for parameter in self.parameters.values() if parameter.requires_grad]
        mine = np.array(self.processes.share(examples[np.argsort(task.lengths[examples], kind="stable")].tolist()))
        total = learning[0].new_zeros(())
        size = task.schedule.micro_batch_size or (_CPU_MICRO_BATCH if total.is_cpu else len(examples))
        for start in range(0, len(mine), size):
            loss = task.loss(mine[start : start + size], _seed(task.seed, state.step))
            (loss / len(examples)).backward()
            total += loss.detach()
        for parameter in self.parameters.values():
            parameter.requires_grad_(True)
        for parameter in learning:
            # An unused weight gets a zero, so that the update is the same however the batch was split.
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        self.processes.sum_([total, *(parameter.grad for parameter in learning if parameter.grad is not None)])
        loss_sum, norm = torch.stack([total, nn.utils.clip_grad_norm_(learning, 1)]).tolist()
        if not math.isfinite(loss_sum + norm):
            raise self._diverged("the loss is", state.step + 1)
        self.optimizer.step()
        state.step += 1
        state.loss += loss_sum

    def _diverged(self, what: str, step: int) -> InputError:
        advice = "No checkpoint was changed. Lower the learning rate."
        return InputError(f"{self.task.label}: {what} no longer finite, at step {step}. {advice}")

    def _validate(self, epoch: int) -> None:
        task, state = self.task, self.state
        # No loss follows an epoch's last update, and a weight can be too large for the float16 it is stored in.
        if not all(parameter.detach().half().isfinite().all() for parameter in self.parameters.values()):
            raise self._diverged("the weights are", state.step)
        task.module.eval()
        with torch.no_grad():
            accuracy, ratio = task.validate()
        if all(accuracy > earlier.dev_accuracy for earlier in state.curve):
            state.best, state.best_epoch = trained_weights(task.module).arrays, epoch
        self._count_time()
        loss = state.loss / len(task.lengths) if epoch else None
        state.curve.append(
            Epoch(epoch=epoch, loss=loss, dev_accuracy=accuracy, edge_save_ratio=ratio, seconds=state.seconds)
        )
        state.loss = state.seconds = 0
        figures = [f"loss {loss:.3f}"] if loss is not None else []
        figures += [f"dev {accuracy:.1%}"] + ([] if ratio in (None, 1) else [f"kept {ratio:.0%}"])
        self.processes.note(f"{task.label}, epoch {epoch}: {', '.join(figures)}")

    def _count_time(self) -> None:
        self.state.seconds -= self.clock - (now := time.monotonic())
        self.clock = now

    def _save(self) -> None:
        self._count_time()
        if self.processes.is_writer:
            write_state(self.task.key, self.state, self.parameters, self.optimizer)
        self.saved = time.monotonic()
