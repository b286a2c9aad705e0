"""The spectra that a local model draws on, stored on their principal axes."""

import math
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import DTypeLike, NDArray

from assayd.arrays import Matrix, Vector
from assayd.calibration.factors import principal_axes


class Library(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Rows as `scores = (spectra - mean) @ axes.T / scale`, where `scale` makes their mean square 1.

    PLS does not change under rotation, so with every axis kept nothing is lost. A compressed library
    is worked on in float32. Its `leftover` is each row's squared length along the axes that were
    dropped, and its `tail`, if kept, that part of each row itself, by channel and in the scores' scale.
    """

    mean: Vector
    scale: float
    axes: Matrix
    scores: Matrix
    leftover: Vector | None = None
    tail: NDArray[Any] | None = None

    @classmethod
    def of(cls, spectra: Matrix, rank: int | None = None, tail: bool = False) -> Self:
        """The library of some preprocessed spectra: exact, or compressed to at most `rank` axes."""
        mean = spectra.mean(axis=0)
        centred = spectra - mean
        lengths = np.vecdot(centred, centred)
        scale = math.sqrt(lengths.mean()) or 1.0
        centred /= scale
        axes = principal_axes(centred, rank)[0]
        scores = centred @ axes.T
        if rank is None:
            return cls(mean, scale, axes, scores)
        leftover = (lengths / scale**2 - np.vecdot(scores, scores)).clip(min=0)
        if tail:
            centred -= scores @ axes
        return cls(mean, scale, axes, scores, leftover, centred.astype(np.float32) if tail else None)

    def cut(self, rank: int, tail: DTypeLike | None = None) -> Self:
        """This library on at most `rank` axes, with the others as a tail of the given type, or dropped."""
        dropped = self.scores[:, rank:]
        return type(self)(
            self.mean,
            self.scale,
            self.axes[:rank].copy(),
            self.scores[:, :rank].copy(),
            np.vecdot(dropped, dropped) + (0 if self.leftover is None else self.leftover),
            None if tail is None else (dropped @ self.axes[rank:]).astype(tail, copy=False),
        )
