"""95% intervals."""

import numpy as np
from numpy.typing import NDArray

from kgreason.runs.summary import Estimate

_Z = 1.96


def proportion(outcomes: NDArray[np.bool_]) -> Estimate:
    """With Wilson's interval."""
    n, share = len(outcomes), float(outcomes.mean())
    centre, half = share + _Z**2 / (2 * n), _Z * (share * (1 - share) / n + _Z**2 / (4 * n**2)) ** 0.5
    return Estimate(share, max(0, (centre - half) / (1 + _Z**2 / n)), min(1, (centre + half) / (1 + _Z**2 / n)))


def mean(values: NDArray) -> Estimate:
    """With the normal interval."""
    value, half = float(values.mean()), float(_Z * values.std() / max(1, len(values) - 1) ** 0.5)
    return Estimate(value, value - half, value + half)


def paired_gain(before: NDArray[np.bool_], after: NDArray[np.bool_]) -> Estimate:
    """The difference of two accuracies on the same questions, with Bonett and Price's interval for small counts."""
    n = len(before) + 2
    fixed, broken = (int((after & ~before).sum()) + 1) / n, (int((before & ~after).sum()) + 1) / n
    half = _Z * ((fixed + broken - (fixed - broken) ** 2) / n) ** 0.5
    return Estimate(float(after.mean() - before.mean()), max(-1, fixed - broken - half), min(1, fixed - broken + half))
