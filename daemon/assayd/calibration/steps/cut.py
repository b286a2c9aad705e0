"""Keep part of the axis."""

import numpy as np

from assayd.arrays import Vector
from assayd.calibration.steps.base import Step, Transform
from assayd.errors import AssaydError


class Range(Step, frozen=True, tag="range"):
    """The channels from `low` to `high`, both included."""

    low: float | None = None
    high: float | None = None

    def channels(self, axis: Vector) -> slice:
        """Where the range lies on `axis`."""
        start = 0 if self.low is None else int(np.searchsorted(axis, self.low))
        stop = len(axis) if self.high is None else int(np.searchsorted(axis, self.high, side="right"))
        if stop <= start:
            given = {"low": self.low, "high": self.high}
            ends = ", ".join(f"{key} = {end:g}" for key, end in given.items() if end is not None)
            raise AssaydError(
                f'step "range" ({ends}) keeps no channel of the axis {axis[0]:g}-{axis[-1]:g}. '
                "Give a `low` below `high`, in the axis's unit."
            )
        return slice(start, stop)

    def output_axis(self, axis: Vector) -> Vector:
        return axis[self.channels(axis)]

    def bind(self, axis: Vector) -> Transform:
        channels = self.channels(axis)
        return lambda spectra: spectra[:, channels]
