"""Find how far an LWPLS library can be compressed."""

from bisect import bisect_left
from functools import cache

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Indices, Matrix
from assayd.calibration.models.local_fit import quickest_route
from assayd.calibration.models.lwpls import LocalModel, Lwpls

TOLERANCE = 0.01  # of RMSECV: the most that compression may move a held-out prediction
_WORTHWHILE = 0.8  # of the cost so far; a smaller saving does not pay for an approximation


def least_rank(
    cases: list[tuple[Lwpls, Indices]], spectra: Matrix, references: Matrix
) -> tuple[int | None, bool]:
    """The quickest rank that keeps within the tolerance, and whether it needs refining; None means exact.

    Each case is a fold's exact model with the rows that it holds out.
    """
    first = cases[0][0]
    library, components = first.library, max(last for _, last in first.components)
    rows = min(first.neighbors or len(library.scores), len(library.scores))

    @cache
    def exact() -> tuple[list[Matrix], Matrix]:
        found = [LocalModel(model).predict(spectra[held]) for model, held in cases]
        errors = np.vstack(found) - references[np.concatenate([held for _, held in cases])]
        return found, TOLERANCE * np.sqrt(np.mean(errors**2, axis=0))

    # A rank that fails nearly always fails on the row that failed last, so that one is tried first.
    queue = [(case, np.arange(len(held))) for case, (_, held) in enumerate(cases)]

    @cache
    def holds(rank: int, refine: bool) -> bool:
        answers, allowed = exact()
        for place, (case, order) in enumerate(queue):
            model, held = cases[case]
            predict = replace(model, library=model.library.cut(rank, np.float32 if refine else None)).bind()
            for at, row in enumerate(order):
                if not (np.abs(predict(spectra[held[[row]]]) - answers[case][row]) < allowed).all():
                    order[: at + 1] = np.roll(order[: at + 1], 1)
                    queue.insert(0, queue.pop(place))
                    return False
        return True

    def cost(rank: int | None, refine: bool = False) -> float:
        return quickest_route(library, rows, components, rank, refine)[0]

    # Near a fold's own rank the check says little about the whole library, unless both have every axis.
    most = min(len(model.library.axes) for model, _ in cases)
    ranks = sorted({int(rank) for rank in (components + 1) * 1.08 ** np.arange(90) if rank <= 0.8 * most})
    best: tuple[int | None, bool] = None, False
    for refine in (False, True) if first.neighbors is None else (False,):
        useful = [rank for rank in ranks if cost(rank, refine) < _WORTHWHILE * cost(*best)]
        # The difference does not fall steadily, so a rank counts only if the one below it holds too.
        start = bisect_left(useful, True, key=lambda rank: holds(rank, refine)) + 1
        best = next(((rank, refine) for rank in useful[start:] if holds(rank, refine)), best)
    if most == spectra.shape[1] and cost(most) < _WORTHWHILE * cost(*best) and holds(most, False):
        return most, False  # every axis, in float32
    return best
