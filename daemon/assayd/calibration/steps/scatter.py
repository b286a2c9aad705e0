"""Corrections for light scatter and path length."""

from typing import Annotated, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.steps.base import Step, Transform
from assayd.calibration.steps.baseline import polynomials


def standard_normal_variate(spectra: Matrix) -> Matrix:
    """Centre and scale each spectrum by its own mean and standard deviation."""
    channels = spectra.shape[1]
    centred: Matrix = spectra - np.add.reduce(spectra, axis=1, keepdims=True) / channels
    centred /= np.sqrt(np.vecdot(centred, centred) / (channels - 1))[:, None]
    return centred


class Snv(Step, frozen=True, tag="snv"):
    """Standard normal variate."""

    @property
    def fewest_channels(self) -> int:
        return 3

    def bind(self, axis: Vector) -> Transform:
        return standard_normal_variate


class _ScatterCorrection(Step, frozen=True):
    """Fit each spectrum as a multiple of `reference` plus a polynomial, and undo both."""

    reference: Vector | None = None

    def learn(self, spectra: Matrix) -> Self:
        return replace(self, reference=spectra.mean(axis=0))

    def _correction(self, axis: Vector, degree: int) -> Transform:
        assert self.reference is not None
        baselines = polynomials(axis, degree)
        shape = self.reference - baselines @ (self.reference @ baselines)
        gain_weights = shape / (shape @ shape)
        kept = self.reference - shape

        def correct(spectra: Matrix) -> Matrix:
            level = spectra - (spectra @ baselines) @ baselines.T
            corrected: Matrix = level / (level @ gain_weights)[:, None] + kept
            return corrected

        return correct


class Msc(_ScatterCorrection, frozen=True, tag="msc"):
    """Multiplicative scatter correction against the mean training spectrum."""

    @property
    def fewest_channels(self) -> int:
        return 3

    def bind(self, axis: Vector) -> Transform:
        return self._correction(axis, 0)


class Emsc(_ScatterCorrection, frozen=True, tag="emsc"):
    """Extended MSC, which also removes a polynomial baseline."""

    degree: Annotated[int, Meta(ge=0, le=10)] = 2

    @property
    def fewest_channels(self) -> int:
        return self.degree + 3

    def bind(self, axis: Vector) -> Transform:
        return self._correction(axis, self.degree)


class Normalize(Step, frozen=True, tag="normalize"):
    """Divide each spectrum by its length, its summed magnitude or its largest magnitude."""

    norm: Literal["l2", "l1", "max"] = "l2"

    def bind(self, axis: Vector) -> Transform:
        order = {"l2": 2, "l1": 1, "max": np.inf}[self.norm]
        return lambda spectra: spectra / np.linalg.norm(spectra, order, axis=1, keepdims=True)
