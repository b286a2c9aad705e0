"""Bring a spectrum to a given grid, unit and kind, or say why that cannot be done."""

from datetime import datetime
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from assayd.arrays import Indices, Matrix, Vector
from assayd.errors import AssaydError
from assayd.spectra.spectrum import Spectrum

_UNITS = {"nanometers": "nm", "nanometres": "nm", "1/cm": "cm-1", "cm^-1": "cm-1", "cm⁻¹": "cm-1"}
_RECIPROCAL = {"nm": "cm-1", "cm-1": "nm"}
_FULL_SCALE = {
    "transmittance": 1.0,
    "transmittance_percent": 100.0,
    "reflectance": 1.0,
    "reflectance_percent": 100.0,
}
# Files round their axes. These are fractions of the distance between two channels.
_SAME_POSITION = 1e-3
_END_SLACK = 0.05
_HOLE = 5.0  # a gap this many times the usual one is missing data, not a coarse grid


def _word(text: str | None) -> str | None:
    word = (text or "").strip().lower()
    return None if word == "" or word.endswith("unstated") else _UNITS.get(word, word)


def as_numbers(numbers: ArrayLike, name: str, dimensions: int = 1) -> Vector:
    """A caller's numbers as a float array of the stated number of dimensions."""
    try:
        array = np.asarray(numbers, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise AssaydError(f"`{name}` must hold numbers only: {error}.", "unreadable") from None
    if array.ndim != dimensions:
        form = "a flat list of numbers" if dimensions == 1 else "a matrix with a row per spectrum"
        raise AssaydError(f"`{name}` has the shape {array.shape}, but must be {form}.", "unreadable")
    return array


def spectrum_from(
    values: ArrayLike,
    axis: ArrayLike | None = None,
    axis_unit: str | None = None,
    kind: str | None = None,
    id: str | None = None,
    measured_at: datetime | None = None,
) -> Spectrum:
    """A spectrum from a sender's numbers, with its axis put in ascending order."""
    heights = as_numbers(values, "values")
    positions = None if axis is None else as_numbers(axis, "axis")
    if positions is not None:
        if len(positions) != len(heights):
            raise AssaydError(
                f"`axis` has {len(positions)} points and `values` has {len(heights)}. Send one of each "
                "per channel.",
                "axis_length",
            )
        if not np.isfinite(positions).all():
            raise AssaydError("`axis` holds a value that is not a finite number.", "unreadable")
        if (positions[1:] < positions[:-1]).any():
            order = np.argsort(positions, kind="stable")
            positions, heights = positions[order], heights[order]
    return Spectrum(heights, positions, _word(axis_unit), _word(kind), id, measured_at)


def convertible(kind: str | None, wanted: str | None) -> bool:
    """Whether one kind can be computed from the other. Reflectance does not give transmittance."""
    if kind in _FULL_SCALE and wanted in _FULL_SCALE:
        return kind.removesuffix("_percent") == wanted.removesuffix("_percent")
    return "absorbance" in (kind, wanted) and (kind in _FULL_SCALE or wanted in _FULL_SCALE)


def convert_kind(values: Vector, kind: str, wanted: str) -> Vector:
    """Convert between two convertible kinds. No light at all gives an absorbance that is not finite."""
    with np.errstate(all="ignore"):
        fraction = 10.0**-values if kind == "absorbance" else values / _FULL_SCALE[kind]
        return -np.log10(fraction) if wanted == "absorbance" else fraction * _FULL_SCALE[wanted]


def interpolation(source: Vector, target: Vector) -> tuple[Indices, Matrix]:
    """Source points and weights, each (len(target), up to 4), that interpolate by local cubics.

    Straight lines would blunt the bands, which derivatives then turn into a bias. They are used only
    where the source is so uneven that a cubic would amplify noise.
    """
    order = min(4, len(source))
    target = target.clip(source[0], source[-1])
    below = (np.searchsorted(source, target, side="right") - 1).clip(0, max(len(source) - 2, 0))
    points = (below - 1).clip(0, len(source) - order)[:, None] + np.arange(order)
    nodes = source[points]
    weights = np.ones_like(nodes)
    for i in range(order):
        for j in range(order):
            if i != j:
                weights[:, i] *= (target - nodes[:, j]) / (nodes[:, i] - nodes[:, j])
    for row in np.flatnonzero(np.abs(weights).sum(axis=1) > 2):
        weights[row] = [np.interp(target[row], nodes[row], corner) for corner in np.eye(order)]
    return points, weights


def _span(axis: Vector, unit: str | None) -> str:
    return f"{axis[0]:.6g}-{axis[-1]:.6g} {unit or ''}".strip()


class Aligner:
    """Gives a spectrum's values on `axis`. Only the channels in `used` need be covered; the rest are NaN."""

    def __init__(
        self, axis: Vector, axis_unit: str | None = None, kind: str | None = None, used: slice = slice(None)
    ) -> None:
        self._axis, self._unit, self._kind, self._used = axis, axis_unit, kind, used
        self._spacing = np.gradient(axis)[used] if len(axis) > 1 else np.ones(1)
        # An instrument keeps its grid, so the weights are worked out once.
        self._plan = lru_cache(maxsize=4)(self._make_plan)

    def __call__(self, spectrum: Spectrum) -> Vector:
        values, kind = spectrum.values, spectrum.kind
        if kind and self._kind and kind != self._kind:
            if not convertible(kind, self._kind):
                raise AssaydError(
                    f"The spectrum is {kind}, which cannot be converted to the calibration's {self._kind}. "
                    f"Export {self._kind} from the instrument.",
                    "kind",
                )
            values = convert_kind(values, kind, self._kind)
        if spectrum.axis is None:
            if len(values) != len(self._axis):
                raise AssaydError(
                    f"The spectrum has {len(values)} values and no axis, but the calibration's grid has "
                    f"{len(self._axis)} ({_span(self._axis, self._unit)}). Send the axis with the values.",
                    "axis_length",
                )
            return values
        plan = self._plan(spectrum.axis.astype(np.float64, copy=False).tobytes(), spectrum.axis_unit)
        if plan is None:
            return values
        points, weights = plan
        aligned = np.full(len(self._axis), np.nan)
        near = values[points]
        with np.errstate(all="ignore"):  # as differences, so that a clipped stretch stays exactly level
            aligned[self._used] = near[:, 0] + np.einsum("ij,ij->i", near - near[:, :1], weights)
        return aligned

    def _make_plan(self, packed_axis: bytes, unit: str | None) -> tuple[Indices, Matrix] | None:
        given, target = np.frombuffer(packed_axis), self._axis[self._used]
        source = self._in_own_unit(given, unit)
        if len(source) == len(self._axis) and self._coincide(source[self._used]):
            return None
        source, origins = np.unique(source, return_index=True)
        nearest = np.searchsorted(source, target - _SAME_POSITION * self._spacing).clip(max=len(source) - 1)
        if self._coincide(source[nearest]):
            return origins[nearest, None], np.ones((len(target), 1))
        first = max(int(np.searchsorted(source, target[0], side="right")) - 1, 0)
        inside = slice(first, int(np.searchsorted(source, target[-1])) + 1)
        self._refuse_holes(source[inside])
        points, weights = interpolation(source[inside], target)
        return origins[inside][points], weights

    def _coincide(self, positions: Vector) -> bool:
        return bool((np.abs(positions - self._axis[self._used]) <= _SAME_POSITION * self._spacing).all())

    def _in_own_unit(self, given: Vector, unit: str | None) -> Vector:
        """The given axis in this one's unit. Where a unit is unstated, coverage tells nm from cm-1."""
        stated = {unit, self._unit} - {None}
        readings = []
        if len(stated) < 2:
            readings.append(given)
        if stated <= _RECIPROCAL.keys() and (unit is None or unit != self._unit):
            readings.append(1e7 / given.clip(min=1e-9))
        if not readings:
            raise AssaydError(
                f"The spectrum's axis is in {unit}, which cannot be converted to the calibration's "
                f"{self._unit}. Check that the right instrument feeds this calibration.",
                "axis_unit",
            )
        target, slack = self._axis[self._used], _END_SLACK * self._spacing
        for source in readings:
            if (
                len(source)
                and source.min() <= target[0] + slack[0]
                and source.max() >= target[-1] - slack[-1]
            ):
                return source
        covered = _span(given, unit) if len(given) else "nothing"
        raise AssaydError(
            f"The spectrum covers {covered}, but the calibration needs "
            f'{_span(target, self._unit)}. Export the full range, or train with a "range" step.',
            "axis_range",
        )

    def _refuse_holes(self, source: Vector) -> None:
        gaps = np.diff(source)
        if not len(gaps):
            return
        target = self._axis[self._used]
        wanted = np.searchsorted(target, source[1:]) - np.searchsorted(target, source[:-1], side="right")
        # A grid that is even in the other unit widens steadily, so each gap is held against its neighbours.
        beside = np.minimum(np.r_[np.inf, gaps[:-1]], np.r_[gaps[1:], np.inf])
        holes = np.flatnonzero((wanted >= _HOLE) & (gaps > _HOLE * np.maximum(beside, np.median(gaps))))
        if len(holes):
            raise AssaydError(
                f"The spectrum has no points within {_span(source[holes[0] : holes[0] + 2], self._unit)}, "
                "which the calibration needs. Export the spectrum without gaps.",
                "axis_range",
            )
