"""Real processes to kill or starve. They fork from one server that has imported torch, which makes them cheap."""

import multiprocessing
import os
import re
import signal
import sys
from contextlib import redirect_stderr
from io import StringIO

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL, fork and resource limits")
_PRELOAD = [
    "tests.children",
    "kgreason.training.sweep",
    "kgreason.graph.kernels",
    "pandas",
    "peft",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
]
_PATIENCE = 300


class Child:
    """Runs `work(*arguments)` with `home` as its cache, after each of `faults`, a function and its arguments."""

    def __init__(self, home, work, *arguments, faults=()):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOAD)
        self.pipe, far_end = context.Pipe(duplex=False)
        self.process = context.Process(target=_run, args=(far_end, home, work, arguments, faults), daemon=True)
        self.process.start()
        far_end.close()

    def wait(self):
        """Sets `result`, which may be an exception, and `notes`. Both are None if the process was killed."""
        self.result = self.notes = None
        try:
            assert self.pipe.poll(_PATIENCE), "the process hangs"
            self.result, self.notes = self.pipe.recv()
        except EOFError:
            self.process.join()
            assert self.process.exitcode == -signal.SIGKILL
        finally:
            self.process.kill()
            self.process.join()
        return self

    @property
    def killed(self):
        return self.notes is None


def _run(pipe, home, work, arguments, faults):
    os.environ["KGREASON_HOME"] = str(home)
    with redirect_stderr(StringIO()) as notes:
        for fault, *options in faults:
            fault(*options)
        try:
            result = work(*arguments)
        except Exception as error:
            result = error
    pipe.send((result, notes.getvalue()))


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_step(label, step):
    """When a progress bar whose label matches has counted `step` units."""
    from kgreason import progress

    progress._listener.set(lambda now, done, _: re.search(label, now) and done == step and die())


def die_before_renaming(pattern, spared=0):
    """With a draft fully written, just before it takes a name that matches, after `spared` such drafts."""
    lives = iter(range(spared))

    def watch(event, arguments):
        if event == "os.rename" and re.search(pattern, str(arguments[1])) and next(lives, None) is None:
            die()

    sys.addaudithook(watch)


def save_at_every_step():
    from kgreason.training import loop

    loop._SAVE_SECONDS = -1


def log_notes(path):
    """For a process that will not live to send them."""
    sys.stderr = path.open("w", buffering=1)


def fill_disk(size):
    """No file can grow past `size` bytes."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def drafts(folder):
    return list(folder.rglob(".*.draft"))


def slow_build(key, log, barrier):
    from kgreason.storage import cached

    def build(folder):
        with log.open("a") as file:
            file.write("built\n")
        for number in range(200):
            (folder / str(number)).write_text("part")

    barrier.wait()
    return len(list(cached("things", key, build).iterdir()))


def cache_bytes(key, size):
    from kgreason.storage import cached

    return (cached("things", key, lambda folder: (folder / "data").write_bytes(b"x" * size)) / "data").stat().st_size


def cache_vectors(texts):
    import numpy as np

    from kgreason.text.vector_cache import VectorCache

    return VectorCache("lengths", np.int8).get(texts, lambda rows: np.array([[len(texts[r])] * 512 for r in rows]))


def train_together(barrier, recipe, out):
    from kgreason.training.sweep import train

    barrier.wait()
    return train(recipe, out=out)


def barrier(parties):
    return multiprocessing.get_context("forkserver").Barrier(parties, timeout=_PATIENCE)
