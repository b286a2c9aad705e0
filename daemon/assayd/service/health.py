"""A stream's health, in the five states of NAMUR NE 107."""

import logging
from collections.abc import Iterable

from assayd.calibration.result import Reason
from assayd.service.messages import HealthState

Finding = tuple[HealthState, Reason]

# From the most severe to the least; the standard's numbers are not in that order.
CODES: dict[HealthState, int] = {
    "failure": 1,
    "function_check": 2,
    "out_of_specification": 3,
    "maintenance_required": 4,
    "normal": 0,
}
_log = logging.getLogger(__name__)


def summary(findings: Iterable[Finding]) -> tuple[HealthState, tuple[Reason, ...]]:
    """The most severe state among some findings, and their reasons with the most severe first."""
    ranked = sorted(findings, key=lambda finding: list(CODES).index(finding[0]))
    return ranked[0][0] if ranked else "normal", tuple(dict.fromkeys(reason for _, reason in ranked))


class Conditions:
    """Faults that last until their owner clears them. Any thread may use it; only changes are logged."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._standing: dict[str, Finding] = {}

    def set(self, key: str, state: HealthState, code: str, message: str, log: bool = True) -> None:
        """Raise or restate the condition `key`."""
        finding = (state, Reason(code, message))
        if log and finding not in self.findings():
            _log.log(logging.ERROR if state == "failure" else logging.WARNING, "%s: %s", self._name, message)
        self._standing[key] = finding

    def clear(self, key: str) -> None:
        """End the condition `key`, if it stands."""
        if finding := self._standing.pop(key, None):
            _log.info("%s: %s has cleared", self._name, finding[1].code)

    def findings(self) -> list[Finding]:
        """The conditions that stand."""
        return list(self._standing.values())
