"""Steps that change the scale of each channel."""

from typing import Literal, Self

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.steps.base import Step, Transform
from assayd.spectra.align import convert_kind


class Absorbance(Step, frozen=True, tag="absorbance"):
    """-log10 of a transmittance or reflectance, given as a fraction or in percent."""

    scale: Literal["fraction", "percent"] = "fraction"

    def bind(self, axis: Vector) -> Transform:
        kind = "transmittance_percent" if self.scale == "percent" else "transmittance"
        return lambda spectra: convert_kind(spectra, kind, "absorbance")


class Autoscale(Step, frozen=True, tag="autoscale"):
    """Centre and scale each channel by its mean and standard deviation in the training spectra."""

    mean: Vector | None = None
    deviation: Vector | None = None

    def learn(self, spectra: Matrix) -> Self:
        deviation = spectra.std(axis=0, ddof=1)
        # A constant channel has only rounding noise, which must not be blown up.
        varies = deviation > 1e-9 * deviation.max()
        return replace(
            self, mean=spectra.mean(axis=0), deviation=np.where(varies, deviation, deviation.max())
        )

    def bind(self, axis: Vector) -> Transform:
        mean, deviation = self.mean, self.deviation
        assert mean is not None and deviation is not None
        return lambda spectra: (spectra - mean) / deviation
