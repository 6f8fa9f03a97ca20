"""The CPU loops behind `sparse`. They fuse gather, multiply and reduce, so no edges-by-width array exists."""

import numba
from numpy.typing import NDArray

# Reassociation lets the sums vectorise. NaN and infinity keep their meaning, so a diverged loss is still seen.
_compile = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


@_compile
def dot(a: NDArray, b: NDArray, i: NDArray, j: NDArray, out: NDArray) -> None:
    for edge in range(len(i)):
        u, v = i[edge], j[edge]
        for head in range(a.shape[1]):
            total = out[edge, head]
            for k in range(a.shape[2]):
                total += a[u, head, k] * b[v, head, k]
            out[edge, head] = total


@_compile
def weighted_sum(w: NDArray, b: NDArray, i: NDArray, j: NDArray, out: NDArray) -> None:
    for edge in range(len(i)):
        u, v = i[edge], j[edge]
        for head in range(b.shape[1]):
            weight = w[edge, head]
            if weight != 0:
                for k in range(b.shape[2]):
                    out[u, head, k] += weight * b[v, head, k]


@_compile
def add_rows(rows: NDArray, i: NDArray, out: NDArray) -> None:
    for edge in range(len(i)):
        u = i[edge]
        for k in range(rows.shape[1]):
            out[u, k] += rows[edge, k]
