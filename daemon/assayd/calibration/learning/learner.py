"""From a trained calibration and lab samples to a lesson, judged on values that it had not yet seen.

The outcome depends on the samples alone, not on the order or the batches in which they were handed in.
So a corrected value leaves no trace. What is kept between calls only saves work.
"""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Member, Target
from assayd.calibration.domain import Gauge
from assayd.calibration.learning import record
from assayd.calibration.learning.correction import novelty_of, presence
from assayd.calibration.learning.drift import Drift, Evidence, fit_drift
from assayd.calibration.learning.growth import grown_domain
from assayd.calibration.learning.lesson import Teaching
from assayd.calibration.learning.members import (
    RECENT,
    domains_of,
    has_library,
    only,
    values_by,
    with_samples,
    without_offset,
)
from assayd.calibration.learning.screening import SURPRISE, screen
from assayd.calibration.runtime import Calibration
from assayd.calibration.steps import Chain

RECORD = 20  # the last values, on which an update is judged
SEP_PER_HALF_WIDTH = 0.75  # at a usual spectrum, an interval is half as wide again as at the domain's centre
_SCREENING_SAMPLES = 30
_LEAST_WEIGHT = 0.01
T = TypeVar("T")


class Sample(Struct, frozen=True):
    """A lab value with its aligned spectrum, which may be a mean of several and is named by its hash, `key`.

    `single` is one of those spectra: what is published rests on one, so that is what a trial predicts.
    `at` is in seconds.
    """

    key: str
    at: float
    spectrum: Vector
    single: Vector
    value: float


class Outcome(Struct, frozen=True):
    """What a target's lab values come to. `held` are the indices of those that are not believed.

    `confirmation` teaches only the domain and the interval, and leaves the values as they are. The errors are
    those on the samples whose indices are `judged`, each made before that sample was learned.
    """

    held: list[int]
    teaching: Teaching | None
    confirmation: Teaching | None
    judged: list[int]
    trained_errors: Vector
    learned_errors: Vector


class _View(Struct, frozen=True):
    """A spectrum as the trained calibration sees it; see `Evidence`."""

    value: float
    seen: list[Matrix]  # by each domain, as one row
    features: Vector
    novelty: float


class _Learned(Struct, frozen=True):
    """What some samples teach. The `members` remove the offset, and their libraries are as trained."""

    teaching: Teaching
    drift: Drift
    members: list[Member]


