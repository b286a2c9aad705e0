"""Text with a line per point: two-column files, vendors' exports and tables with a column per sample."""

from functools import cache

import numpy as np

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.cells import too_wide, width_of
from assayd.spectra.grid import Grid
from assayd.spectra.layout import Layout
from assayd.spectra.points import Points
from assayd.spectra.reading import Reading, ReadOptions, Unreadable, incomplete
from assayd.spectra.series import Headers, headers_of, series_of
from assayd.spectra.spectrum import Spectrum
from assayd.spectra.vendors import Preamble


class ColumnTable:
    """A block of numbers, and the spectra that the lines around it say it holds."""

    def __init__(self, grid: Grid, layout: Layout, options: ReadOptions) -> None:
        self._grid, self._options = grid, options
        self.points = points = Points(grid, layout, options)
        self._preamble = Preamble(points.above, points.below)
        self._headers = headers_of(points)
        named = width_of(points.above[-1][1]) if points.above else 0
        if grid.delimiter == "," and 1 < named < points.width and not any(self._headers.names):
            line, cells = points.rows[0]
            raise AssaydError(too_wide(grid.place(line), cells, named), "unreadable")
        if grid.delimiter == "," and options.column is None and _split_at_decimals(points, self._headers):
            raise AssaydError(
                f"{grid.name} is ambiguous: its commas may mark decimals as well as columns. Export it with "
                "tabs or semicolons, or name the values with --column, or with the key `column`.",
                "unreadable",
            )
        self.series = series_of(points, self._headers, self._preamble, grid.name, options)

    def reading(self) -> Reading:
        """The spectra, in the file's order of points. Among several, a broken one does not spoil the rest."""
        points, preamble, name = self.points, self._preamble, self._grid.name
        short = len(points.rows) < preamble.points
        if short and (preamble.vendor.counted or points.open_end):
            raise incomplete(name, f"it announces {preamble.points:,} points and has {len(points.rows):,}")
        if not self.series:
            raise AssaydError(f"{name} holds only baselines. Export a sample's spectrum.", "no_spectrum")
        entries: list[Spectrum | Unreadable] = []
        times, axis_in = preamble.times(self._options.date_order), cache(points.axis)
        for series in self.series:
            axis = axis_in(series.axis)
            if labels.id_index(self._headers.names[:1]) == 0 and axis.positions[0] <= 1:
                raise AssaydError(
                    f"{name} holds no spectrum: its first column numbers the samples, and no header is a "
                    "wavelength. For lab values with a folder of spectra, use --lab or `lab`.",
                    "unreadable",
                )
            id = series.id or (preamble.id if len(self.series) == 1 else "")
            try:
                values = points.values(series.values, axis)
            except AssaydError as error:
                if len(self.series) == 1:
                    raise
                entries.append(Unreadable(id, error.code, str(error)))
                continue
            unit = axis.unit or labels.unit_in(self._headers.names[series.axis]) or preamble.unit
            unit = unit or ("nm" if _is_uv_visible_scan(axis.positions) else None)
            time = times[series.turn] if series.turn < len(times) else None
            entries.append(Spectrum(values, axis.positions, unit, preamble.kind(series.kind, name), id, time))
        return Reading(preamble.vendor.format, entries, (self._grid.closed or preamble.ended) and not short)


def _split_at_decimals(points: Points, headers: Headers) -> bool:
    """Whether lines without a header could be two numbers with decimal commas, as in 1100,5,0,25."""
    whole = all(cell.strip(" -").isdigit() for _, cells in points.rows[:5] for cell in cells)
    return whole and points.width in (3, 4) and not any(headers.names)


def _is_uv_visible_scan(axis: Vector) -> bool:
    """Whether an axis is set as on a UV-visible spectrophotometer, some of which export bare numbers.

    It then reaches below 400, where infrared benches end, and goes in one of the steps on the dial.
    """
    low, high = sorted(axis[[0, -1]])
    if not 185 <= low < 400 < high <= 1100:
        return False
    steps = np.abs(np.diff(axis))
    return bool(round(steps[0], 6) in (0.05, 0.1, 0.2, 0.5, 1, 2, 5) and np.ptp(steps) < 1e-6)
