"""Leave each standard out, and choose the map with which the two instruments agree best."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.folds import Folds, make_folds
from assayd_trainer.transfer.maps import Map
from assayd_trainer.transfer.methods import METHODS, RANKS, WINDOWS, Pairs
from assayd_trainer.transfer.primary import Primary
from assayd_trainer.transfer.standards import Standards

Progress = Callable[[str], None]

SLOPE_BIAS = "slope-bias"
_MOST_LEFT_OUT_ALONE = 40  # more standards than this are left out in `_FOLDS` groups
_FOLDS = 10
# Other methods learn more from the standards alone, and with fewer than `_MANY` must earn their weight.
_CAUTIOUS, _MANY = ("mean-shift", "wiener"), 40
_SMALLEST_WEIGHT = 0.02  # of the largest


@dataclass(frozen=True)
class Candidate:
    """A method at one setting. `errors` are held-out secondary minus primary predictions, (rows, targets)."""

    method: str
    setting: str
    errors: Matrix


@dataclass(frozen=True)
class Choice:
    """The map to use, from `secondary_mean` to `primary_mean`, and a (slope, bias) per target if any.

    In `errors`, each standard meets maps that were fitted without it and weighed on the others' errors.
    `weights` give each candidate's share in each target, (candidates, targets).
    """

    map: Map
    primary_mean: Vector
    secondary_mean: Vector
    errors: Matrix
    weights: Matrix
    candidates: list[Candidate]
    lines: list[tuple[float, float]] = field(default_factory=list)


def leave_out(standards: Standards) -> Folds:
    """A fold per sample, or fewer where there are many."""
    samples = int(standards.groups.max()) + 1
    return make_folds(standards.groups, samples if samples <= _MOST_LEFT_OUT_ALONE else _FOLDS)


def _line(predicted: Vector, wanted: Vector) -> tuple[float, float]:
    centred = predicted - predicted.mean()
    slope = float(centred @ wanted / (centred @ centred)) if centred.any() else 1.0
    return slope, float(wanted.mean() - slope * predicted.mean())


class Contest:
    """The held-out errors of every setting of some methods."""

    def __init__(
        self,
        primary: Primary,
        standards: Standards,
        methods: Sequence[str],
        components: int | None = None,
        window: int | None = None,
        progress: Progress = lambda _: None,
    ) -> None:
        self._primary, self._standards, self._methods = primary, standards, methods
        self._folds, self._knowledge = leave_out(standards), primary.knowledge(standards)
        self.wanted = primary.predict(standards.primary)
        most = min(len(fitted) for fitted, _ in self._folds) - 1
        self._ranks = (components,) if components else tuple(sorted({min(rank, most) for rank in RANKS}))
        self._windows = (window,) if window else WINDOWS
        self._whole = list(self._fit(np.arange(len(standards.ids))))
        self._mapped = np.empty((len(self._whole), *standards.primary.shape))
        for number, (fitted, held) in enumerate(self._folds, 1):
            progress(f"leaving standards out: {number} of {len(self._folds)}")
            centred = standards.secondary[held] - standards.secondary[fitted].mean(axis=0)
            mean = standards.primary[fitted].mean(axis=0)
            for mapped, (_, _, own) in zip(self._mapped, self._fit(fitted), strict=True):
                mapped[held] = mean + own(centred)
        self.candidates = []
        for mapped, (method, setting, _) in zip(self._mapped, self._whole, strict=True):
            progress(f"predicting the standards after {method}")
            self.candidates.append(Candidate(method, setting, self._errors(mapped)))

    def _fit(self, rows: Indices) -> Iterator[tuple[str, str, Map]]:
        standards = self._standards
        secondary, primary, wanted = (
            own[rows] - own[rows].mean(axis=0)
            for own in (standards.secondary, standards.primary, self.wanted)
        )
        pairs = Pairs(
            secondary, primary, standards.bridge, wanted, self._knowledge, self._ranks, self._windows
        )
        for method in self._methods:
            for setting, own in METHODS[method](pairs):
                yield method, setting, own

    def _errors(self, mapped: Matrix) -> Matrix:
        return self._primary.predict(mapped) - self.wanted

    def _losses(self, errors: Matrix) -> Matrix:
        """The logarithm of each target's mean square, over the last axis but one; huge where not finite."""
        squares = np.mean(
            np.nan_to_num(errors / self._primary.spreads, nan=1e30).clip(-1e30, 1e30) ** 2, axis=-2
        )
        losses: Matrix = np.log(squares + 1e-16)
        return losses

    def loss(self, errors: Matrix) -> float:
        """One figure for all targets, lower for a lower geometric mean of their errors."""
        return float(self._losses(errors).mean())

    def best(self, method: str) -> Choice:
        """One method at its best setting."""
        own = np.array([candidate.method == method for candidate in self.candidates])

        def weigh(losses: Matrix, _: int) -> Matrix:
            weights = np.zeros(losses.shape)
            weights[np.where(own, losses.mean(axis=1), np.inf).argmin()] = 1
            return weights

        return self._combine(weigh)

    def average(self, by_target: bool) -> Choice:
        """The mean of the maps, weighed by their tempered likelihood, for all targets or for each.

        A few standards tell good maps from poor ones, but not the best from the next best. So a weight
        goes as the mean square to the power -n/8, where the likelihood's would be -n/2.
        """
        counts = Counter(candidate.method for candidate in self.candidates)
        shares = np.array([[1 / counts[candidate.method]] for candidate in self.candidates])
        cautious = np.array([[candidate.method in _CAUTIOUS] for candidate in self.candidates])

        def weigh(losses: Matrix, samples: int) -> Matrix:
            if not by_target:
                losses = np.broadcast_to(losses.mean(axis=1, keepdims=True), losses.shape)
            priors = shares * np.where(cautious, 1, min(samples / _MANY, 1) ** 2)
            weights: Matrix = priors * np.exp(-max(samples / 8, 2) * (losses - losses.min(axis=0)))
            weights[weights < _SMALLEST_WEIGHT * weights.max(axis=0)] = 0
            weights /= weights.sum(axis=0)
            return weights

        return self._combine(weigh, self._primary.linearised() if by_target else None)

    def _combine(
        self, weigh: Callable[[Matrix, int], Matrix], linearised: tuple[Matrix, Matrix] | None = None
    ) -> Choice:
        """The targets' mean map, then a move along each target's signature to what its own map gives."""
        standards = self._standards
        errors = np.array([candidate.errors for candidate in self.candidates])
        mapped = np.empty(standards.primary.shape)
        for fitted, held in self._folds:
            weights = weigh(self._losses(errors[:, fitted]), len(np.unique(standards.groups[fitted])))
            shared = weights.mean(axis=1)
            mapped[held] = np.tensordot(shared, self._mapped[:, held], 1)
            if linearised:
                slopes, signatures = linearised
                moves = np.einsum("ct,crt->rt", weights - shared[:, None], self._mapped[:, held] @ slopes)
                mapped[held] += moves @ signatures
        weights = weigh(self._losses(errors), int(standards.groups.max()) + 1)
        maps, shared = [own for _, _, own in self._whole], weights.mean(axis=1)
        chosen = Map.mean(maps, shared)
        if linearised:
            slopes, signatures = linearised
            left = sum(
                own.pull(slopes) * extra for own, extra in zip(maps, weights - shared[:, None], strict=True)
            )
            chosen = Map(chosen.band, np.hstack([chosen.left, left]), np.vstack([chosen.right, signatures]))
        means = standards.primary.mean(axis=0), standards.secondary.mean(axis=0)
        return Choice(chosen, *means, self._errors(mapped), weights, self.candidates)

    def slope_and_bias(self) -> Choice:
        """Predict the secondary spectra as they are, and correct each target by a straight line."""
        standards, plain = self._standards, Map.banded(self._standards.bridge)
        mean = standards.secondary.mean(axis=0)
        reached = np.diff(standards.bridge.indptr) > 0
        level = np.where(reached, plain(mean[None])[0], standards.primary.mean(axis=0))
        columns = list(
            zip(
                self._primary.predict(level + plain(standards.secondary - mean)).T, self.wanted.T, strict=True
            )
        )
        errors = np.empty(self.wanted.shape)
        for fitted, held in self._folds:
            for target, (predicted, wanted) in enumerate(columns):
                slope, bias = _line(predicted[fitted], wanted[fitted])
                errors[held, target] = slope * predicted[held] + bias - wanted[held]
        lines = [_line(predicted, wanted) for predicted, wanted in columns]
        return Choice(
            plain, level, mean, errors, np.ones((1, len(lines))), [Candidate(SLOPE_BIAS, "", errors)], lines
        )
