"""The map from a second instrument's spectra to those of the instrument that a model was trained on."""

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.steps.base import Step, Transform
from assayd.spectra.align import convert_kind


class Transfer(Step, frozen=True, omit_defaults=True, tag="transfer"):
    """`primary_mean + (x - secondary_mean) F` on `axis`, after x is converted between the two `kinds`.

    F is a band plus thin factors, `left @ right`; either may be absent. In the band, output channel i
    is the sum of `weights[i]` times the input channels `points[i]`. `assayd transfer` writes this step.
    """

    axis: Vector
    primary_mean: Vector
    secondary_mean: Vector
    points: Indices | None = None
    weights: Matrix | None = None
    left: Matrix | None = None
    right: Matrix | None = None
    kinds: tuple[str, str] | None = None

    def output_axis(self, axis: Vector) -> Vector:
        return self.axis

    def bind(self, axis: Vector) -> Transform:
        band, left, right, kinds = self._band(len(axis)), self.left, self.right, self.kinds

        def transfer(spectra: Matrix) -> Matrix:
            centred = (convert_kind(spectra, *kinds) if kinds else spectra) - self.secondary_mean
            mapped = band(centred) + self.primary_mean
            if left is not None and right is not None:
                mapped += centred.dot(left).dot(right)
            return mapped

        return transfer

    def _band(self, channels: int) -> Transform:
        if self.points is None or self.weights is None:
            return lambda centred: np.zeros((len(centred), len(self.axis)))
        points, weights = self.points.T.copy(), self.weights.T.copy()  # the long way round is the faster
        if np.array_equal(points, [np.arange(channels)]) and (weights == 1).all():
            return lambda centred: centred
        return lambda centred: np.einsum("ijk,jk->ik", centred.take(points, axis=1), weights)
