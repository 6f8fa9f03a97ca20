"""Training without dropout, watched from inside. As a script, it is what a launcher starts in place of train.py."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from kgreason.training import inputs, sweep
from kgreason.training.inputs import Inputs


@contextmanager
def watched():
    """Yields each step's gradient, the questions read in training and in evaluation, and the checkpoints saved."""
    seen = {"gradients": [], "trained": [], "evaluated": [], "saved": []}
    batch, save = Inputs.batch, sweep.save_checkpoint

    def on_step(optimizer, *_):
        seen["gradients"].append(torch.cat([p.grad.flatten() for g in optimizer.param_groups for p in g["params"]]))

    def on_batch(self, questions, device):
        seen["trained" if torch.is_grad_enabled() else "evaluated"].extend(map(int, questions))
        return batch(self, questions, device)

    def on_save(root, record, *rest):
        seen["saved"].append(record.name)
        return save(root, record, *rest)

    with (
        register_optimizer_step_pre_hook(on_step),
        patch.object(torch.nn.Dropout, "forward", lambda self, values: values),
        patch.object(Inputs, "batch", on_batch),
        patch.object(sweep, "save_checkpoint", on_save),
        # Small enough that there are several evaluation batches to share.
        patch.dict(inputs._BATCH_COST, cpu=700),
    ):
        yield seen


if __name__ == "__main__":
    from kgreason.cli.main import main

    with watched() as seen:
        try:
            main(["train", *sys.argv[2:]])
        finally:
            torch.save(seen, Path(sys.argv[1]) / f"seen{os.environ['RANK']}.pt")
