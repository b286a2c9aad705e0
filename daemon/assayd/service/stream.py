"""A stream: predict what its source brings, commit the results, then publish them.

There is no queue. The source's own thread calls `process` with whatever has piled up, so a busy source
gets grouped commits, an overloaded one is held back, and neither delays another stream's thread.
"""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import msgspec
from msgspec import Struct

from assayd.calibration import Calibration
from assayd.calibration.result import Diagnostics, Prediction, Reason, Value, worst
from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.assessing import Assessor
from assayd.service.conditioning import MAINTENANCE, Memory, condition, doubted, unconditioned
from assayd.service.config import StreamSettings
from assayd.service.health import CODES, Conditions, Finding, summary
from assayd.service.journal import Journal, Record
from assayd.service.lab.messages import LabStatus
from assayd.service.messages import Arrival, PublishedValue, Result, Status
from assayd.service.setup import Setup, targets_of
from assayd.service.shadow import Shadow
from assayd.settings import suggest
from assayd.spectra import Spectrum

_COLLECTED = Reason("no_calibration", "The stream has no calibration, so spectra are only collected.")
_FILTERED = Reason("filter_uncertain", "The filter's window holds an uncertain result.")
_NONE_YET = Reason("no_spectrum_yet", "No fresh spectrum has come since the start.")
_ONLY_LATE = Reason(
    "only_late", "Spectra have come, but measured long before. If they were fresh, check the sender's clock."
)
_ROUNDING_MILLISECONDS = 1000  # a sender may state whole seconds
_encode = msgspec.json.Encoder().encode
_log = logging.getLogger(__name__)


class InUse(Struct, frozen=True):
    """A setup with its calibrations by grade. It is replaced as a whole, between two batches."""

    setup: Setup
    calibrations: dict[str, Calibration]
    shadow: Shadow | None = None


class Latest(Struct, frozen=True):
    """The last result that was not late, with its spectrum and its `clock.uptime`."""

    result: Result
    spectrum: Spectrum | None
    at: float


