"""Linear maps between two instruments' centred spectra, kept as a band plus thin factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.steps.transfer import Transfer
from assayd.spectra.align import interpolation

Band = csr_array  # (output channels, input channels)


def band_of(points: Indices, weights: Matrix, inputs: int) -> Band:
    """The band whose output i is the sum of `weights[i]` times the inputs `points[i]`."""
    outputs = np.repeat(np.arange(len(points)), points.shape[1])
    band = csr_array((weights.ravel(), (outputs, points.ravel())), shape=(len(points), inputs))
    band.eliminate_zeros()
    return band


def covered(source: Vector, target: Vector) -> Vector:
    """1 for each target position within half a channel of the source's range, and 0 for the others."""
    slack = 0.5 * np.ptp(source) / max(len(source) - 1, 1)
    inside: Vector = 1.0 * ((target >= source.min() - slack) & (target <= source.max() + slack))
    return inside


def resampling(source: Vector, target: Vector) -> Band:
    """Interpolates between positions in any order; what the source does not cover stays zero."""
    distinct, origins = np.unique(source, return_index=True)
    points, weights = interpolation(distinct, target)
    return band_of(origins[points], weights * covered(source, target)[:, None], len(source))


def decompose(matrix: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """The thin SVD, without the directions that are only rounding."""
    right, lengths, left = np.linalg.svd(matrix.T, full_matrices=False)
    rank = int(np.count_nonzero(lengths > 1e-10 * lengths.max(initial=0)))
    return left[:rank].T, lengths[:rank], right[:, :rank].T


@dataclass(frozen=True)
class Map:
    """F = band' + left @ right."""

    band: Band | None
    left: Matrix
    right: Matrix

    @classmethod
    def banded(cls, band: Band) -> Self:
        """A map without factors."""
        return cls(band, np.zeros((band.shape[1], 0)), np.zeros((0, band.shape[0])))

    @classmethod
    def mean(cls, maps: Sequence["Map"], weights: Vector) -> Self:
        """A weighted mean of maps."""
        terms = [(own, weight) for own, weight in zip(maps, weights, strict=True) if weight]
        bands = [weight * own.band for own, weight in terms if own.band is not None]
        return cls(
            sum(bands[1:], bands[0]) if bands else None,
            np.hstack([weight * own.left for own, weight in terms]),
            np.vstack([own.right for own, _ in terms]),
        )

    def __call__(self, centred: Matrix) -> Matrix:
        mapped: Matrix = centred @ self.left @ self.right
        return mapped if self.band is None else mapped + (self.band @ centred.T).T

    def pull(self, coefficients: Matrix) -> Matrix:
        """F @ coefficients: what coefficients on the output come to on the input."""
        pulled: Matrix = self.left @ (self.right @ coefficients)
        return pulled if self.band is None else pulled + self.band.T @ coefficients

    def step(
        self, axis: Vector, primary: Vector, secondary: Vector, kinds: tuple[str, str] | None
    ) -> Transfer:
        """The map between two mean spectra, as the daemon runs it."""
        points = weights = left = right = None
        if self.band is not None and self.band.nnz:
            band = csr_array(self.band)
            counts = np.diff(band.indptr)
            filled = np.arange(counts.max()) < counts[:, None]
            points, weights = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
            points[filled], weights[filled] = band.indices, band.data
        if self.right.any():  # averaged maps share most of their directions
            mixing, lengths, right = decompose(self.right)
            left, right = self.left @ (mixing * lengths), right.copy()
        return Transfer(axis, primary, secondary, points, weights, left, right, kinds)
