"""A thread that repeats one step, and outlives its faults."""

import logging
import threading
from collections.abc import Callable

from assayd.errors import AssaydError
from assayd.service.health import Conditions
from assayd.service.messages import HealthState

RETRY_SECONDS = 0.5
_STOP_SECONDS = 10.0
_log = logging.getLogger(__name__)


class Worker:
    """Calls `step` until stopped. What it raises stands as a condition until a later step succeeds.

    A step that has nothing to do waits, briefly or on `stopping`.
    """

    def __init__(
        self, name: str, step: Callable[[], object], conditions: Conditions, state: HealthState = "failure"
    ) -> None:
        self.stopping = threading.Event()
        self._name, self._step, self._conditions = name, step, conditions
        self._state: HealthState = state
        # A thread that hangs on a dead network share must not keep the process from ending.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        """Begin stepping."""
        self._thread.start()

    def stop(self) -> bool:
        """Let the present step finish, and take no other. False if it hangs."""
        self.stopping.set()
        if self._thread.is_alive():
            self._thread.join(_STOP_SECONDS)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._step()
            except AssaydError as error:
                self._failed(error.code, str(error))
            except Exception as error:
                _log.exception("%s failed", self._name)
                self._failed("internal", f"{self._name} failed: {error!r}. See the log.")
            else:
                self._conditions.clear(self._name)

    def _failed(self, code: str, message: str) -> None:
        self._conditions.set(self._name, self._state, code, message)
        self.stopping.wait(RETRY_SECONDS)
