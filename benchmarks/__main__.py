"""`python -m benchmarks [TOPIC]...` prints the table that the docs hold. A topic is a file here that defines `run`."""

import os
import platform
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.processes import run_topic
from benchmarks.timing import Row
from kgreason.errors import InputError
from kgreason.runs.tables import Table

COLUMNS = ("Work", "Time", "Against", "Its time", "Ratio", "Target", "Remark")


def topics() -> list[str]:
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    return [file.stem for file in files if "\ndef run(" in file.read_text(encoding="utf-8")]


def duration(seconds: float) -> str:
    return (
        f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 999 else f"{seconds:.0f} s"
    )


def cells(row: Row) -> list[str]:
    compared = ["", ""]
    if row.reference_seconds is not None:
        gain = row.reference_seconds / row.seconds
        factor, words = (gain, "faster") if gain >= 1 else (1 / gain, "the time")
        compared = [duration(row.reference_seconds), f"{factor:,.{1 if factor < 100 else 0}f}x {words}"]
    return [row.work, duration(row.seconds), row.reference, *compared, row.target, row.remark]


def main(chosen: list[str]) -> None:
    if unknown := sorted(set(chosen) - set(topics())):
        sys.exit(f"There is no topic {unknown[0]!r}. The topics are {', '.join(topics())}.")
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    failed = []
    for topic in chosen or topics():
        try:
            # A new process, so that no topic finds another's imports, memory or models.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                rows = pool.submit(run_topic, topic).result()
            if not rows:
                raise InputError("It has nothing to measure on this machine.")
            print("\n" + Table(topic, COLUMNS, [cells(row) for row in rows]).markdown(), flush=True)
        except InputError as error:
            print(f"\n### {topic}\n\nNot run: {error}", flush=True)
        except Exception:
            traceback.print_exc()
            failed.append(topic)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
