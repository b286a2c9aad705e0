"""Competitive adaptive reweighted sampling, and its form that weighs by stability."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from assayd.arrays import Indices, Vector
from assayd_trainer.selection.base import Runs, Selector, Share
from assayd_trainer.selection.scoring import Scorer, Subset


@dataclass(repr=False, eq=False, kw_only=True)
class CARS(Selector):
    """CARS (Li 2009). Each round keeps a shrinking number of the heaviest channels, then draws among them."""

    name = "cars"

    rounds: Annotated[int, Meta(ge=2, le=1000)] = 50
    share: Share = 0.8

    def weights(self, scorer: Scorer, channels: Indices) -> Vector:
        """What the channels compete by."""
        return scorer.sizes(channels, self.share)

    def subsets(self, scorer: Scorer) -> Iterator[Subset]:
        channels, total = scorer.channels, len(scorer.channels)
        for turn, quota in enumerate(np.geomspace(total, 2, self.rounds).round().astype(int)):
            weights = self.weights(scorer, channels)
            best = np.argsort(-weights, kind="stable")[:quota]
            drawn = np.unique(scorer.generator.choice(best, total, p=weights[best] / weights[best].sum()))
            if turn == 0 or len(drawn) < len(channels):
                channels = channels[drawn]
                yield scorer.score(channels)


@dataclass(repr=False, eq=False, kw_only=True)
class SCARS(CARS):
    """Stability CARS (Zheng 2012): the weight is |mean b| / sd b over `runs` fits in every round."""

    name = "scars"

    runs: Runs = 50

    def weights(self, scorer: Scorer, channels: Indices) -> Vector:
        return scorer.stabilities(channels, self.runs, self.share)
