"""Moving-window PLS."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from assayd.errors import AssaydError
from assayd_trainer.methods.base import Count
from assayd_trainer.selection.base import Selector
from assayd_trainer.selection.scoring import Scorer, Subset


@dataclass(repr=False, eq=False, kw_only=True)
class MWPLS(Selector):
    """Scores each `window` of channels, then joins the best that do not overlap while RMSECV falls."""

    name = "mwpls"

    window: Count | None = None

    def subsets(self, scorer: Scorer) -> Iterator[Subset]:
        total = len(scorer.channels)
        window = self.window or min(max(total // 30, 15), max(total // 3, 1), self.most or total)
        if window > total:
            raise AssaydError(f"the selection's window = {window} exceeds the {total} channels. Lower it.")
        starts = {*range(0, total - window, max(window // 10, 1)), total - window}
        windows = [scorer.score(scorer.channels[start : start + window]) for start in sorted(starts)]
        joined, *others = sorted(windows, key=lambda subset: subset.error)
        yield joined
        for other in others:
            if np.isin(other.channels, joined.channels).any():
                continue
            wider = scorer.score(np.union1d(joined.channels, other.channels))
            yield wider
            if wider.error >= joined.error:
                return
            joined = wider
