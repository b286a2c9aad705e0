"""Monte Carlo uninformative variable elimination."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from assayd_trainer.selection.base import Runs, Selector, Share
from assayd_trainer.selection.scoring import Scorer, Subset

_SIZES = 40


@dataclass(repr=False, eq=False, kw_only=True)
class MCUVE(Selector):
    """Ranks all channels once by |mean b| / sd b over `runs` fits, and keeps the best of them."""

    name = "mcuve"

    runs: Runs = 500
    share: Share = 0.8

    def subsets(self, scorer: Scorer) -> Iterator[Subset]:
        ranked = np.argsort(-scorer.stabilities(scorer.channels, self.runs, self.share), kind="stable")
        for size in np.unique(np.geomspace(1, len(ranked), _SIZES).round().astype(int)):
            yield scorer.score(np.sort(ranked[:size]))
