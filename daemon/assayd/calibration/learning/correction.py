"""What lab values add to a target's value, after the members have been summed."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector
from assayd.calibration.domain import Domain, Gauge
from assayd.calibration.steps import AnyStep, Chain


def novelty_of(fractions: Matrix, values: Vector, span: tuple[float, float]) -> Vector:
    """How far spectra lie out, by their fractions of a domain's limits or their values; 1 at the border."""
    lowest, highest = span
    beyond = (2 * values - lowest - highest) / ((highest - lowest) or np.inf)
    novelty: Vector = np.maximum(fractions.max(axis=1), beyond**2)
    return novelty


def presence(novelty: Vector, edge: float | None) -> Vector:
    """The share of a slope and bias that applies: none within the border, all past `edge` times as far."""
    if edge is None:
        return np.ones(len(novelty))
    shares: Vector = ((np.sqrt(novelty) - 1) / (edge - 1)).clip(0, 1)
    return shares


class Correction(Struct, frozen=True, forbid_unknown_fields=True):
    """Adds `presence * (tilt * value + bias) + (steps(spectrum) - domain.mean) @ coefficients`.

    `domain` and the references' `span` are the trained ones. An `edge` keeps what was learned outside
    them from changing values within.
    """

    target: str
    steps: tuple[AnyStep, ...]
    domain: Domain
    span: tuple[float, float]
    edge: float | None
    tilt: float
    bias: float
    coefficients: Vector

    def bind(self, axis: Vector) -> Callable[[Matrix, Vector], Vector]:
        """A function from aligned spectra and their values to the corrected values."""
        chain, gauge = Chain(self.steps, axis), None if self.edge is None else Gauge(self.domain)

        def correct(spectra: Matrix, values: Vector) -> Vector:
            seen = chain(spectra)
            line = self.tilt * values + self.bias
            if gauge is not None:
                line *= presence(novelty_of(gauge(seen), values, self.span), self.edge)
            corrected: Vector = values + line + (seen - self.domain.mean).dot(self.coefficients)
            return corrected

        return correct
