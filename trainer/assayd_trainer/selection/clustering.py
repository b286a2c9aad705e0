"""One wavelength from each cluster of correlated ones, as multiple linear regression needs them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from assayd.arrays import Indices, Matrix
from assayd.errors import AssaydError
from assayd_trainer.selection.base import Selector
from assayd_trainer.selection.scoring import Scorer, Subset

MOST_CHANNELS = 10_000  # their correlations take 800 MB
_MOST_CLUSTERS = 30


@dataclass(repr=False, eq=False, kw_only=True)
class Clustering(Selector):
    """Average linkage on 1 - r. Without `clusters`, their number is chosen by the RMSECV of least squares."""

    name = "clustering"

    clusters: Annotated[int, Meta(ge=1)] | None = None

    def subsets(self, scorer: Scorer) -> Iterator[Subset]:
        if len(scorer.channels) > MOST_CHANNELS:
            raise AssaydError(
                f"clustering takes at most {MOST_CHANNELS} channels, and there are {len(scorer.channels)}. "
                "Add a `range` step, or use another selection."
            )
        varied = np.flatnonzero(np.ptp(scorer.centred, axis=0))  # a constant channel has no correlation
        if len(varied) < (self.clusters or 1):
            raise AssaydError(
                f"only {len(varied)} channels vary, which is too few to cluster. Lower `clusters`."
            )
        units = scorer.centred[:, varied] / np.linalg.norm(scorer.centred[:, varied], axis=0)
        correlations = units.T @ units
        counts = [self.clusters] if self.clusters else range(1, min(_MOST_CLUSTERS, scorer.rank) + 1)
        for clusters in _merges(correlations):
            if len(clusters) in counts:
                central = [own[correlations[np.ix_(own, own)].sum(axis=1).argmax()] for own in clusters]
                yield scorer.score(np.sort(varied[central]), len(clusters) <= _MOST_CLUSTERS)


def _merges(correlations: Matrix) -> Iterator[list[Indices]]:
    """The clusters at every level, from one for each channel to one for all."""
    from scipy.cluster.hierarchy import linkage  # slow to load, and no other selection needs it
    from scipy.spatial.distance import squareform

    total = len(correlations)
    clusters = dict(enumerate(np.arange(total)[:, None]))
    yield list(clusters.values())
    if total > 1:
        tree = linkage((1 - squareform(correlations, checks=False)).clip(min=0), "average")
        for number, pair in enumerate(tree[:, :2].astype(int).tolist(), total):
            clusters[number] = np.sort(np.concatenate([clusters.pop(each) for each in pair]))
            yield list(clusters.values())
