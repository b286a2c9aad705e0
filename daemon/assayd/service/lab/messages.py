"""What the lab loop reports."""

from collections.abc import Container
from typing import Literal, Self

from msgspec import Struct, structs

ChartAlarm = Literal["beyond_3_sep", "two_of_three_beyond_2_sep", "nine_on_one_side"]


class Receipt(Struct):
    """What became of a table. The counts after `rows` are of values; `problems` are what was refused."""

    rows: int = 0
    added: int = 0
    corrected: int = 0
    withdrawn: int = 0
    unchanged: int = 0
    problems: list[str] = []
    notes: list[str] = []

    @property
    def taken(self) -> int:
        """How many values were matched."""
        return self.added + self.corrected + self.withdrawn + self.unchanged

    def summary(self) -> str:
        """The counts in a sentence."""
        counts = {name: getattr(self, name) for name in ("added", "corrected", "withdrawn", "unchanged")}
        parts = [f"{count} {name}" for name, count in counts.items() if count] or ["none taken"]
        return f"Lab values: {', '.join(parts)}" + (
            f"; {len(self.problems)} refused." if self.problems else "."
        )


class Pair(Struct, frozen=True):
    """A lab value beside what was published: one point of the control chart, judged by `sep`."""

    target: str
    id: str | None
    sequence: int
    at: str
    lab: float
    predicted: float | None
    difference: float | None
    sep: float | None
    calibration: str | None
    spectra: int
    held: bool
    alarm: ChartAlarm | None = None


class Score(Struct, frozen=True):
    """Lab minus published over a target's recent pairs. `alarm` is that of the last one."""

    pairs: int
    bias: float
    sep: float | None
    rmsep: float
    bias_significant: bool
    alarm: ChartAlarm | None


class Comparison(Struct, frozen=True):
    """RMSEP on `judged` lab values, each predicted before it was learned."""

    judged: int
    trained: float | None
    published: float | None
    updated: float | None
    better: bool


class UpdateStatus(Struct, frozen=True):
    """The newest calibration that lab values have made. It is `waiting` while it runs nowhere."""

    calibration: str
    state: Literal["active", "shadow", "waiting"]
    grade: str | None
    samples: int
    targets: dict[str, Comparison]

    def given(self, active: Container[str | None], shadow: str | None) -> Self:
        """This status while these calibrations run."""
        id = self.calibration
        return structs.replace(
            self, state="active" if id in active else "shadow" if id == shadow else "waiting"
        )


class LabStatus(Struct, frozen=True):
    """A stream's lab values in sum. `problems` are those of the last table."""

    adapt: str
    values: int
    held: int
    problems: list[str]
    targets: dict[str, Score]
    update: UpdateStatus | None

    def given(self, active: Container[str | None], shadow: str | None) -> Self:
        """This status while these calibrations run."""
        return structs.replace(self, update=self.update.given(active, shadow)) if self.update else self
