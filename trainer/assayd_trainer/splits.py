"""Set test rows aside. Every split keeps the replicates of a sample on one side."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from assayd.arrays import Indices
from assayd.calibration.definition import Rows
from assayd.errors import AssaydError

MOST_FOR_KENNARD_STONE = 10_000  # their distances take 800 MB


@dataclass(frozen=True)
class Split:
    """A recipe's `split`. `test` is a share of the rows, or from 1 up their number.

    `column` holds the labels for "grouped" (by default the recipe's `groups`) or the dates for "time".
    """

    name: Literal["kennard-stone", "random", "grouped", "time"]
    test: Annotated[float, Meta(gt=0, le=1e9)] = 0.25
    column: str | None = None

    def __post_init__(self) -> None:
        if self.test > 1 and self.test % 1:
            raise AssaydError(f"test = {self.test:g} is neither a share below 1 nor a whole number of rows.")
        if self.column is not None and self.name not in ("grouped", "time"):
            raise AssaydError(f'a "{self.name}" split takes no `column`. Remove it.')

    def test_rows(self, rows: Rows, seed: int) -> Indices:
        """The rows to test on: whole groups, as near to the wanted number as they allow."""
        _, groups, sizes = np.unique(rows.groups, return_inverse=True, return_counts=True)
        wanted = self.test if self.test >= 1 else self.test * len(groups)
        if wanted >= len(groups):
            raise AssaydError(f"the split asks for {wanted:g} test rows out of {len(groups)}. Lower `test`.")
        if self.name == "kennard-stone":
            means = np.zeros((len(sizes), rows.spectra.shape[1]))
            np.add.at(means, groups, rows.spectra)
            order = kennard_stone(means[:, np.isfinite(means).all(axis=0)] / sizes[:, None])[::-1]
        elif self.name == "time":
            latest = np.full(len(sizes), -np.inf)
            np.maximum.at(latest, groups, rows.times)
            order = np.argsort(latest, kind="stable")[::-1]
        else:
            order = np.random.default_rng(seed).permutation(len(sizes))
        taken = order[: np.abs(sizes[order].cumsum() - wanted).argmin() + 1]
        return np.flatnonzero(np.isin(groups, taken))


def kennard_stone(spectra: ArrayLike) -> Indices:
    """All rows in Kennard-Stone order: the two farthest apart, then always the farthest from those taken."""
    centred = np.array(spectra, dtype=np.float64)
    if len(centred) > MOST_FOR_KENNARD_STONE:
        raise AssaydError(
            f"Kennard-Stone takes at most {MOST_FOR_KENNARD_STONE} samples, and there are {len(centred)}. "
            'Use split = { name = "random" }, which covers so large a set as well.'
        )
    centred -= centred.mean(axis=0)
    lengths = np.vecdot(centred, centred)
    distances = centred @ centred.T  # squared, and made in place to spare memory
    distances *= -2
    distances += lengths
    distances += lengths[:, None]
    order = [min(divmod(int(distances.argmax()), len(centred)))]
    nearest = np.full(len(centred), np.inf)
    while len(order) < len(centred):
        np.minimum(nearest, distances[order[-1]], out=nearest)
        nearest[order[-1]] = -np.inf
        order.append(int(nearest.argmax()))
    return np.array(order, dtype=np.intp)
