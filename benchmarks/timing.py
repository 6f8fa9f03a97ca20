"""What every benchmark shares: a timer and a row of the results table."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measurement beside its reference from the same run. Times are in seconds."""

    work: str
    seconds: float
    reference: str = ""
    reference_seconds: float | None = None
    target: str = ""
    remark: str = ""


def median_seconds(work: Callable[[], object], repeats: int = 5, warm_up: int = 1) -> float:
    for _ in range(warm_up):
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
