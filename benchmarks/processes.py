"""Timing whole processes, with their peak memory. It needs Linux or macOS."""

import importlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from resource import struct_rusage
from tempfile import TemporaryDirectory, TemporaryFile
from unittest.mock import patch

from benchmarks.timing import Row
from kgreason.errors import InputError
from kgreason.storage import home


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak: str
    output: str

    def row(self, work: str, reference: str = "", other: "Usage | None" = None, target: str = "") -> Row:
        remark = f"peak {self.peak}" + (f", against {other.peak}" if other else "")
        return Row(work, self.seconds, reference, other and other.seconds, target, remark)


def megabytes(usage: struct_rusage) -> str:
    return f"{usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e6:,.0f} MB"


def python(*arguments: object, repeats: int = 1) -> Usage:
    """The median time of new interpreters. A child's peak is never below its parent's, so call this before torch."""
    times = []
    for _ in range(repeats):
        with TemporaryFile() as output, TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            times.append(time.perf_counter() - start)
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0), errors.seek(0)
            text, complaint = output.read().decode(), errors.read().decode()
        if process.returncode == 2:
            raise InputError(complaint.splitlines()[-1].removeprefix("Error: "))
        if process.returncode:
            raise RuntimeError(complaint)
    return Usage(statistics.median(times), megabytes(usage), text)


def kgreason(*arguments: object, repeats: int = 1) -> Usage:
    return python("-m", "kgreason", *arguments, repeats=repeats)


@contextmanager
def empty_caches() -> Iterator[Path]:
    """A new `KGREASON_HOME`, in which the data that was downloaded earlier is still found."""
    data = os.environ.get("KGREASON_DATA") or str(home() / "data")
    with TemporaryDirectory() as folder, patch.dict(os.environ, KGREASON_HOME=folder, KGREASON_DATA=data):
        yield Path(folder)


def run_topic(topic: str) -> list[Row]:
    return importlib.import_module(f"benchmarks.{topic}").run()
