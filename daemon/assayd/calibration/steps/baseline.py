"""Steps that subtract a baseline."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from assayd.arrays import Matrix, Vector
from assayd.calibration.steps.base import Step, Transform

_ALS_ROUNDS = 50


def polynomials(axis: Vector, degree: int) -> Matrix:
    """Orthonormal polynomials in the axis, (channels, degree + 1)."""
    position = np.interp(axis, axis[[0, -1]], [-1, 1])
    basis: Matrix = np.linalg.qr(np.vander(position, degree + 1, increasing=True)).Q
    return basis


class LinearBaseline(Step, frozen=True, tag="linear-baseline"):
    """Subtract the straight line through the first and last channel."""

    @property
    def fewest_channels(self) -> int:
        return 3

    def bind(self, axis: Vector) -> Transform:
        rise = (axis - axis[0]) / (axis[-1] - axis[0])
        return lambda spectra: spectra - spectra[:, :1] * (1 - rise) - spectra[:, -1:] * rise


class Detrend(Step, frozen=True, tag="detrend"):
    """Subtract the least-squares polynomial."""

    degree: Annotated[int, Meta(ge=0, le=10)] = 2

    @property
    def fewest_channels(self) -> int:
        return self.degree + 2

    def bind(self, axis: Vector) -> Transform:
        basis = polynomials(axis, self.degree)
        return lambda spectra: spectra - (spectra @ basis) @ basis.T


class AlsBaseline(Step, frozen=True, tag="als-baseline"):
    """Subtract an asymmetric least squares baseline (Eilers and Boelens 2005)."""

    smoothness: Annotated[float, Meta(gt=0, le=1e10)] = 1e6
    asymmetry: Annotated[float, Meta(ge=1e-4, le=0.9999)] = 0.01

    @property
    def fewest_channels(self) -> int:
        return 4

    def bind(self, axis: Vector) -> Transform:
        from scipy.linalg import solveh_banded

        # The lower bands of D'D, where D takes second differences.
        rows = np.ones(len(axis) - 2)
        bands = [np.convolve(rows, taps) for taps in ([1, 4, 1], [-2, -2, 0], [1, 0, 0])]
        penalty = self.smoothness * np.array(bands, dtype=np.float64)

        def baseline(spectrum: Vector) -> Vector:
            weights = np.ones(len(spectrum))
            for _ in range(_ALS_ROUNDS):
                system = penalty.copy()
                system[0] += weights
                smooth: Vector = solveh_banded(system, weights * spectrum, lower=True, check_finite=False)
                previous, weights = weights, np.where(spectrum > smooth, self.asymmetry, 1 - self.asymmetry)
                if np.array_equal(previous, weights):
                    break
            return smooth

        return lambda spectra: spectra - np.array([baseline(spectrum) for spectrum in spectra])
