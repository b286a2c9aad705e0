"""Let Ctrl+C end a pool of workers quietly.

joblib answers an interrupt by killing its workers, and its threads then race each other and the interpreter's
exit, printing tracebacks. So the workers do not hear Ctrl+C, and are left to finish the jobs that they have.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker


def ignore() -> None:
    """For a worker to call first. Where there are no signal masks, nothing else shields it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def start_tracker() -> None:
    """Call before any worker process starts, or Python's tracker starts along with it and lifts `masked`."""
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()


@contextmanager
def masked() -> Iterator[None]:
    """Processes started within do not hear Ctrl+C, even while they start."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def put_off() -> Iterator[threading.Event]:
    """The first Ctrl+C sets the event, and takes effect when the block ends. A second acts at once."""
    pressed = threading.Event()
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def note(*_: object) -> None:
        signal.signal(signal.SIGINT, handler)
        pressed.set()

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, handler)
    if pressed.is_set():
        raise KeyboardInterrupt