class Learner:
    """Learns one target from its last `size` believed values. Weights halve every `half_life` seconds."""

    def __init__(self, trained: Calibration, target: Target, size: int, half_life: float | None) -> None:
        self._trained, self._target, self._size, self._half_life = trained, target, size, half_life
        judging = domains_of(trained.definition, target.name)
        self._chains = [Chain(steps, trained.axis) for steps, _ in judging]
        self._domains = [domain for _, domain in judging]
        # A correction sees spectra as the first domain does.
        self._gauge, self._feature_unit = Gauge(self._domains[0]), np.sqrt(self._domains[0].limits[1])
        self._members = [
            only(each, [target.name]) for each in trained.definition.members if target.name in each.targets
        ]
        self._sep = SEP_PER_HALF_WIDTH * target.half_width
        self._middle = (target.lowest + target.highest) / 2
        self._known: dict[Hashable, Any] = {}
        self._used: dict[Hashable, Any] = {}

    def __call__(self, samples: Sequence[Sample], settled: int = 0) -> Outcome:
        """Learn from samples in order of time. The first `settled` only lead in, so are screened fast."""
        target = self._target
        self._known, self._used = self._used, {}

        def surprise(earlier: Sequence[int], index: int) -> float:
            before, sample = [samples[at] for at in earlier[-_SCREENING_SAMPLES:]], samples[index]
            thorough = index >= settled
            key = ("surprise", _identity([*before, sample]), thorough)
            return self._once(key, lambda: self._surprise(before, sample, thorough))

        screened = screen(len(samples), surprise, self._sep, target.highest - target.lowest)
        held = sorted(set(range(len(samples))).difference(screened.accepted))
        accepted = [samples[at] for at in screened.accepted]
        if not accepted:
            return Outcome(held, None, None, [], np.empty(0), np.empty(0))
        first = max(len(accepted) - RECORD, 0)
        trials = [
            self._trial(
                accepted[max(at - self._size, 0) : at],
                accepted[at],
                screened.accepted[at] in screened.heralds,
            )
            for at in range(first, len(accepted))
        ]
        learned = np.array([each.learned_error for each in trials])
        trained = np.array([each.trained_error for each in trials])
        teaching = self._learn(accepted[-self._size :]).teaching
        plain = Teaching(teaching.keys, teaching.values, teaching.lowest, teaching.highest, target.half_width)
        judged = slice(1 if first == 0 else 0, None)  # before the first value nothing had been learned
        return Outcome(
            held,
            self._trusted(teaching, trials, learned),
            self._trusted(plain, trials, trained),
            screened.accepted[first:][judged],
            trained[judged],
            learned[judged],
        )

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something that was computed in this call or the last, or else now."""
        if key not in self._used:
            self._used[key] = self._known[key] if key in self._known else compute()
        found: T = self._used[key]
        return found

    def _view(self, sample: Sample, single: bool = False) -> _View:
        single = single and sample.single is not sample.spectrum

        def compute() -> _View:
            row = (sample.single if single else sample.spectrum)[None]
            value = self._trained.evaluate(row)[0][0, self._trained.names.index(self._target.name)]
            seen = [chain(row) for chain in self._chains]
            features = self._gauge.residuals(seen[0])[0] / self._feature_unit
            span = (self._target.lowest, self._target.highest)
            novelty = novelty_of(self._gauge(seen[0]), value[None], span)[0]
            return _View(float(value), seen, features, float(novelty))

        return self._once(("view", sample.key, single), compute)

    def _surprise(self, earlier: Sequence[Sample], sample: Sample, thorough: bool) -> float:
        """How far a lab value lies from what earlier ones lead one to expect."""
        view = self._view(sample)
        if not earlier:
            return sample.value - view.value
        drift = self._drift(earlier, self._trained_values(earlier))
        error = sample.value - self._corrected(drift, view, view.value)
        if not thorough or abs(error) <= SURPRISE * self._sep:
            return error
        # The drift alone is quick, but knows neither offset nor library, so the fault may be its own.
        return min(error, sample.value - self._foreseen(earlier, sample.spectrum, view), key=abs)

    def _trained_values(self, samples: Sequence[Sample]) -> Vector:
        return np.array([self._view(sample).value for sample in samples])

    def _learn(self, samples: Sequence[Sample]) -> _Learned:
        """First the offset is removed from the spectra, and then the errors that remain are explained."""

        def compute() -> _Learned:
            definition, target, recent = self._trained.definition, self._target, samples[-RECENT:]
            spectra, values = _spectra(recent), np.array([each.value for each in recent])
            members = [without_offset(definition, each, target, spectra, values) for each in self._members]
            if all(map(operator.is_, members, self._members)):
                drift = self._drift(recent, self._trained_values(recent))
            else:
                drift = self._drift(recent, values_by(members, target, definition.axis, spectra))
            return _Learned(self._teaching(samples, drift), drift, members)

        return self._once(("learned", _identity(samples)), compute)

    def _drift(self, samples: Sequence[Sample], values: Vector) -> Drift:
        views = [self._view(sample) for sample in samples]
        evidence = Evidence(
            (np.array([sample.value for sample in samples]) - values) / self._sep,
            (values - self._middle) / self._sep,
            np.array([view.features for view in views]),
            np.array([view.novelty for view in views]),
            max((self._target.highest - self._middle) / self._sep, 1.0),
        )
        return fit_drift(evidence)

    def _corrected(self, drift: Drift, view: _View, value: float) -> float:
        return value + self._sep * drift((value - self._middle) / self._sep, view.features, view.novelty)

    def _teaching(self, samples: Sequence[Sample], drift: Drift) -> Teaching:
        """The correction, and for the libraries the references that it turns into the lab's values."""
        target, views = self._target, [self._view(sample) for sample in samples]
        values = np.array([sample.value for sample in samples])
        bias = self._sep * drift.bias - drift.tilt * self._middle
        shares = presence(np.array([view.novelty for view in views]), drift.edge)
        explained = np.array([view.features for view in views]) @ drift.coefficients
        explained += np.pad(drift.bygone, (len(samples) - len(drift.bygone), 0), mode="edge")
        references = (values - self._sep * explained - shares * bias) / (1 + shares * drift.tilt)
        ages = np.array([samples[-1].at - sample.at for sample in samples])
        weights = (0.5 ** (ages / (self._half_life or np.inf))).clip(min=_LEAST_WEIGHT)
        ends = np.array([target.lowest, target.highest])
        reach = np.r_[values, ends, [] if drift.edge else ends + drift.tilt * ends + bias]
        libraries = any(map(has_library, self._members))
        return Teaching(
            tuple(sample.key for sample in samples),
            tuple(values.tolist()),
            float(reach.min()),
            float(reach.max()),
            target.half_width,
            drift.edge,
            drift.tilt,
            bias,
            tuple((drift.coefficients * self._sep / self._feature_unit).tolist()),
            tuple(references.tolist()) if libraries else (),
            tuple(weights.tolist()) if libraries else (),
        )

    def _trial(self, earlier: Sequence[Sample], sample: Sample, herald: bool) -> record.Trial:
        view = self._view(sample, single=True)
        value, fractions = self._once(
            ("trial", _identity(earlier), sample.key),
            lambda: (self._foreseen(earlier, sample.single, view), self._fractions(earlier, view)),
        )
        telling = bool(earlier) and not herald
        return record.Trial(view.value - sample.value, value - sample.value, fractions, telling)

    def _foreseen(self, earlier: Sequence[Sample], spectrum: Vector, view: _View) -> float:
        """A spectrum's value by the calibration that earlier samples make."""
        if not earlier:
            return view.value
        learned, value, axis = self._learn(earlier), view.value, self._trained.axis
        if learned.teaching.references:
            rows = (
                _spectra(earlier),
                np.array(learned.teaching.references),
                np.array(learned.teaching.weights),
            )
            members = [with_samples(each, self._target, axis, *rows) for each in learned.members]
            value = float(values_by(members, self._target, axis, spectrum[None])[0])
        return self._corrected(learned.drift, view, value)

    def _fractions(self, earlier: Sequence[Sample], view: _View) -> tuple[float, ...]:
        """A spectrum's place in the domains that the earlier samples have grown."""
        measures = []
        for at, domain in enumerate(self._domains):
            if earlier:
                domain = grown_domain(domain, np.vstack([self._view(each).seen[at] for each in earlier]))
            measures.append(Gauge(domain)(view.seen[at])[0])
        return tuple(np.max(measures, axis=0).tolist())

    def _trusted(self, teaching: Teaching, trials: Sequence[record.Trial], errors: Vector) -> Teaching:
        stretch, half_width = record.trust(trials, errors)
        # So few errors can show that an interval is too narrow, but hardly that it is too wide.
        return replace(teaching, stretch=stretch, half_width=max(half_width, self._target.half_width))


def _spectra(samples: Sequence[Sample]) -> Matrix:
    return np.array([sample.spectrum for sample in samples])


def _identity(samples: Sequence[Sample]) -> Hashable:
    return tuple((sample.key, sample.at, sample.value) for sample in samples)
