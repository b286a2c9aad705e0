"""How this process uses BLAS. Importing this loads no numerical library."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assayd.arrays import Matrix, Vector

_frugal = False


def be_frugal() -> None:
    """Suit an instrument's PC. Call it before NumPy is loaded.

    BLAS gets one thread, since its idle ones spin; the trainer spreads its work over processes instead.
    SciPy is not loaded just for speed, since it costs 30 MB and slows the start.
    """
    global _frugal
    _frugal = True
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"


def symmetric_product(matrix: Matrix) -> Callable[[Vector, Vector], Vector]:
    """A function that gives `matrix @ vector + addend` for a symmetric matrix, and uses up the addend."""
    if _frugal:
        return lambda vector, addend: matrix.dot(vector) + addend
    from scipy.linalg.blas import dsymv  # reads half of the matrix, which NumPy cannot

    # It wants column order. After y come offsets, strides, `lower` and `overwrite_y`; keywords are slow.
    # OpenBLAS's kernel for the lower triangle is the quicker one.
    columns = matrix.T
    return lambda vector, addend: dsymv(1.0, columns, vector, 1.0, addend, 0, 1, 0, 1, 1, 1)
