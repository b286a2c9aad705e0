"""Make a transferred calibration judge the second instrument's spectra: rows, limits and intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Definition, Member, Rows, Target
from assayd.calibration.domain import Domain, Gauge, fit_domain, tail_limit
from assayd.calibration.folds import Folds
from assayd.calibration.intervals import half_width, widening
from assayd.calibration.limits import rounding
from assayd.calibration.raw import RawLimits
from assayd.calibration.steps import AnyStep, Chain
from assayd.calibration.steps.cut import Range
from assayd.spectra.align import convert_kind
from assayd_trainer.transfer.choice import Choice, leave_out
from assayd_trainer.transfer.maps import Band, Map
from assayd_trainer.transfer.methods import Pairs, mean_shift, response, ridge
from assayd_trainer.transfer.primary import Primary
from assayd_trainer.transfer.standards import Standards

_LEAST_COVERAGE = 0.5  # below this, too little of a spectrum reaches the primary's domain to judge it there


@dataclass(frozen=True)
class _Plain:
    """A map that passes on whatever it has not seen, with the standards as it gives them when held out."""

    map: Map
    held_out: Matrix


def _plain_maps(source: Matrix, target: Matrix, bridge: Band, folds: Folds) -> list[_Plain]:
    """The candidates, simplest first."""

    def fit(source: Matrix, target: Matrix) -> list[Map]:
        pairs = Pairs(source - source.mean(axis=0), target - target.mean(axis=0), bridge)
        return [own for method in (mean_shift, response, ridge) for _, own in method(pairs)]

    maps = fit(source, target)
    held_out = np.empty((len(maps), *target.shape))
    for fitted, held in folds:
        centred, mean = source[held] - source[fitted].mean(axis=0), target[fitted].mean(axis=0)
        held_out[:, held] = [mean + own(centred) for own in fit(source[fitted], target[fitted])]
    return list(map(_Plain, maps, held_out))


def _simplest(candidates: list[_Plain], squared_error: Callable[[Matrix], float]) -> _Plain:
    """The first whose squared error is within half as much again as the lowest."""
    errors = np.nan_to_num([squared_error(own.held_out) for own in candidates], nan=np.inf, posinf=np.inf)
    return candidates[int(np.argmax(errors <= 1.5 * errors.min()))]


def _added(domain: Domain, changes: Matrix) -> Matrix:
    """The T2 and Q of some changes to a preprocessed spectrum, as fractions of the limits."""
    return Gauge(domain)(domain.mean + changes)[:, :2]


def _widened(domain: Domain, changes: Matrix) -> Domain:
    """A domain that also allows for what the transfer changes in a preprocessed spectrum."""
    added = _added(domain, np.nan_to_num(changes)) * domain.limits[:2]
    t2, q = map(tail_limit, added.T)
    limits = np.add(domain.limits, [t2, q, t2]).tolist()
    return replace(domain, limits=(limits[0], limits[1], limits[2]))


class _Builder:
    def __init__(self, primary: Primary, standards: Standards, choice: Choice) -> None:
        self._primary, self._standards, self._choice = primary, standards, choice
        self._folds, self._reach = leave_out(standards), primary.reach(standards)
        self._plain = _plain_maps(standards.secondary, standards.primary, standards.bridge, self._folds)
        axis, used = standards.instrument.axis, standards.instrument.used
        self._cut: tuple[AnyStep, ...] = ()
        if len(axis[used]) < len(axis):
            self._cut = (Range(float(axis[used][0]), float(axis[used][-1])),)
        self._to_model = self._steps(choice.map, choice.primary_mean)

    def _steps(self, own: Map, primary_mean: Vector) -> tuple[AnyStep, ...]:
        axis, kinds = self._standards.axis, self._standards.instrument.kinds
        return (*self._cut, own.step(axis, primary_mean, self._choice.secondary_mean, kinds))

    def member(self, member: Member) -> tuple[Member, Matrix]:
        """The member on the second instrument, and the standards' novelty before and after, (2, rows)."""
        standards, steps, old = self._standards, (*self._to_model, *member.steps), member.domain
        if old is None:
            return replace(member, steps=steps), np.zeros((2, len(standards.ids)))
        own = member.steps if member.domain_steps is None else member.domain_steps
        chain = Chain(own, standards.axis)
        true = chain(standards.primary)
        if standards.coverage < _LEAST_COVERAGE:
            domain_steps, cut = self._cut, Chain(self._cut, standards.instrument.axis)
            measured = standards.measured
            domain, fractions = fit_domain(cut(measured), self._folds, rounding(cut, measured))
        else:
            plain = _simplest(self._plain, lambda mapped: float(_added(old, chain(mapped) - true).mean()))
            domain_steps = (*self._steps(plain.map, standards.primary.mean(axis=0)), *own)
            seen = chain(plain.held_out)
            domain = _widened(old, seen - true)
            fractions = Gauge(domain)(seen)
        novelties = np.array([Gauge(old)(true).max(axis=1), fractions.max(axis=1)])
        return replace(member, steps=steps, domain=domain, domain_steps=domain_steps), novelties

    def target(self, at: int, novelties: Matrix) -> Target:
        """A target whose interval holds the model's error and the transfer's, which are independent."""
        target = self._primary.calibration.targets[at]
        novelties = np.nan_to_num(novelties).clip(max=1)
        before, after = (fmean(map(widening, own)) for own in novelties)
        # Wider limits make every spectrum seem less novel, which must not narrow the model's part.
        model = target.half_width * max(before / after, 1)
        transfer = self._reach[at] * half_width(self._choice.errors[:, at], novelties[1])
        target = replace(target, half_width=float(np.hypot(model, transfer)))
        return target.corrected(*self._choice.lines[at]) if self._choice.lines else target

    def rows(self) -> Rows:
        """The training rows as the second instrument would have measured them, its scatter included."""
        standards, rows, instrument = (
            self._standards,
            self._primary.calibration.rows,
            self._standards.instrument,
        )
        back = _simplest(
            _plain_maps(standards.primary, standards.secondary, standards.way_back, self._folds),
            lambda mapped: float(np.sum(np.diff(mapped - standards.secondary) ** 2)),  # baselines aside
        )
        lender = np.random.default_rng(0).permutation(len(rows.ids)) % len(standards.ids)
        used = back.map(self._primary.spectra - standards.primary.mean(axis=0))
        used += (self._choice.secondary_mean + standards.secondary - back.held_out)[lender]
        if instrument.kinds:
            used = convert_kind(used, instrument.kinds[1], instrument.kinds[0])
        spectra = np.tile(standards.measured.mean(axis=0), (len(used), 1))
        np.copyto(spectra[:, instrument.used], used, where=np.isfinite(used))
        residuals = np.copysign(np.hypot(rows.residuals, self._choice.errors[lender]), rows.residuals)
        return replace(rows, spectra=spectra, residuals=residuals)


@np.errstate(all="ignore")  # a poor map may give what a step cannot take
def transferred(primary: Primary, standards: Standards, choice: Choice) -> tuple[Definition, Rows]:
    """The calibration for the second instrument.

    Its models read spectra through the chosen map. Its domains read them through a plain one, since a map
    that is good for predicting drops what is foreign in a spectrum, and would hide it from them.
    """
    old, instrument, builder = (
        primary.calibration.definition,
        standards.instrument,
        _Builder(primary, standards, choice),
    )
    members, novelties = zip(*map(builder.member, old.members), strict=True)
    worst = [
        np.max(
            [own for own, member in zip(novelties, members, strict=True) if name in member.targets], axis=0
        )
        for name in primary.calibration.names
    ]
    rows = builder.rows()
    usual = np.vstack([rows.spectra, standards.measured])
    definition = Definition(
        instrument.axis,
        instrument.axis_unit,
        instrument.kind,
        rows.spectra.mean(axis=0),
        RawLimits.of(usual[:, instrument.used]),
        tuple(builder.target(at, own) for at, own in enumerate(worst)),
        members,
    )
    return definition, rows
