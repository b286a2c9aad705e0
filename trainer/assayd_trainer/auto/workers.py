"""Run the search's jobs on this machine's cores, or on a Dask cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from assayd.errors import AssaydError
from assayd_trainer.auto import interrupts
from assayd_trainer.choice import Progress

T = TypeVar("T")
Job = tuple[Any, ...]  # a function's arguments

_CONNECT_SECONDS = 10
_WORTH_PROCESSES = 15  # seconds; in a shorter run, starting them would take much of the time


def _in_time(deadline: float, function: Callable[..., T], *job: Any) -> list[T]:
    return [function(*job)] if time.time() < deadline else []


class Workers:
    """Runs the jobs of several searches side by side."""

    def __init__(self, parallel: Parallel) -> None:
        self._parallel = parallel

    def run(
        self,
        function: Callable[..., T],
        jobs: Sequence[Sequence[Job]],
        deadline: float,
        progress: Progress,
        least: int = 0,
    ) -> list[list[T]]:
        """The results of each search's jobs, which are listed most useful first.

        Past the deadline only each search's first `least` jobs start. Then all searches are cut at the
        same length, so that they remain one procedure.
        """
        order = sorted((turn, search) for search, own in enumerate(jobs) for turn in range(len(own)))
        calls = [
            delayed(_in_time)(deadline if turn >= least else float("inf"), function, *jobs[search][turn])
            for turn, search in order
        ]
        results: list[list[T]] = [[] for _ in jobs]
        turns = len(order)
        with interrupts.put_off() as pressed:
            with interrupts.masked():  # joblib starts workers here, also to replace those that idled out
                outputs = self._parallel(call for call in calls if not pressed.is_set())
            for done, (found, (turn, search)) in enumerate(zip(outputs, order, strict=False), 1):
                progress("stopping" if pressed.is_set() else f"{done} of {len(order)}")
                results[search] += found
                turns = turns if found else min(turns, turn)
        return [own[:turns] for own in results]


@contextmanager
def open_workers(scheduler: str | None, seconds: float) -> Iterator[Workers]:
    """Workers for a run of at most some seconds."""
    with ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(_cluster(scheduler))
        elif seconds < _WORTH_PROCESSES:
            stack.enter_context(parallel_config("threading"))
        else:
            interrupts.start_tracker()
            stack.enter_context(
                parallel_config(
                    "loky", inner_max_num_threads=1, idle_worker_timeout=30, initializer=interrupts.ignore
                )
            )
        yield Workers(stack.enter_context(Parallel(n_jobs=-1, batch_size=1, return_as="generator")))


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise AssaydError(
            '--scheduler needs Dask. In the assayd checkout, run: pip install ".[dask]"'
        ) from None
    from joblib._dask import DaskDistributedBackend

    class Remote(DaskDistributedBackend):
        def effective_n_jobs(self, n_jobs: int) -> int:
            """Told of one thread, joblib would do the work here and leave the cluster idle."""
            return max(int(super().effective_n_jobs(n_jobs)), 2)

    connect: Any = Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise AssaydError(
            f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, or leave "
            "--scheduler out."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise AssaydError(
                f"the Dask scheduler has no workers. Start some: dask worker {address}"
            ) from None
        for worker, found in client.run(version, "assayd", on_error="return").items():
            if found != version("assayd"):
                raise AssaydError(
                    f"the Dask worker at {worker} lacks assayd {version('assayd')}. Install it there."
                )
        with parallel_config(Remote(client=client)):
            yield
