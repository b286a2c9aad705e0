"""Screen the standards for gross errors. A standard is the replicates that share one reference value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.folds import make_folds
from assayd.calibration.models.linear import Linear
from assayd_trainer.choice import Choice
from assayd_trainer.dataset import Dataset
from assayd_trainer.methods.pls import component_range, fit_pls, pls_held_out

_FALSE_ALARMS = 0.01  # the chance of flagging anything in a set whose errors are normal
_CLEARLY_LOWER = 0.9  # of the RSE with the standard
_LARGE_Q = 2  # times its limit
_MOST_REFITTED = 30  # among more standards, one hardly sways the others' predictions
_MOST_REFITTED_ROWS = 300
_MOST_PEELED = 100  # among more standards, a few wrong ones no longer spoil the fit that tests them
_MOST_PEELED_ROWS = 1000
_MOST_PEELS, _FEWEST_LEFT = 8, 8
_PEELING_MARGIN = 1.25  # on Student's t, since a fit that is tuned to the remaining standards flatters them
_LEVERAGE_COMPONENTS = 10  # for a method that has none


@dataclass(frozen=True)
class Suspect:
    """A flagged standard, with its training `rows`. `rse_change` is what leaving it out does, in percent."""

    ids: list[str]
    rows: Indices
    reference: float
    predicted: float
    studentized: float
    leverage: float
    rse_change: float
    large_residual: bool
    lowers_rse: bool
    high_leverage: bool
    large_q: bool

    @property
    def gross(self) -> bool:
        """Whether it looks wrong. Leverage or Q alone says only that it is unusual."""
        return self.large_residual or self.lowers_rse


@dataclass(frozen=True)
class Dropped:
    """The standards that a target was trained again without, and its RMSECV while they were in."""

    suspects: list[Suspect]
    rmsecv: float

    @property
    def ids(self) -> list[str]:
        """Those of all their rows."""
        return [id for suspect in self.suspects for id in suspect.ids]


def screen(data: Dataset, target: str, held_out: Vector, q: Vector, choices: list[Choice]) -> list[Suspect]:
    """A target's suspects among the rows with a held-out prediction, the worst first.

    `q` is each row's held-out spectral residual, as a fraction of its limit.
    """
    rows = np.flatnonzero(np.isfinite(held_out))
    own = data.train.take(rows)
    references = own.references[:, data.columns([target])[0]]
    standards = np.unique(np.column_stack([own.groups, references]), axis=0, return_inverse=True)[1].ravel()
    count = int(standards.max()) + 1

    choice = max(choices, key=lambda choice: choice.member.weight)
    spectra = choice.preparation(own.spectra)
    components = getattr(choice.method, "components", None) or min(_LEVERAGE_COMPONENTS, count // 3 + 1)
    linear = len(choices) == 1 and isinstance(choice.member.model, Linear) and choice.study is None
    predicted, masked = held_out[rows], np.zeros(count, bool)
    if linear and count <= _MOST_PEELED and len(rows) <= _MOST_PEELED_ROWS:
        peeled, without_them = _peeled(spectra, references, standards, own.groups)
        if np.count_nonzero(peeled) > 1:
            predicted, masked = without_them, peeled
    leverages = _leverages(spectra, references, components)
    evidence = _Evidence(own.ids, rows, references, predicted, q[rows], leverages, masked[standards])
    small = count <= _MOST_REFITTED and len(rows) <= _MOST_REFITTED_ROWS
    sums = _refitted(choice, data, target, rows, spectra, standards) if linear and small else None
    suspects = evidence.suspects(standards, sums)
    if count < len(rows):  # one spoiled spectrum hides among its sound replicates
        flagged = {row for suspect in suspects if suspect.gross for row in suspect.rows}
        singly = evidence.suspects(np.arange(len(rows)), None)
        suspects += [suspect for suspect in singly if suspect.gross and suspect.rows[0] not in flagged]
    return sorted(suspects, key=lambda suspect: (not suspect.gross, -abs(suspect.studentized)))


@dataclass(frozen=True)
class _Evidence:
    """What is known of each of the training `rows`; the `masked` ones are wrong, and hid each other."""

    ids: tuple[str, ...]
    rows: Indices
    references: Vector
    predicted: Vector
    q: Vector
    leverages: Vector
    masked: NDArray[np.bool]

    def suspects(self, standards: Indices, refitted: tuple[float, Vector] | None) -> list[Suspect]:
        """The flagged ones of the numbered standards. Unless `refitted`, leaving one out changes no model."""
        sizes, errors = np.bincount(standards), self.predicted - self.references
        count, squares = len(sizes), np.bincount(standards, errors**2)
        floor = _rounding(self.references)

        leverages = np.bincount(standards, self.leverages)
        # A held-out residual has the variance s^2 / (1 - h).
        scaled = squares / sizes * (1 - leverages).clip(min=0.1)
        studentized, large = _studentized(scaled, floor, np.bincount(standards, self.masked) > 0)
        studentized[np.bincount(standards, errors) < 0] *= -1

        total, remaining = refitted or (squares.sum(), (squares.sum() - squares).clip(min=0))
        shares = (remaining + floor * (len(errors) - sizes)) / (total + floor * len(errors))
        energy = np.bincount(standards, self.references**2)
        ratios = np.sqrt(shares * energy.sum() / (energy.sum() - energy + floor))
        # The fall must be beyond what leaving out the worst of so many sound standards gives.
        lowers = (ratios < _CLEARLY_LOWER) & ((1 / shares - 1) * (count - 1) > _critical(count) ** 2)
        # Where few standards carry many coefficients, leaving out any of several helps: the best counts.
        lowers &= large | (ratios == ratios.min())

        strange = np.bincount(standards, self.q > _LARGE_Q) > 0
        flags = np.column_stack([large, lowers, leverages > 3 * leverages.mean(), strange])
        numbers = np.column_stack([studentized, leverages, 100 * (ratios - 1)])
        suspects = []
        for at in np.flatnonzero(flags.any(axis=1)):
            own = np.flatnonzero(standards == at)
            ids = list(dict.fromkeys(self.ids[row] for row in own))
            values = float(self.references[own[0]]), float(self.predicted[own].mean())
            suspects.append(Suspect(ids, self.rows[own], *values, *numbers[at].tolist(), *flags[at].tolist()))
        return suspects


def _rounding(references: Vector) -> float:
    """A squared error so small that it is never gross."""
    return float((1e-6 * np.ptp(references)) ** 2 + np.finfo(float).tiny)


def _critical(count: int) -> float:
    """The size of Student's t that the worst of `count` sound standards rarely exceeds (Bonferroni)."""
    return float(stdtrit(max(count - 2, 1), 1 - _FALSE_ALARMS / (2 * count)))


