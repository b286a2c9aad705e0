"""The spectra that a local model draws on, stored on their principal axes."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector
from assayd.calibration.factors import principal_axes


class Library(Struct, frozen=True, forbid_unknown_fields=True):
    """Rows as `scores = (spectra - mean) @ axes.T / scale`, where `scale` makes their mean square 1.

    PLS does not change under rotation, so with every axis kept nothing is lost. In a compressed
    library, `leftover` is each row's squared length along the axes that were dropped.
    """

    mean: Vector
    scale: float
    axes: Matrix
    scores: Matrix
    leftover: Vector | None = None

    @classmethod
    def of(cls, spectra: Matrix, rank: int | None = None) -> Self:
        """The library of some preprocessed spectra, on all their axes or on the leading `rank`."""
        mean = spectra.mean(axis=0)
        centred = spectra - mean
        lengths = np.vecdot(centred, centred)
        scale = math.sqrt(lengths.mean()) or 1.0
        centred /= scale
        axes = principal_axes(centred)[0]
        scores = centred @ axes[:rank].T
        if rank is None or rank >= len(axes):
            return cls(mean, scale, axes, scores)
        leftover = (lengths / scale**2 - np.vecdot(scores, scores)).clip(min=0)
        return cls(mean, scale, axes[:rank].copy(), scores, leftover)

    def cut(self, rank: int) -> Self:
        """This library on its leading `rank` axes."""
        if rank >= len(self.axes):
            return self
        dropped = self.scores[:, rank:]
        leftover = np.vecdot(dropped, dropped) + (0 if self.leftover is None else self.leftover)
        return type(self)(
            self.mean, self.scale, self.axes[:rank].copy(), self.scores[:, :rank].copy(), leftover
        )
