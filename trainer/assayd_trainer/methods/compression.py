"""Find how far an LWPLS library can be compressed.

A few unusual spectra need far more axes than the rest. So the rank is chosen for the many, together with
the doubt from which a fit is refined with the dropped axes.
"""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Indices, Matrix
from assayd.calibration.models.local_fit import route_costs
from assayd.calibration.models.lwpls import LocalModel, Lwpls
from assayd_trainer.cores import each_fold

TOLERANCE = 0.01  # of RMSECV: the most that compression may move a held-out prediction
_MARGIN = 0.5  # of the tolerance; refining begins here, since new spectra will hold worse cases
_WORTHWHILE = 0.8  # of the exact fit's cost; a smaller saving does not pay for an approximation
_OVERHEAD = 150  # microseconds that a prediction takes by any route

Case = tuple[Lwpls, Indices]  # a fold's exact model, and the rows that it holds out


def compress(cases: list[Case], spectra: Matrix, references: Matrix) -> tuple[int | None, float | None]:
    """The quickest `rank` and `refine` that keep within the tolerance. No rank means the exact library."""
    first, channels = cases[0][0], spectra.shape[1]
    components = max(last for _, last in first.components)
    rows = min(first.neighbors or len(first.references), len(first.references))
    most = min(len(model.library.axes) for model, _ in cases)

    def cost(rank: int, single: bool = True) -> float:
        return _OVERHEAD + min(route_costs(rows, rank, channels, components, single).values())

    ceiling = _WORTHWHILE * cost(most, single=False)
    if cost(2 * components) > ceiling:
        return None, None
    exact = np.vstack(each_fold(lambda model, held: LocalModel(model).predict(spectra[held]), cases))
    errors = exact - references[np.concatenate([held for _, held in cases])]
    allowed = TOLERANCE * np.sqrt(np.mean(errors**2, axis=0)) + np.finfo(float).tiny

    def trial(rank: int, refine: float | None) -> tuple[Matrix, Matrix]:
        """Each held-out row's change, as a share of the tolerance, and its doubt."""
        # These fits are too many small steps to gain from threads.
        found = [LocalModel(model).rough(spectra[held]) for model, held in _cut(cases, rank, refine)]
        predicted, doubts = (np.concatenate(part) for part in zip(*found, strict=True))
        return (np.abs(predicted - exact) / allowed).max(axis=1), doubts

    # Near a fold's own rank the check says little about the whole library, unless both have every axis.
    options: list[tuple[float, int, float | None]] = [(cost(most), most, None)] if most == channels else []
    for rank in _ranks(2 * components, 0.7 * most):
        if cost(rank) > min([ceiling, *(option[0] for option in options)]):
            break
        changes, doubts = trial(rank, math.inf)
        refine = float(f"{0.8 * doubts[~(changes < _MARGIN)].min(initial=doubts.max()):.2g}")
        refining = cost(rank) + (6e-4 + 3e-5 * components) * rows * channels
        options.append((cost(rank) + float(np.mean(doubts >= refine)) * refining, rank, refine))
    worthwhile = sorted(option for option in options if option[0] < ceiling)
    # If refining falls short at two ranks, the tail matters too much for it.
    for _, rank, level in [*worthwhile[:2], *(option for option in worthwhile[2:] if option[2] is None)]:
        if (trial(rank, level)[0] < 1).all():
            return rank, level
    return None, None


def _ranks(rank: int, highest: float) -> Iterator[int]:
    while rank <= highest:
        yield rank
        rank += rank // 4 + 1


def _cut(cases: list[Case], rank: int, refine: float | None) -> Iterator[Case]:
    for model, held in cases:
        library = model.library.cut(rank, None if refine in (None, math.inf) else np.float32)
        yield replace(model, library=library, refine=refine), held
