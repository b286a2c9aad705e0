"""Preprocessing steps, and chains of them."""

from collections.abc import Sequence

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.steps.baseline import AlsBaseline, Detrend, LinearBaseline
from assayd.calibration.steps.cut import Range
from assayd.calibration.steps.savgol import SavitzkyGolay
from assayd.calibration.steps.scale import Absorbance, Autoscale
from assayd.calibration.steps.scatter import Emsc, Msc, Normalize, Snv
from assayd.calibration.steps.transfer import Transfer
from assayd.errors import AssaydError

RecipeStep = (
    Absorbance | AlsBaseline | Autoscale | Detrend | Emsc | LinearBaseline | Msc | Normalize | Range
    | SavitzkyGolay | Snv
)  # fmt: skip
AnyStep = RecipeStep | Transfer


def _require_channels(step: AnyStep, axis: Vector) -> None:
    if len(axis) < step.fewest_channels:
        remedy = "use a smaller window" if isinstance(step, SavitzkyGolay) else "remove the step"
        raise AssaydError(
            f'step "{step.__struct_config__.tag}" needs at least {step.fewest_channels} channels, but gets '
            f"{len(axis)}. Widen the range, or {remedy}."
        )


class Chain:
    """Steps bound to an axis. `axis` is that of the result, and `used` the input channels that are read."""

    def __init__(self, steps: Sequence[AnyStep], axis: Vector) -> None:
        self.steps = tuple(steps)
        self.used = slice(0, len(axis))
        self._transforms = []
        leading = True  # so far every step has treated channels one by one
        for step in steps:
            self._transforms.append(step.bind(axis))
            leading = leading and isinstance(step, Range | Absorbance)
            if leading and isinstance(step, Range):
                kept = step.channels(axis)
                self.used = slice(self.used.start + kept.start, self.used.start + kept.stop)
            axis = step.output_axis(axis)
        self.axis = axis

    def __call__(self, spectra: Matrix) -> Matrix:
        for transform in self._transforms:
            spectra = transform(spectra)
        return spectra


def learn_chain(steps: Sequence[AnyStep], spectra: Matrix, axis: Vector) -> tuple[Chain, Matrix]:
    """Fit each step on what the earlier ones make of `spectra`; also returns the preprocessed spectra."""
    learned = []
    current = axis
    with np.errstate(all="ignore"):
        for step in steps:
            _require_channels(step, current)
            learned.append(step.learn(spectra))
            spectra = learned[-1].bind(current)(spectra)
            current = step.output_axis(current)
    return Chain(learned, axis), spectra
