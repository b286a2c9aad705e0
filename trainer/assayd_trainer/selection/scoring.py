"""What the selections ask of the data: a subset's RMSECV, and each channel's weight in PLS."""

from dataclasses import dataclass

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.folds import make_folds
from assayd.calibration.models.linear import Linear
from assayd_trainer.methods.base import pooled_error
from assayd_trainer.methods.pls import MOST_COMPONENTS
from assayd_trainer.selection.batch import pls_batch

MOST_ROWS = 1000  # of a larger set, a random sample steers the search
_SOME_COMPONENTS = 10
_FOLDS = 5
_FITS_AT_ONCE = 50


@dataclass(frozen=True)
class Subset:
    """Ascending channels, their RMSECV, and the PLS model that gave it, fitted on all the rows."""

    channels: Indices
    error: float
    model: Linear

    def predict(self, spectra: Matrix) -> Matrix:
        """Predictions from spectra with all channels."""
        return self.model.bind()(spectra[:, self.channels])


class Scorer:
    """Scores subsets on one set of folds. Several targets each get a PLS1 model, and count equally."""

    def __init__(
        self, spectra: Matrix, references: Matrix, groups: Indices, components: int | None, seed: int
    ) -> None:
        self.generator = np.random.default_rng(seed)
        rows = np.sort(self.generator.permutation(len(spectra))[:MOST_ROWS])
        self._references, self._groups = references[rows], np.unique(groups[rows], return_inverse=True)[1]
        self._mean = spectra[rows].mean(axis=0)
        self.centred = spectra[rows] - self._mean
        self.channels = np.arange(spectra.shape[1])
        folds = make_folds(self._groups, _FOLDS, seed)
        self._masks = np.ones((len(folds) + 1, len(rows)))  # the last fit takes all rows
        for mask, (_, held) in zip(self._masks, folds, strict=False):
            mask[held] = 0
        self._fold_of = self._masks.argmin(axis=0)
        self.rank = max(min(len(fitted) for fitted, _ in folds) - 1, 1)
        self._most = min(components or MOST_COMPONENTS, self.rank)
        self.whole, self._counts = self._score(self.channels, False)
        if components is None:  # a subset seldom needs more than all channels do
            self._most = min(self._most, max(_SOME_COMPONENTS, *self._counts))

    def score(self, channels: Indices, least_squares: bool = False) -> Subset:
        """The subset with its best number of components, or for `least_squares` with all of them."""
        return self._score(channels, least_squares)[0]

    def _score(self, channels: Indices, least_squares: bool) -> tuple[Subset, list[int]]:
        centred, rows = self.centred[:, channels], np.arange(len(self.centred))
        most = min(self.rank if least_squares else self._most, len(channels))
        held_out, columns, counts = [], [], []
        for references in self._references.T:
            predicted, coefficients = pls_batch(centred, references, self._masks, most)
            by_count = predicted[self._fold_of, :, rows].T
            best = most - 1 if least_squares else int(np.square(by_count - references).sum(axis=1).argmin())
            held_out.append(by_count[best])
            columns.append(coefficients[-1, best])
            counts.append(best + 1)
        weights = np.column_stack(columns)
        model = Linear(weights, self._references.mean(axis=0) - self._mean[channels] @ weights)
        return Subset(channels, pooled_error(np.column_stack(held_out), self._references), model), counts

    def sizes(self, channels: Indices, share: float) -> Vector:
        """|b| of one fit on a random share of the samples."""
        return _combined(np.abs(self._coefficients(channels, 1, share)[:, 0]))

    def stabilities(self, channels: Indices, runs: int, share: float) -> Vector:
        """|mean b| / sd b over fits on random shares of the samples."""
        coefficients = self._coefficients(channels, runs, share)
        sizes, spreads = np.abs(coefficients.mean(axis=1)), coefficients.std(axis=1, ddof=1)
        return _combined(sizes / (spreads + 1e-12 * sizes.max(axis=1, keepdims=True) + np.finfo(float).tiny))

    def _coefficients(self, channels: Indices, runs: int, share: float) -> Matrix:
        """(targets, runs, channels), with the number of components that is best for all channels."""
        samples = int(self._groups.max()) + 1
        drawn = np.arange(samples) < max(min(round(share * samples), samples - 1), 1)
        masks = self.generator.permuted(np.tile(drawn, (runs, 1)), axis=1)[:, self._groups].astype(float)
        centred = self.centred[:, channels]
        coefficients = np.empty((len(self._counts), runs, len(channels)))
        for own, references, count in zip(coefficients, self._references.T, self._counts, strict=True):
            for start in range(0, runs, _FITS_AT_ONCE):
                some = slice(start, start + _FITS_AT_ONCE)
                own[some] = pls_batch(centred, references, masks[some], min(count, len(channels)))[1][:, -1]
        return coefficients


def _combined(weights: Matrix) -> Vector:
    """One positive weight a channel, to which every target contributes alike."""
    shares: Matrix = weights / (weights.sum(axis=1, keepdims=True) + np.finfo(float).tiny)
    return np.asarray(shares.mean(axis=0) + 1e-300)
