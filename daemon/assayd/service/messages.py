"""What enters a stream, and what the daemon publishes."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from assayd.calibration.result import Diagnostics, Quality, Reason
from assayd.service.lab.messages import LabStatus
from assayd.spectra import Spectrum, Unreadable

HealthState = Literal["normal", "failure", "function_check", "out_of_specification", "maintenance_required"]
Alarm = Literal["high", "low"]


class Arrival(Struct, frozen=True):
    """One spectrum from a source, or the reason why there is none.

    `measured_at` is in milliseconds since 1970, and `file` is relative to the watched folder.
    """

    entry: Spectrum | Unreadable
    measured_at: int
    late: bool = False
    grade: str | None = None
    file: str | None = None


class PublishedValue(Struct, frozen=True):
    """One target in a result. `raw` is there if the target has a filter, `alarm` if it has limits."""

    value: float | None
    unit: str
    low: float | None
    high: float | None
    quality: Quality
    raw: float | UnsetType | None = UNSET
    alarm: Alarm | UnsetType | None = UNSET


class Result(Struct, frozen=True, omit_defaults=True):
    """What is stored for one spectrum, and appears in every output."""

    stream: str
    sequence: int
    id: str | None
    measured_at: str
    published_at: str
    calibration: str | None
    quality: Quality
    reasons: tuple[Reason, ...]
    late: bool
    values: dict[str, PublishedValue]
    diagnostics: Diagnostics
    grade: str | None = None
    file: str | None = None


class ShadowStatus(Struct, frozen=True):
    """How a shadow calibration has differed from the active one, per target, since it was started."""

    calibration: str
    compared: int
    latest: dict[str, float | None]
    mean_difference: dict[str, float]
    largest_difference: dict[str, float]


class Status(Struct, frozen=True):
    """A stream at one instant. `quality` and `values` are the live value, which a controller may act on.

    `sequence` is that of the last result, late or not. `result` is the last one that was not late, and
    `age` its age in seconds; it stays after the live value has turned bad.
    """

    stream: str
    at: str
    health: HealthState
    health_code: int
    reasons: tuple[Reason, ...]
    quality: Quality
    values: dict[str, PublishedValue]
    sequence: int
    age: float | None = None
    result: Result | None = None
    calibration: str | None = None
    grade: str | None = None
    maintenance: bool = False
    shadow: ShadowStatus | None = None
    counts: dict[str, int] = {}
    lab: LabStatus | None = None


class Overview(Struct, frozen=True):
    """The whole daemon at one instant."""

    running: bool
    streams: list[Status]


class Event(Struct, frozen=True):
    """Something that an operator may want to know of later: an alarm, a change of health, pruning."""

    number: int
    at: str
    stream: str | None
    kind: str
    message: str


class Change(Struct, frozen=True):
    """One entry in the audit trail."""

    number: int
    at: str
    stream: str
    action: str
    grade: str | None
    old: str | None
    new: str | None
    who: str
    why: str
