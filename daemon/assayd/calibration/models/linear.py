"""The form that every linear method is exported in."""

from typing import Self

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.models.base import Model, Predictor


class Linear(Model, frozen=True, tag="linear"):
    """spectra @ coefficients + intercepts; `coefficients` is (channels, targets)."""

    coefficients: Matrix
    intercepts: Vector

    def bind(self) -> Predictor:
        return lambda spectra: spectra.dot(self.coefficients) + self.intercepts

    def merged(self, other: Model) -> Self | None:
        if not isinstance(other, Linear):
            return None
        return type(self)(
            np.hstack([self.coefficients, other.coefficients]), np.hstack([self.intercepts, other.intercepts])
        )
