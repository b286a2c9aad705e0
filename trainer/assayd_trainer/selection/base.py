"""What every selection offers. Its fields are the keys of a recipe's `selection` table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from assayd.arrays import Indices, Matrix
from assayd.errors import AssaydError
from assayd_trainer.methods.base import Count
from assayd_trainer.selection.scoring import Scorer, Subset

Share = Annotated[float, Meta(ge=0.5, lt=1)]
Runs = Annotated[int, Meta(ge=5, le=10_000)]


@dataclass(frozen=True)
class Selection:
    """The subsets that were tried, from all channels down to the fewest, and the one that was chosen."""

    path: list[Subset]
    chosen: Subset


@dataclass(repr=False, eq=False, kw_only=True)
class Selector:
    """Proposes subsets of the channels, and keeps the one with the lowest RMSECV.

    Subsets are scored by PLS with at most `components` components. One with more than `most` channels
    is not chosen. That RMSECV steered the choice, so it is no estimate of the error.
    """

    name: ClassVar[str]

    components: Annotated[int, Meta(ge=1, le=100)] | None = None
    most: Count | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32)] | None = None

    def subsets(self, scorer: Scorer) -> Iterator[Subset]:
        """The candidates."""
        raise NotImplementedError

    def select(self, spectra: Matrix, references: Matrix, groups: Indices) -> Selection:
        """Search finite spectra for `references` of shape (rows, targets); a group's rows stay together."""
        scorer = Scorer(spectra, references, groups, self.components, self.seed or 0)
        subsets = sorted(self.subsets(scorer), key=lambda subset: -len(subset.channels))
        allowed = [subset for subset in subsets if len(subset.channels) <= (self.most or np.inf)]
        if not allowed:
            raise AssaydError(
                f"the smallest subset that {self.name} found has {len(subsets[-1].channels)} wavelengths, "
                f"and at most {self.most} are allowed. Raise `most`, or ask for a smaller subset."
            )
        chosen = min(reversed(allowed), key=lambda subset: subset.error)
        smaller = [subset for subset in subsets if len(subset.channels) < spectra.shape[1]]
        return Selection([scorer.whole, *smaller], chosen)
