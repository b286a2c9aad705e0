"""How much too small a held-out error is, once it has been the reason for a choice."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import fdtri

from assayd.arrays import Indices, Vector
from assayd_trainer.methods.base import Trial

_DRAWS = 400
_WILD = 2.5  # one draw counts for no more than this factor, however far its pick extrapolates
_BY_CHANCE = 0.05


def ratio(honest: float, stated: float) -> float:
    """The factor, at least 1, that takes a stated error to an honest one."""
    return max(honest / stated, 1.0) if stated > 0 and math.isfinite(honest) else 1.0


def of_choosing(trials: Sequence[Trial], chosen: Trial, groups: Indices, seed: int) -> float:
    """The best of many trials is partly the luckiest. The bootstrap takes that out (Tsamardinos 2018).

    Each draw of samples picks its own best trial, which meets the chosen one on the samples not drawn.
    Where only some rows were held out, the set is large and luck counts for little.
    """
    rivals = [t.squares for t in trials if t.eligible and len(t.squares) == len(groups)]
    if len(rivals) < 2 or len(chosen.squares) < len(groups):
        return 1.0
    labels, numbers = np.unique(groups, return_inverse=True)
    shares = np.full(len(labels), 1 / len(labels))
    drawn = np.random.default_rng(seed).multinomial(len(labels), shares, _DRAWS)[:, numbers]
    squares, unseen = np.array(rivals), drawn == 0
    picked = squares[(drawn @ squares.T).argmin(axis=1)]
    honest, stated = np.vecdot(picked, unseen), unseen @ chosen.squares
    ratios = np.divide(honest, stated, out=np.ones(_DRAWS), where=stated > 0)
    return ratio(math.sqrt(ratios.clip(max=_WILD**2).mean()), 1)


def of_memory(known: Vector, new: Vector) -> float:
    """For a model fitted elsewhere: from its errors on rows that it may have learned, and on new ones."""
    known, new = known[np.isfinite(known)], new[np.isfinite(new)]
    if not len(new):
        return 1.0
    factor = ratio(math.sqrt(np.mean(new**2)), math.sqrt(np.mean(known**2)))
    return factor if factor**2 > fdtri(len(new), len(known), 1 - _BY_CHANCE) else 1.0