def _leverages(spectra: Matrix, references: Vector, components: int) -> Vector:
    """The diagonal of the hat matrix of PLS scores."""
    fit = fit_pls(spectra, references[:, None], components)
    scores = (spectra - fit.mean) @ fit.rotations.T
    return np.asarray(1 / len(scores) + np.vecdot(scores, scores) / (len(scores) - 1))


def _studentized(squares: Vector, floor: float, masked: NDArray[np.bool]) -> tuple[Vector, NDArray[np.bool]]:
    """Each residual in standard deviations of the sound others, and whether it is too large.

    The largest tenth are tested in turn against the smaller ones, so that two errors cannot mask each other.
    """
    count = len(squares)
    order = np.argsort(-squares, kind="stable")
    smaller = np.cumsum(squares[order][::-1])[::-1][1:] / np.arange(count - 1, 0, -1) + floor
    failed = [
        at for at in range(count // 10 + 1) if squares[order[at]] > _critical(count - at) ** 2 * smaller[at]
    ]
    large = masked | np.isin(np.arange(count), order[: max(failed, default=-1) + 1])
    others = (squares[~large].sum() - squares * ~large).clip(min=0) / (np.count_nonzero(~large) - ~large)
    return np.sqrt(squares / (others + floor)), large


def _peeled(
    spectra: Matrix, references: Vector, standards: Indices, groups: Indices
) -> tuple[NDArray[np.bool], Vector]:
    """Which standards are gross errors that spoil the fit together, and PLS's predictions without them.

    The worst is taken out and PLS is tuned anew, for up to a quarter of the standards. All go that were
    taken out until the last time that one stood clearly apart from the rest.
    """
    folds, sizes = make_folds(groups), np.bincount(standards)
    kept = np.ones(len(sizes), bool)

    def held_out() -> Vector:
        sound = kept[standards]
        fewer = [(fitted[sound[fitted]], held) for fitted, held in folds]
        paths = pls_held_out(spectra, references[:, None], fewer, component_range(spectra, fewer, None))[
            ..., 0
        ]
        return paths[:, np.abs(paths[sound] - references[sound, None]).sum(axis=0).argmin()]

    def squares() -> Vector:
        return np.bincount(standards, (predicted - references) ** 2) / sizes

    predicted = held_out()
    found = ~kept, predicted
    for _ in range(min(len(sizes) // 4, len(sizes) - _FEWEST_LEFT, _MOST_PEELS)):
        worst = np.argmax(squares() * kept)
        kept[worst] = False
        predicted = held_out()
        usual = squares()[kept].mean() + _rounding(references)
        if squares()[~kept].min() > (_PEELING_MARGIN * _critical(int(kept.sum()) + 1)) ** 2 * usual:
            found = ~kept, predicted
    return found


def _refitted(
    choice: Choice, data: Dataset, target: str, rows: Indices, spectra: Matrix, standards: Indices
) -> tuple[float, Vector]:
    """The cross-validated sum of squared errors with all standards, and with each left out in turn."""
    references = data.train.references[rows][:, data.columns(list(choice.member.targets))]
    column, folds = choice.member.targets.index(target), make_folds(data.train.groups[rows])

    def without(standard: int) -> float:
        kept = standards != standard
        fewer = [(fitted[kept[fitted]], held[kept[held]]) for fitted, held in folds if kept[held].any()]
        errors = choice.method.held_out(spectra, references, fewer) - references
        return float(np.nansum(errors[:, column] ** 2))

    return without(-1), np.array([without(standard) for standard in range(standards.max() + 1)])
