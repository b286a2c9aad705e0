"""From a trained calibration and lab samples to a lesson, judged on values that it had not yet seen.

The outcome depends on the samples alone, not on the order or the batches in which they were handed in.
So a corrected value leaves no trace. What is kept between calls only saves work.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Target
from assayd.calibration.domain import Gauge
from assayd.calibration.learning import record
from assayd.calibration.learning.correction import novelty_of, presence
from assayd.calibration.learning.drift import Drift, Evidence, fit_drift
from assayd.calibration.learning.growth import grown_domain
from assayd.calibration.learning.lesson import (
    Teaching,
    domains_of,
    has_library,
    taught_member,
    with_fewer_components,
)
from assayd.calibration.learning.screening import screen
from assayd.calibration.runtime import Calibration
from assayd.calibration.steps import Chain

RECORD = 20  # the last values, on which an update is judged
SEP_PER_HALF_WIDTH = 0.75  # at a usual spectrum, an interval is half as wide again as at the domain's centre
_DRIFT_SAMPLES = 100
_SCREENING_SAMPLES = 30
_LEAST_WEIGHT = 0.01
# The share of its components that a library model uses after taking the samples. None: it takes none.
_LIBRARY_WAYS = (1.0, 0.6, None)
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


class Learner:
    """Learns one target from its last `size` believed values. Weights halve every `half_life` seconds."""

    def __init__(self, trained: Calibration, target: Target, size: int, half_life: float | None) -> None:
        self._trained, self._target, self._size, self._half_life = trained, target, size, half_life
        judging = domains_of(trained.definition, target.name)
        self._chains = [Chain(steps, trained.axis) for steps, _ in judging]
        self._domains = [domain for _, domain in judging]
        # A correction sees spectra as the first domain does.
        self._gauge, self._feature_unit = Gauge(self._domains[0]), np.sqrt(self._domains[0].limits[1])
        self._members = [each for each in trained.definition.members if target.name in each.targets]
        self._ways = _LIBRARY_WAYS if any(map(has_library, self._members)) else (None,)
        self._sep = SEP_PER_HALF_WIDTH * target.half_width
        self._middle = (target.lowest + target.highest) / 2
        self._known: dict[Hashable, Any] = {}
        self._used: dict[Hashable, Any] = {}

    def __call__(self, samples: Sequence[Sample]) -> Outcome:
        """Learn from samples in order of time."""
        target = self._target
        self._known, self._used = self._used, {}

        def surprise(earlier: Sequence[int], index: int) -> float:
            before, sample = [samples[at] for at in earlier[-_SCREENING_SAMPLES:]], samples[index]
            view = self._view(sample)
            expected = self._once(
                ("expected", _identity(before), sample.key),
                lambda: self._corrected(self._drift(before), view, view.value) if before else view.value,
            )
            return sample.value - expected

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
        learned, trained = record.learned_errors(trials), np.array([each.trained_error for each in trials])
        kept, way = accepted[-self._size :], self._ways[record.best_way(trials)]
        teaching = self._teaching(kept, self._drift(kept))
        plain = Teaching(teaching.keys, teaching.values, teaching.lowest, teaching.highest, target.half_width)
        teaching = replace(teaching, components=way) if way else replace(teaching, references=(), weights=())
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

    def _drift(self, samples: Sequence[Sample]) -> Drift:
        samples = samples[-_DRIFT_SAMPLES:]
        views = [self._view(sample) for sample in samples]
        values = np.array([view.value for view in views])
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
            tuple(references.tolist()),
            tuple(weights.tolist()),
            float(weights[0]),  # the training rows are at least as old as the oldest sample
        )

    def _trial(self, earlier: Sequence[Sample], sample: Sample, herald: bool) -> record.Trial:
        view = self._view(sample, single=True)
        values, fractions = self._once(
            ("trial", _identity(earlier), sample.key), lambda: self._foresee(earlier, sample, view)
        )
        errors = tuple(value - sample.value for value in values)
        return record.Trial(view.value - sample.value, errors, fractions, bool(earlier) and not herald)

    def _foresee(
        self, earlier: Sequence[Sample], sample: Sample, view: _View
    ) -> tuple[list[float], tuple[float, ...]]:
        """A sample's value by each way of learning the earlier ones, and its place in their domain."""
        measures = []
        for at, domain in enumerate(self._domains):
            if earlier:
                domain = grown_domain(domain, np.vstack([self._view(each).seen[at] for each in earlier]))
            measures.append(Gauge(domain)(view.seen[at])[0])
        fractions = tuple(np.max(measures, axis=0).tolist())
        if not earlier:
            return [view.value] * len(self._ways), fractions
        drift = self._drift(earlier)
        values = dict.fromkeys(self._ways, view.value)
        if len(self._ways) > 1:
            values.update(self._by_libraries(earlier, self._teaching(earlier, drift), sample.single).items())
        corrected = [self._corrected(drift, view, value) for value in values.values()]
        return corrected, fractions

    def _by_libraries(
        self, earlier: Sequence[Sample], teaching: Teaching, spectrum: Vector
    ) -> dict[float, float]:
        """The members' value for a spectrum once they hold the earlier samples, by share of components."""
        target, definition = self._target, self._trained.definition
        spectra = {each.key: each.spectrum for each in earlier}
        values = dict.fromkeys(filter(None, self._ways), target.bias)
        for member in self._members:
            if has_library(member):
                member = taught_member(definition, member, {target.name: teaching}, spectra)
            prepared = Chain(member.steps, definition.axis)(spectrum[None])
            prepared = prepared if member.channels is None else prepared[:, member.channels]
            for way in values:
                predicted = with_fewer_components(member, {target.name: way}).model.bind()(prepared)
                values[way] += (
                    target.slope * member.weight * float(predicted[0, member.targets.index(target.name)])
                )
        return values

    def _trusted(self, teaching: Teaching, trials: Sequence[record.Trial], errors: Vector) -> Teaching:
        stretch, half_width = record.trust(trials, errors)
        # So few errors can show that an interval is too narrow, but hardly that it is too wide.
        return replace(teaching, stretch=stretch, half_width=max(half_width, self._target.half_width))


def _identity(samples: Sequence[Sample]) -> Hashable:
    return tuple((sample.key, sample.at, sample.value) for sample in samples)
