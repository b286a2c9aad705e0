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
from assayd_trainer.methods.pls import fit_pls

_FALSE_ALARMS = 0.01  # the chance of flagging anything in a set whose errors are normal
_CLEARLY_LOWER = 0.9  # of the RSE with the standard
_MOST_REFITTED = 30  # among more standards, one hardly sways the others' predictions
_MOST_REFITTED_ROWS = 300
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

    @property
    def gross(self) -> bool:
        """Whether it looks wrong. Leverage alone says only that it is unusual."""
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


def screen(data: Dataset, target: str, held_out: Vector, choices: list[Choice]) -> list[Suspect]:
    """A target's suspects among the rows with a held-out prediction, the worst first."""
    rows = np.flatnonzero(np.isfinite(held_out))
    own, predicted = data.train.take(rows), held_out[rows]
    references = own.references[:, data.columns([target])[0]]
    _, standards, sizes = np.unique(
        np.column_stack([own.groups, references]), axis=0, return_inverse=True, return_counts=True
    )
    count, errors = len(sizes), predicted - references

    def by_standard(values: Vector) -> Vector:
        return np.asarray(np.bincount(standards, values) / sizes)

    choice = max(choices, key=lambda choice: choice.member.weight)
    spectra = choice.preparation(own.spectra)
    components = getattr(choice.method, "components", None) or min(_LEVERAGE_COMPONENTS, count // 3 + 1)
    leverage = by_standard(_leverages(spectra, references, components)) * len(rows) / count
    floor = (1e-6 * np.ptp(references)) ** 2 + np.finfo(float).tiny  # rounding is no gross error
    # A held-out residual has the variance s^2 / (1 - h).
    squares = by_standard(errors**2) * (1 - leverage).clip(min=0.1)
    studentized, large = _studentized(squares, floor)

    linear = len(choices) == 1 and isinstance(choice.member.model, Linear) and choice.study is None
    if linear and count <= _MOST_REFITTED and len(rows) <= _MOST_REFITTED_ROWS:
        total, remaining = _refitted(choice, data, target, rows, spectra, standards)
    else:
        total = float(errors @ errors)
        remaining = (total - np.bincount(standards, errors**2)).clip(min=0)
    total, remaining = total + floor * len(rows), remaining + floor * (len(rows) - sizes)
    energy = np.bincount(standards, references**2)
    ratios = np.sqrt(remaining / total * energy.sum() / (energy.sum() - energy + floor))
    # The fall must be beyond what leaving out the worst of so many sound standards gives.
    lowers = (ratios < _CLEARLY_LOWER) & ((total / remaining - 1) * (count - 1) > _critical(count) ** 2)
    high = leverage > 3 * leverage.mean()

    signed = studentized * np.where(by_standard(errors) < 0, -1, 1)
    numbers = np.column_stack(
        [by_standard(references), by_standard(predicted), signed, leverage, 100 * (ratios - 1)]
    ).tolist()
    flags = np.column_stack([large, lowers, high])
    suspects = []
    for at in np.flatnonzero(flags.any(axis=1)):
        members = rows[standards == at]
        ids = list(dict.fromkeys(data.train.ids[row] for row in members))
        suspects.append(Suspect(ids, members, *numbers[at], *flags[at].tolist()))
    return sorted(suspects, key=lambda suspect: (not suspect.gross, -abs(suspect.studentized)))


def _critical(count: int) -> float:
    """The size of Student's t that the worst of `count` sound standards rarely exceeds (Bonferroni)."""
    return float(stdtrit(max(count - 2, 1), 1 - _FALSE_ALARMS / (2 * count)))


def _leverages(spectra: Matrix, references: Vector, components: int) -> Vector:
    """The diagonal of the hat matrix of PLS scores."""
    fit = fit_pls(spectra, references[:, None], components)
    scores = (spectra - fit.mean) @ fit.rotations.T
    return np.asarray(1 / len(scores) + np.vecdot(scores, scores) / (len(scores) - 1))


def _studentized(squares: Vector, floor: float) -> tuple[Vector, NDArray[np.bool]]:
    """Each residual in standard deviations of the sound others, and whether it is too large.

    The largest tenth are tested in turn against the smaller ones, so that two errors cannot mask each other.
    """
    count = len(squares)
    order = np.argsort(-squares, kind="stable")
    smaller = np.cumsum(squares[order][::-1])[::-1][1:] / np.arange(count - 1, 0, -1) + floor
    failed = [
        at for at in range(count // 10 + 1) if squares[order[at]] > _critical(count - at) ** 2 * smaller[at]
    ]
    large = np.isin(np.arange(count), order[: max(failed, default=-1) + 1])
    others = (squares[~large].sum() - squares * ~large).clip(min=0) / (np.count_nonzero(~large) - ~large)
    return np.sqrt(squares / (others + floor)), large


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
