"""Work on several folds at once. Each fold's arithmetic is its own, so no result depends on the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import starmap
from typing import TypeVar

from threadpoolctl import threadpool_limits

from assayd.arrays import Indices, Matrix

T = TypeVar("T")
R = TypeVar("R")

_FEWEST_VALUES = 300_000  # on smaller arrays, threads mostly wait for the interpreter's lock
_MOST_THREADS = 4  # and so would more than these
_MOST_VALUES = 100_000_000  # in all the folds at work, each of which copies the spectra a few times

_threads = ContextVar("threads", default=1)  # a new thread starts at the default, so work is split only once


@contextmanager
def all_cores(spectra: Matrix) -> Iterator[None]:
    """Within this, `each_fold` uses as many cores as suit a training set."""
    most = _MOST_VALUES // spectra.size if spectra.size >= _FEWEST_VALUES else 1
    token = _threads.set(min(os.cpu_count() or 1, _MOST_THREADS, most))
    try:
        with threadpool_limits(1):
            yield
    finally:
        _threads.reset(token)


def each_fold(function: Callable[[T, Indices], R], folds: Iterable[tuple[T, Indices]]) -> list[R]:
    """The function's results, in order. A fold is what was fitted, and the rows that it holds out."""
    if _threads.get() < 2:
        return list(starmap(function, folds))
    with ThreadPoolExecutor(_threads.get()) as pool:
        return list(pool.map(lambda fold: function(*fold), folds))