class Stream:
    """One instrument's way from spectra to results. Any thread may call its methods."""

    def __init__(
        self,
        settings: StreamSettings,
        journal: Journal,
        publish: Callable[[Sequence[Record]], None],
        shared_conditions: Conditions,
    ) -> None:
        self.settings, self.name = settings, settings.name
        self.lock = threading.RLock()  # held over a batch, and over a change of `in_use`
        self.in_use = InUse(Setup(), {})
        self.conditions = Conditions(self.name)
        self.counts = Counter(dict.fromkeys(("good", "uncertain", "bad", "late", "missed", "resent"), 0))
        self.seconds = 0.0  # spent predicting and committing
        self.busy_since: float | None = None
        self.lab: LabStatus | None = None
        self.latest: Latest | None = None
        self._late_at = -math.inf
        self.sequence = next((stored.sequence for stored in journal.archive.latest(self.name)), 0)
        self._downtime_ended = clock.now() - _ROUNDING_MILLISECONDS if self.sequence else 0
        self._journal, self._publish, self._shared_conditions = journal, publish, shared_conditions
        self._memories: dict[str, Memory] = {}
        self._assess = Assessor()

    @property
    def calibration(self) -> Calibration | None:
        """The calibration for a spectrum that names no grade."""
        in_use = self.in_use
        return in_use.calibrations.get(in_use.setup.grade)

    @property
    def targets(self) -> dict[str, str]:
        """The targets of all grades, with their units."""
        return targets_of(self.in_use.calibrations)

    def fresh_from(self) -> int:
        """A sender's spectrum that was measured before this time is late: too old, or from the downtime."""
        now = clock.now()
        if self._downtime_ended > now:  # the clock has stepped back
            self._downtime_ended = 0
        return max(now - round(self.settings.timeout * 1000), self._downtime_ended)

    def process(
        self, arrivals: Sequence[Arrival], seen: Mapping[bytes, bytes | None] | None = None
    ) -> list[Result]:
        """Predict, commit along with the source's marks, and publish.

        After an AssaydError nothing was stored or published, and the caller tries again later.
        """
        with self.lock:
            began, self.busy_since = clock.uptime(), time.monotonic()
            try:
                grades = [arrival.grade or self.in_use.setup.grade for arrival in arrivals]
                predictions = self._predict(arrivals, grades)
                records, memories, alarms = self._records(arrivals, grades, predictions, began)
                self._journal.append(self.name, records, seen or {})
            except AssaydError as error:
                self.conditions.set("process", "failure", error.code, str(error))
                raise
            finally:
                self.busy_since = None
            self.sequence += len(records)
            self._memories = memories
            live = next((record for record in reversed(records) if not record.result.late), None)
            if live:
                self.latest = Latest(live.result, live.spectrum, began)
            elif records:
                self._late_at = began
            self.conditions.clear("process")
            self._publish(records)
            self._account(records, alarms, began)
            self._run_shadow(arrivals, grades, predictions)
        return [record.result for record in records]

    def _predict(self, arrivals: Sequence[Arrival], grades: list[str]) -> list[Prediction]:
        predictions: dict[int, Prediction] = {}
        sound: dict[str, dict[int, Spectrum]] = {}
        for index, (arrival, grade) in enumerate(zip(arrivals, grades, strict=True)):
            calibration, entry = self.in_use.calibrations.get(grade), arrival.entry
            if calibration is None and grade in self.in_use.setup.history:
                raise AssaydError(
                    "Spectra wait until a sound calibration is activated.", "calibration_damaged"
                )
            if not isinstance(entry, Spectrum):
                predictions[index] = self._rejected(calibration, entry.code, entry.message)
            elif calibration:
                sound.setdefault(grade, {})[index] = entry
            elif known := self.in_use.setup.history:
                fault = f'The grade "{grade}" is unknown.' if grade else "No grade is chosen."
                message = f"{fault} {suggest(grade, filter(None, known))}".strip()
                predictions[index] = self._rejected(None, "unknown_grade", message)
            else:
                predictions[index] = Prediction("", "uncertain", (_COLLECTED,), {}, Diagnostics())
        for grade, spectra in sound.items():
            assessed = self._assess(self.in_use.calibrations[grade], list(spectra.values()))
            predictions.update(zip(spectra, assessed, strict=True))
        return [predictions[index] for index in range(len(arrivals))]

    def _rejected(self, calibration: Calibration | None, code: str, message: str) -> Prediction:
        if calibration:
            return calibration.reject(code, message)
        values = {name: Value(None, unit, None, None, "bad") for name, unit in self.targets.items()}
        return Prediction("", "bad", (Reason(code, message),), values, Diagnostics())

    def _records(
        self, arrivals: Sequence[Arrival], grades: list[str], predictions: list[Prediction], now: float
    ) -> tuple[list[Record], dict[str, Memory], list[str]]:
        """The results to commit, the filters' and alarms' state after them, and the alarms' changes."""
        maintenance, targets = self.in_use.setup.maintenance, self.settings.targets
        published_at = clock.now()
        published_text = clock.text(published_at)
        records, alarms, memories = list[Record](), list[str](), dict(self._memories)
        for arrival, grade, prediction in zip(arrivals, grades, predictions, strict=True):
            values, reasons = {}, prediction.reasons
            for name, value in prediction.values.items():
                if name not in targets or arrival.late or maintenance:
                    values[name] = unconditioned(value, targets.get(name))
                    continue
                memory = memories.get(name, Memory())
                stale = now - memory.last_value_at > self.settings.timeout
                if value.value is not None and (stale or memory.calibration != prediction.calibration):
                    # Values from before a silence or a long fault, or from another calibration, are dropped.
                    memory = Memory(prediction.calibration, alarm=memory.alarm)
                values[name], memories[name] = condition(value, targets[name], memory, now)
                if (alarm := memories[name].alarm) != memory.alarm:
                    change = f"is {alarm}" if alarm else "is back within its limits"
                    alarms.append(f"{name} {change}: {values[name].value:.6g} {value.unit}".strip() + ".")
            quality = prediction.quality
            if maintenance:
                values, reasons = doubted(values), (*reasons, MAINTENANCE)
                quality = worst((quality, "uncertain"))
            elif targets and quality == "good" and any(each.quality != "good" for each in values.values()):
                quality, reasons = "uncertain", (*reasons, _FILTERED)
            result = Result(
                self.name,
                self.sequence + len(records) + 1,
                arrival.entry.id or None,
                clock.text(arrival.measured_at),
                published_text,
                prediction.calibration or None,
                quality,
                reasons,
                arrival.late,
                values,
                prediction.diagnostics,
                grade or None,
                arrival.file,
            )
            spectrum = arrival.entry if isinstance(arrival.entry, Spectrum) else None
            trend_at = arrival.measured_at if arrival.late else published_at
            records.append(Record(result, _encode(result), spectrum, arrival.measured_at, trend_at))
        return records, {} if maintenance else memories, alarms

    def _account(self, records: list[Record], alarms: list[str], began: float) -> None:
        self.seconds += clock.uptime() - began
        for record in records:
            result = record.result
            self.counts[result.quality] += 1
            self.counts["late"] += result.late
            if result.quality == "bad":
                _log.warning(
                    "%s: result %d is bad: %s", self.name, result.sequence, result.reasons[0].message
                )
        for message in alarms:
            _log.warning("%s: %s", self.name, message)
            self._journal.note(self.name, "alarm", message)

    def _run_shadow(
        self, arrivals: Sequence[Arrival], grades: list[str], published: list[Prediction]
    ) -> None:
        if shadow := self.in_use.shadow:
            pairs = [
                (arrival.entry, prediction)
                for arrival, grade, prediction in zip(arrivals, grades, published, strict=True)
                if grade == shadow.grade and isinstance(arrival.entry, Spectrum)
            ]
            if pairs:
                shadow.compare([pair[0] for pair in pairs], [pair[1] for pair in pairs])

    def status(self) -> Status:
        """Health and the live value as of now. This never waits, so it holds while the journal hangs."""
        latest, in_use = self.latest, self.in_use
        setup = in_use.setup
        age = None if latest is None else clock.uptime() - latest.at
        findings = self.conditions.findings() + self._shared_conditions.findings()
        own = self._live_findings(latest, age)
        values = latest.result.values if latest else {}
        quality = latest.result.quality if latest else "bad"
        expired = age is None or age > self.settings.timeout
        if expired or any(state == "failure" for state, _ in findings):
            values, quality = {}, "bad"
        if setup.maintenance:
            # Silence and strange spectra are to be expected while someone works on the instrument.
            own = [("function_check", reason) for reason in (MAINTENANCE, *(each for _, each in own))]
            values, quality = doubted(values), worst((quality, "uncertain"))
        absent = {
            name: PublishedValue(None, unit, None, None, "bad")
            for name, unit in targets_of(in_use.calibrations).items()
        }
        health, reasons = summary(findings + own)
        return Status(
            self.name,
            clock.text(clock.now()),
            health,
            CODES[health],
            reasons,
            quality,
            absent | values,
            self.sequence,
            None if age is None else round(age, 3),
            latest.result if latest else None,
            setup.active(setup.grade),
            setup.grade or None,
            setup.maintenance,
            in_use.shadow.status if in_use.shadow else None,
            dict(self.counts),
            self.lab and self.lab.given(setup.all_active(), setup.shadow),
        )

    def _live_findings(self, latest: Latest | None, age: float | None) -> list[Finding]:
        timeout = self.settings.timeout
        if latest is None or age is None or age > timeout:
            reasons = [
                Reason("timeout", f"No fresh spectrum for over {timeout:g} s.") if latest else _NONE_YET
            ]
            if clock.uptime() - self._late_at < timeout:
                reasons.append(_ONLY_LATE)
            return [("failure", reason) for reason in reasons]
        if latest.result.quality == "bad":
            return [("failure", reason) for reason in latest.result.reasons]
        return [
            ("function_check" if reason in (_COLLECTED, MAINTENANCE) else "out_of_specification", reason)
            for reason in latest.result.reasons
        ]
