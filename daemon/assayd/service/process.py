"""Settings of the whole process that suit a daemon with many threads and months to run."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8


@contextmanager
def starting() -> Iterator[None]:
    """Enclose the imports, before any thread is made."""
    # glibc would give each thread 64 MB of address space of its own, and reuse none of it for another.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
    sys.setswitchinterval(0.001)  # how long a flooded stream keeps another from the interpreter
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # modules stay for good, and searching them for garbage would stall every stream
        gc.enable()
