"""Take a new instrument's or a film's offset out of a spectrum before a local model sees it.

A linear model turns a common offset into a bias. LWPLS fits other coefficients for every spectrum, so it
turns the same offset into scatter, which no bias corrects, and it finds the wrong neighbours.
"""

import numpy as np

from assayd.arrays import Matrix, Vector
from assayd.calibration.domain import Domain, Gauge
from assayd.calibration.models.library import Library
from assayd.calibration.steps.transfer import Transfer

_FEWEST = 2  # one strange spectrum may be a fault of the measurement


def signature(library: Library, references: Vector) -> Vector:
    """How a library's spectra change with each unit of a target."""
    centred = references - references.mean()
    change: Vector = centred @ library.scores @ library.axes * library.scale / (centred @ centred or np.inf)
    return change


def offset_step(domain: Domain, axis: Vector, spectra: Matrix, explained: Matrix) -> Transfer | None:
    """A step that removes what preprocessed lab spectra have in common outside a domain, if anything.

    How much of the offset a spectrum holds shows in what the domain's axes leave of it. So spectra without
    it pass as they are, and a growing film is followed. `explained` is the part of each spectrum that its
    lab value accounts for, and that must stay.
    """
    residuals, limit = Gauge(domain).residuals(spectra), domain.limits[1]
    strange = residuals[np.vecdot(residuals, residuals) > limit]
    if len(strange) < _FEWEST or (common := strange.mean(axis=0)) @ common < limit:
        return None
    probe = common / (common @ common)
    amounts = residuals @ probe
    offset = amounts @ (spectra - domain.mean - explained) / (amounts @ amounts)
    unchanged = np.arange(len(axis))[:, None], np.ones((len(axis), 1))
    return Transfer(axis, domain.mean, domain.mean, *unchanged, left=probe[:, None], right=-offset[None])
