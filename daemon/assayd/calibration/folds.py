"""Cross-validation folds."""

import numpy as np

from assayd.arrays import Indices

Folds = list[tuple[Indices, Indices]]  # (rows fitted on, rows held out)

MOST_HELD_OUT = 2000  # more rows than this would add time, and little to an error estimate


def make_folds(groups: Indices, count: int = 10, seed: int = 0, most: int = MOST_HELD_OUT) -> Folds:
    """Random folds that keep each group whole. Of a large set, only about `most` rows are held out."""
    generator = np.random.default_rng(seed)
    labels, numbers = np.unique(groups, return_inverse=True)
    count = min(count, len(labels))
    fold_of = (generator.permutation(len(labels)) % count)[numbers]
    kept = min(count, max(-(-most * count // len(groups)), 3))
    folds = [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(kept)]
    return thin(folds, most, seed)


def thin(folds: Folds, most: int, seed: int = 0) -> Folds:
    """The same fits, with at most about `most` held-out rows in all."""
    share = most / sum(len(held) for _, held in folds)
    if share >= 1:
        return folds
    generator = np.random.default_rng(seed)
    return [
        (fitted, np.sort(generator.permutation(held)[: int(share * len(held)) + 1])) for fitted, held in folds
    ]
