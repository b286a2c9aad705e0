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
        return self.apply

    def apply(self, spectra: Matrix) -> Matrix:
        """The spectra as the primary instrument would have measured them."""
        centred = (convert_kind(spectra, *self.kinds) if self.kinds else spectra) - self.secondary_mean
        if self.points is None or self.weights is None:
            mapped = np.zeros((len(spectra), len(self.axis)))
        else:
            mapped = np.einsum("ijk,jk->ij", centred.take(self.points, axis=1), self.weights)
        if self.left is not None and self.right is not None:
            mapped += centred.dot(self.left).dot(self.right)
        mapped += self.primary_mean
        return mapped
