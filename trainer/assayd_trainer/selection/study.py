"""A selection beside its repetitions in the outer folds, and the verdict that follows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.folds import Folds
from assayd_trainer.methods.base import pooled_error
from assayd_trainer.preparation import Preparation
from assayd_trainer.report.page import Level
from assayd_trainer.selection.base import Selection

_PARTED = 1.15  # a held-out error this many times the selection's own is no longer chance
_GAIN = 0.9  # an error must fall below this share of another to count as better


def path_predictions(final: Selection, repeated: Selection, spectra: Matrix) -> Matrix:
    """A fold's predictions by its subset nearest in size to each of the final path's, then by its choice."""
    sizes = np.log([len(subset.channels) for subset in repeated.path])
    nearest = [repeated.path[np.abs(sizes - math.log(len(own.channels))).argmin()] for own in final.path]
    return np.stack([subset.predict(spectra) for subset in [*nearest, repeated.chosen]])


@dataclass(frozen=True)
class Study:
    """Errors on rows that the selection never saw: along its `path`, at its choice, and of the plain mean.

    `offered` makes the channels that it chose from.
    """

    name: str
    selection: Selection
    offered: Preparation
    path: list[float]
    error: float
    error_of_mean: float

    @classmethod
    def of(
        cls,
        name: str,
        selection: Selection,
        offered: Preparation,
        paths: Matrix,
        references: Matrix,
        folds: Folds,
    ) -> Self:
        """From `path_predictions` for the rows that the folds hold out."""
        means = np.full(references.shape, np.nan)
        for fitted, held in folds:
            means[held] = references[fitted].mean(axis=0)
        *path, error = (pooled_error(predicted, references) for predicted in paths)
        return cls(name, selection, offered, path, error, pooled_error(means, references))

    @property
    def wavelengths(self) -> Vector:
        """Those that were chosen."""
        return self.offered.axis[self.selection.chosen.channels]

    @property
    def helps(self) -> bool:
        """Whether the chosen subset predicts better than the full spectrum, and than the mean."""
        return self.error < _GAIN * min(self.path[0], self.error_of_mean)

    @property
    def harms(self) -> bool:
        """Whether the full spectrum predicts better."""
        return self.path[0] < _GAIN * self.error

    @property
    def parted(self) -> bool:
        """Whether the held-out error is clearly above the selection's own."""
        return self.error > _PARTED * self.selection.chosen.error

    @property
    def useless(self) -> bool:
        """Whether the mean of the references would do about as well."""
        return self.error > _GAIN * self.error_of_mean

    @property
    def overfits(self) -> bool:
        """Whether it promises a gain that held-out rows do not bear out."""
        promised = self.selection.chosen.error < self.selection.path[0].error
        return self.useless or (promised and self.parted and not self.helps)

    @property
    def level(self) -> Level:
        """How the report shows the verdict."""
        return "warning" if self.overfits or self.harms else "good" if self.helps else "note"

    def verdict(self) -> str:
        """The finding in plain words."""
        own = self.selection.chosen.error
        errors = f"Its own RMSECV is {own:.3g}; on rows that it never saw, the error is {self.error:.3g}"
        beside = f"{errors}, against {self.path[0]:.3g} with the full spectrum."
        if self.useless:
            return (
                f"The selection overfits. {errors}, against {self.error_of_mean:.3g} for predicting the "
                "mean. The chosen wavelengths mean nothing."
            )
        if self.overfits:
            advice = "It gains little." if self.error < self.path[0] else "Train without the selection."
            return f"The selection overfits: the two paths part. {beside} {advice}"
        if self.helps:
            return f"The selection helps{', though the two paths part' * self.parted}. {beside}"
        compared = "worse than" if self.harms else "about as well as"
        return f"The selection predicts {compared} the full spectrum. {beside}"
