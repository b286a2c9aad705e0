"""What a transfer needs to know of the calibration that it starts from."""

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration import Calibration
from assayd.calibration.factors import principal_axes
from assayd.spectra.samples import id_key
from assayd_trainer.transfer.methods import Knowledge
from assayd_trainer.transfer.standards import Standards

_MOST_ROWS = 1000  # of the training rows, predicted to learn the targets' signatures
_MOST_AXES = 120
_BATCH = 256
_NUDGE = 0.01  # of the training spectra's spread: above float32 rounding, and below any curvature


class Primary:
    """A calibration seen as a function of the channels that it uses, whatever its models are."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.spectra = calibration.rows.spectra[:, calibration.used]
        sample = self.spectra[:: -(-len(self.spectra) // _MOST_ROWS)]
        predictions = self.predict(sample)
        sound = np.isfinite(predictions).all(axis=1)
        self._centred = sample[sound] - sample[sound].mean(axis=0)
        self._level = predictions[sound].mean(axis=0)
        self._predictions = predictions[sound] - self._level
        self.spreads = self._predictions.std(axis=0) + np.finfo(float).tiny

    def widen(self, spectra: Matrix) -> Matrix:
        """Spectra on the calibration's whole axis."""
        whole = np.full((len(spectra), len(self.calibration.axis)), np.nan)
        whole[:, self.calibration.used] = spectra
        return whole

    def predict(self, spectra: Matrix) -> Matrix:
        """Unjudged values, (rows, targets)."""
        with np.errstate(all="ignore"):  # a poor map may give what a step cannot take
            batches = (self.widen(spectra[at : at + _BATCH]) for at in range(0, len(spectra), _BATCH))
            return np.vstack([self.calibration.evaluate(batch)[0] for batch in batches])

    def novelty(self, standards: Standards) -> float:
        """The standards' median of their greatest fraction of any domain limit."""
        fractions = self.calibration.evaluate(self.widen(standards.primary))[1]
        return float(np.median(np.hstack(fractions).max(axis=1)))

    def reach(self, standards: Standards) -> Vector:
        """By target, how many times farther the training samples lie from the standards' mean than they do.

        It is at least 1. An error of gain grows by that factor, and leaving a standard out does not show it.
        """
        values = self.predict(standards.primary)
        distances = np.hypot(self.spreads, self._level - values.mean(axis=0))
        reach: Vector = (distances / np.maximum(values.std(axis=0, ddof=1), 1e-3 * self.spreads)).clip(min=1)
        return reach

    def knowledge(self, standards: Standards) -> Knowledge:
        """What the training rows add. The standards' own are set aside, so that each can be left out."""
        others = np.delete(self.spectra, self._rows_of(standards), axis=0)
        scatter = np.zeros((0, self.spectra.shape[1]))
        if len(others):
            axes, variances = principal_axes(others - self.spectra.mean(axis=0))
            scatter = (np.sqrt(len(others) * variances)[:, None] * axes)[:_MOST_AXES]
        return Knowledge(scatter, len(others), self._signatures(self._predictions))

    def linearised(self) -> tuple[Matrix, Matrix]:
        """The predictions' slopes at the mean spectrum, (channels, targets), and their signatures."""
        mean, nudge = self.spectra.mean(axis=0), _NUDGE * float(self._centred.std())
        blocks = (np.eye(min(_BATCH, len(mean) - at), len(mean), at) for at in range(0, len(mean), _BATCH))
        moved = np.vstack([self.predict(mean + nudge * block) for block in blocks])
        slopes = np.nan_to_num(moved - self.predict(mean[None])) / nudge
        return slopes, self._signatures(self._centred @ slopes)

    def _signatures(self, values: Matrix) -> Matrix:
        signatures: Matrix = (
            np.linalg.pinv(values / self.spreads, 1e-3) @ self._centred / self.spreads[:, None]
        )
        return signatures

    def _rows_of(self, standards: Standards) -> Indices:
        rows = self.calibration.rows
        names = set(map(id_key, standards.ids))
        same = np.array([id_key(name) in names for name in rows.ids])
        mean = self.spectra.mean(axis=0)
        own, centred = standards.primary - mean, self.spectra - mean
        squares = np.vecdot(centred, centred)[:, None] - 2 * centred @ own.T + np.vecdot(own, own)
        same |= squares.min(axis=1) <= 1e-8 * np.vecdot(centred, centred).mean()
        return np.flatnonzero(np.isin(rows.groups, rows.groups[same]))
