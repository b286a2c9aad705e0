"""Why a result has its quality: its spectrum and residual beside those of the calibration's training rows."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector
from assayd.calibration import Calibration
from assayd.calibration.definition import Member
from assayd.calibration.domain import Domain, Gauge
from assayd.calibration.steps import Chain
from assayd.errors import AssaydError
from assayd.service.stream import Stream

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

_Envelope = tuple[list[float], list[float]]
_RESIDUAL_ROWS = 300  # of a large library, so many show the usual residual well enough


class Curve(Struct, frozen=True):
    """Values along an axis. `low` and `high` are the training rows' extremes; what is not finite is null."""

    axis: list[float]
    values: list[float]
    low: list[float] | None = None
    high: list[float] | None = None


class Explanation(Struct, frozen=True):
    """`spectrum` is missing if it was unreadable or has been pruned, `residual` if it was bad."""

    result: msgspec.Raw
    axis_unit: str | None = None
    kind: str | None = None
    spectrum: Curve | None = None
    residual: Curve | None = None


class _Judge:
    """One member's domain, with the residuals that it leaves of the training rows."""

    def __init__(self, member: Member, domain: Domain, calibration: Calibration) -> None:
        steps = member.steps if member.domain_steps is None else member.domain_steps
        self.targets, self._limit = member.targets, domain.limits[1]
        self._chain, self._gauge = Chain(steps, calibration.axis), Gauge(domain)
        spectra = calibration.rows.spectra
        self._envelope = _extremes(self._residuals(spectra[:: len(spectra) // _RESIDUAL_ROWS + 1]))

    def _residuals(self, spectra: Matrix) -> Matrix:
        with np.errstate(all="ignore"):
            return self._gauge.residuals(self._chain(spectra))

    def residual(self, aligned: Vector) -> tuple[float, Curve]:
        """A spectrum's Q as a fraction of its limit, and its residual."""
        left = self._residuals(aligned[None])[0]
        return left @ left / self._limit, Curve(self._chain.axis.tolist(), left.tolist(), *self._envelope)


def _extremes(rows: Matrix) -> _Envelope:
    return np.fmin.reduce(rows).tolist(), np.fmax.reduce(rows).tolist()


@lru_cache(maxsize=4)
def _usual(calibration: Calibration) -> tuple[_Envelope, list[_Judge]]:
    members = calibration.definition.members
    judges = [_Judge(member, member.domain, calibration) for member in members if member.domain is not None]
    return _extremes(calibration.rows.spectra[:, calibration.used]), judges


def explain(daemon: Daemon, stream: Stream, sequence: int, target: str | None) -> Explanation:
    """One stored result, seen through its calibration, and the domain of `target` that it fits least."""
    page = daemon.archive.after(stream.name, sequence - 1, 1)
    if not page or page[0].sequence != sequence:
        raise AssaydError(f'Stream "{stream.name}" has no result {sequence} in the journal.', "not_found")
    result, body = page[0].result, msgspec.Raw(page[0].body)
    spectrum = daemon.archive.spectrum(page[0].position)
    if spectrum is None:
        return Explanation(body)
    if result.calibration:
        with suppress(AssaydError):  # a spectrum that does not fit the calibration is shown as it came
            in_use = {each.id: each for each in stream.in_use.calibrations.values()}
            calibration = in_use.get(result.calibration) or daemon.controls[stream.name].restore(
                result.calibration
            )
            return _compared(body, calibration, calibration.align(spectrum), target, result.quality != "bad")
    axis = np.arange(1.0, len(spectrum.values) + 1) if spectrum.axis is None else spectrum.axis
    return Explanation(
        body, spectrum.axis_unit, spectrum.kind, Curve(axis.tolist(), spectrum.values.tolist())
    )


def _compared(
    body: msgspec.Raw, calibration: Calibration, aligned: Vector, target: str | None, sound: bool
) -> Explanation:
    (envelope, judges), used = _usual(calibration), calibration.used
    spectrum = Curve(calibration.axis[used].tolist(), aligned[used].tolist(), *envelope)
    own = [judge for judge in judges if target in judge.targets] or judges
    residual = max((judge.residual(aligned) for judge in own), key=lambda pair: pair[0])[1] if sound else None
    return Explanation(body, calibration.axis_unit, calibration.kind, spectrum, residual)
