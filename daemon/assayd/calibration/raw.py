"""Checks on the spectrum as measured. They come first, since SNV and derivatives hide a fouled probe."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from assayd.arrays import Matrix, Vector
from assayd.calibration.result import Reason

_SHORTEST_PLATEAU = 4
_SHORTEST_STRETCH = 8
_ABRUPT = 12  # a step this many times the spectrum's resolution is no effect of rounding


def level_and_spread(spectra: Matrix) -> tuple[Vector, Vector]:
    """Each spectrum's mean and standard deviation."""
    level = np.add.reduce(spectra, axis=1) / spectra.shape[1]
    centred = spectra - level[:, None]
    return level, np.sqrt(np.vecdot(centred, centred) / spectra.shape[1])


def _has_run(spectrum: Vector, length: int) -> bool:
    """Whether `length` neighbouring values are equal; a search in bytes is the quickest way to tell."""
    return b"\x01" * (length - 1) in (spectrum[1:] == spectrum[:-1]).tobytes()


def _level_runs(spectrum: Vector) -> list[tuple[int, int, bool]]:
    """(start, length, at the maximum) of each run of equal values that rounding does not explain."""
    starts = np.flatnonzero(np.r_[True, spectrum[1:] != spectrum[:-1]])
    stops = np.r_[starts[1:], len(spectrum)]
    if len(starts) == 1:
        return []
    resolution = np.diff(np.unique(spectrum)).min()
    long = stops - starts >= _SHORTEST_PLATEAU
    starts, stops = starts[long], stops[long]
    heights = spectrum[starts]
    beside = spectrum[np.clip([starts - 2, stops + 1], 0, len(spectrum) - 1)]
    abrupt = np.abs(beside - heights).max(axis=0) > _ABRUPT * resolution
    runs = starts[abrupt], (stops - starts)[abrupt], heights[abrupt] == spectrum.max()
    return list(zip(*(column.tolist() for column in runs), strict=True))


def is_flat(level: float, spread: float) -> bool:
    """Whether a spectrum is one value, to within float32 rounding."""
    return spread <= 1e-7 * abs(level)


class RawLimits(Struct, frozen=True, forbid_unknown_fields=True):
    """The usual mean and standard deviation of a spectrum, and the runs of equal values that are faults."""

    level: tuple[float, float]
    spread: tuple[float, float]
    plateau: int  # at the spectrum's maximum
    stretch: int  # anywhere else

    @classmethod
    def of(cls, spectra: Matrix) -> Self:
        """Limits around some training spectra: their range, widened by half of it on each side."""
        level, spread = level_and_spread(spectra)
        typical = float(np.median(spread))
        level_margin = max(0.5 * np.ptp(level), 0.05 * typical)
        spread_margin = max(0.5 * np.ptp(spread), 0.05 * typical)
        runs = [run for row in spectra if _has_run(row, _SHORTEST_PLATEAU) for run in _level_runs(row)]
        return cls(
            (float(level.min() - level_margin), float(level.max() + level_margin)),
            (float(max(spread.min() - spread_margin, spread.min() / 3)), float(spread.max() + spread_margin)),
            max([_SHORTEST_PLATEAU] + [2 * length for _, length, top in runs if top]),
            max([_SHORTEST_STRETCH] + [2 * length for _, length, top in runs if not top]),
        )

    def screen(self, spectra: Matrix, axis: Vector) -> tuple[dict[int, Reason], dict[int, list[Reason]]]:
        """By row, the faults that make a spectrum bad and the doubts that make it uncertain."""
        faults, doubts = {}, {}
        levels, spreads = level_and_spread(spectra)
        for row, (level, spread) in enumerate(zip(levels.tolist(), spreads.tolist(), strict=True)):
            if fault := self._fault(spectra[row], axis, level, spread):
                faults[row] = fault
            elif not (self.level[0] <= level <= self.level[1] and self.spread[0] <= spread <= self.spread[1]):
                doubts[row] = [
                    Reason(
                        f"raw_{name}",
                        f"The raw spectrum's {name} is {value:.4g}, outside the usual "
                        f"{low:.4g} to {high:.4g}. Check the probe, the lamp and the reference.",
                    )
                    for name, value, (low, high) in (
                        ("level", level, self.level),
                        ("spread", spread, self.spread),
                    )
                    if not low <= value <= high
                ]
        return faults, doubts

    def _fault(self, spectrum: Vector, axis: Vector, level: float, spread: float) -> Reason | None:
        if not math.isfinite(spread):
            place = axis[np.abs(spectrum).argmax()]  # argmax finds a NaN first
            return Reason(
                "not_finite", f"The value at {place:g} is not a finite number. Check the measurement."
            )
        if len(spectrum) > 1 and (is_flat(level, spread) or spread < 1e-3 * self.spread[0]):
            return Reason("flat", f"The spectrum is flat at {level:.4g}. Check the lamp and the light path.")
        if not _has_run(spectrum, min(self.plateau, self.stretch)):
            return None
        for start, length, top in _level_runs(spectrum):
            if length >= (self.plateau if top else self.stretch):
                place = f"{spectrum[start]:.4g} from {axis[start]:g} to {axis[start + length - 1]:g}"
                if top:
                    return Reason(
                        "saturated", f"The spectrum is clipped at {place}. Shorten the path or exposure."
                    )
                return Reason(
                    "flat", f"The spectrum stays at {place}. Check the detector, and that the file is whole."
                )
        return None
