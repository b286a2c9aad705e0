"""Filters and alarms: what happens to a target's value between prediction and publishing."""

from statistics import fmean, median

from msgspec import UNSET, Struct, structs

from assayd.calibration.result import Quality, Reason, Value, worst
from assayd.service.config import TargetSettings
from assayd.service.messages import Alarm, PublishedValue, Result

MAINTENANCE = Reason("maintenance", "The stream is under maintenance.")


class Memory(Struct, frozen=True):
    """What one target carries from a result to the next. Times are by `clock.uptime`."""

    calibration: str = ""
    recent: tuple[tuple[float, Quality], ...] = ()
    alarm: Alarm | None = None
    beyond: Alarm | None = None
    beyond_since: float = 0.0
    last_value_at: float = 0.0


def unconditioned(value: Value, settings: TargetSettings | None) -> PublishedValue:
    """A value that takes no part in filters and alarms."""
    raw = value.value if settings and settings.filter else UNSET
    return PublishedValue(value.value, value.unit, value.low, value.high, value.quality, raw)


def under_maintenance(result: Result) -> bool:
    """Whether a result's spectrum came while its stream was under maintenance."""
    return any(reason.code == MAINTENANCE.code for reason in result.reasons)


def doubted(values: dict[str, PublishedValue]) -> dict[str, PublishedValue]:
    """The values with none left good."""
    return {
        name: structs.replace(value, quality="uncertain") if value.quality == "good" else value
        for name, value in values.items()
    }


def condition(
    value: Value, settings: TargetSettings, memory: Memory, now: float
) -> tuple[PublishedValue, Memory]:
    """Filter a value and judge it against the limits. A bad one stays bad, and changes neither."""
    number, low, high, quality = value.value, value.low, value.high, value.quality
    if number is not None:
        recent = memory.recent
        if settings.filter:
            recent = (*recent, (number, quality))[-settings.window :]
            filtered = (fmean if settings.filter == "mean" else median)([each for each, _ in recent])
            if low is not None and high is not None:
                low, high = low + filtered - number, high + filtered - number
            number, quality = filtered, worst(each for _, each in recent)
        beyond = _beyond(number, settings, memory.alarm)
        since = memory.beyond_since if beyond == memory.beyond else now
        raised = beyond == memory.alarm or now - since >= settings.delay
        memory = Memory(memory.calibration, recent, beyond if raised else None, beyond, since, now)
    raw = value.value if settings.filter else UNSET
    alarm = UNSET if settings.high is None and settings.low is None else memory.alarm
    return PublishedValue(number, value.unit, low, high, quality, raw, alarm), memory


def _beyond(number: float, settings: TargetSettings, alarm: Alarm | None) -> Alarm | None:
    """The limit that a number is past. A raised alarm holds until it is back by the deadband."""
    if settings.high is not None and number > settings.high - (settings.deadband if alarm == "high" else 0):
        return "high"
    if settings.low is not None and number < settings.low + (settings.deadband if alarm == "low" else 0):
        return "low"
    return None
