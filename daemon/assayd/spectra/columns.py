"""Text with a line per point: two-column files, vendors' exports and tables with a column per sample."""

import re
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
from msgspec import structs

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.grid import Grid, Row
from assayd.spectra.layout import Layout, channels_in, is_point, is_position
from assayd.spectra.numbers import NUMBER, BadCell, finite_numbers, last_is_cut, notation_of
from assayd.spectra.reading import (
    Reading,
    ReadOptions,
    Unreadable,
    ambiguous,
    incomplete,
    pick,
    require_within_limits,
)
from assayd.spectra.sheet import too_wide, width_of
from assayd.spectra.spectrum import Spectrum
from assayd.spectra.vendors import Preamble

# Columns that go with a spectrum but are not the result of the measurement.
_AUXILIARY = re.compile(
    r"(dark|background|white|blank|ref|reference|sample|raw|pixels?|index|std|stdev|sd|error|baseline|d|r|s)"
    r"( ?(signal|spectrum|data|counts|intensity|\d+ ?%[tr]))?( ?#\d+)?\s*([(\[].*)?",
    re.IGNORECASE,
)
_PROCESSED = re.compile(r"p|processed( spectrum)?|y|values?", re.IGNORECASE)
_RESULTS = ("absorbance", "transmittance", "reflectance", "kubelka_munk")


class Series(NamedTuple):
    """One spectrum's columns, counted from 0."""

    axis: int
    values: int
    id: str = ""
    kind: str | None = None


class ColumnTable:
    """A block of numbers, the names above it, and the spectra that it holds."""

    def __init__(self, grid: Grid, layout: Layout, options: ReadOptions) -> None:
        self._grid, self._options = grid, options
        rows = list(islice(grid.rows(), layout.start, None))
        if rows[-1][1][-1].endswith("\0") and not grid.closed:
            raise incomplete(grid.name, "it ends in zero bytes")
        self.above, self._rows, below = self._block(layout.above, rows)
        self._finished = grid.closed or bool(below)
        self._preamble = Preamble(self.above, below)
        self._width = max(width_of(cells) for _, cells in self._rows[:20])
        require_within_limits(grid.name, self._width - 1, len(self._rows))
        self._require_even_rows()
        self._columns = list(zip_longest(*[cells for _, cells in self._rows], fillvalue=""))
        sample = [cell for _, cells in self._rows[:: len(self._rows) // 20 + 1] for cell in cells[:12]]
        self.notation = notation_of(sample, options.decimal, grid.notation)
        self._names, self._titles = self._headers()
        self._axes: dict[int, tuple[list[int] | None, Vector, str | None]] = {}
        self.series = self._series()

    def _block(self, above: list[Row], rows: list[Row]) -> tuple[list[Row], list[Row], list[Row]]:
        """The rows above, of and below the numbers. Text amid them is a fault, or divides blocks."""
        starts = [cells[0] or ("".join(cells[1:]) and next(filter(None, cells))) for _, cells in rows]
        breaks = [at for at, cell in enumerate(starts) if not cell[-1:].isdigit() or not cell[0].isdigit()]
        breaks = [at for at in breaks if not is_position(starts[at]) and not self._continues(rows[at][1])]
        edges = list(zip([-1, *breaks], [*breaks, len(rows)], strict=True))
        runs = [(low + 1, high) for low, high in edges if high - low > 1 and is_point(rows[low + 1][1])]
        runs = [run for run in runs if run[0] == 0 or run[1] - run[0] > 2 or run[1] == len(rows)] or [(0, 1)]
        at = 0
        if self._options.block is not None:
            at = pick([""] * len(runs), self._options.block, "block", self._grid.name)
        elif len(runs) > 1:
            line, cells = rows[runs[0][1]]
            raise AssaydError(
                f"{self._grid.place(line)}: {cells[0].strip()[:40]!r} is not a number, but more numbers follow. "
                "Correct the line or, if the file holds several blocks, name one with --block or `block`.",
                "unreadable",
            )
        low, high = runs[at]
        return rows[runs[at - 1][1] : low] if at else above, rows[low:high], rows[high:]

    @staticmethod
    def _continues(cells: list[str]) -> bool:
        return not cells[0].strip() and is_point(cells)

    def _require_even_rows(self) -> None:
        line, last = self._rows[-1]
        if not self._finished and len(last) < len(self._rows[max(len(self._rows) - 2, 0)][1]):
            if width_of(last) < self._width:
                raise incomplete(self._grid.name, f"it ends inside line {line}")
        if self._grid.line_word == "line" and len({len(cells) for _, cells in self._rows}) > 1:
            usual = sorted(width_of(cells) for _, cells in self._rows[:21])[min(len(self._rows), 21) // 2]
            for line, cells in self._rows:
                if len(cells) > usual and width_of(cells) > usual:
                    raise AssaydError(too_wide(self._grid.place(line), cells, usual), "unreadable")

    def _headers(self) -> tuple[list[str], list[str]]:
        """Each column's name, joined with the unit below it, and the title above that."""
        width = self._width
        rows = [
            [labels.tidy(cell) for cell in cells[:width]] + [""] * (width - len(cells))
            for _, cells in self.above
        ]
        fitting = [at for at, (_, cells) in enumerate(self.above) if width_of(cells) == width]
        run = [at for at in fitting if len(rows) - at <= len([each for each in fitting if each >= at]) + 1]
        named = [at for at in run if any(map(labels.names_axis, rows[at][:4]))]
        if not named and width > 2:
            named = [at for at in run if labels.id_index(rows[at][:1]) == 0 or not rows[at][0]] or run[:1]
        elif not named:
            named = [at for at in run[-1:] if at == len(rows) - 1 and not NUMBER.fullmatch(rows[at][1])]
        if not named:
            last = " ".join(self.above[-1][1]) if self.above and width == 2 else ""
            if labels.unit_in(last) and labels.names_axis(last):  # one label for both, or names with spaces
                return [last, last if labels.kind_in(last) else ""], ["", ""]
            return [""] * width, [""] * width
        at = named[0]
        names = rows[at]
        if at + 1 < len(rows) and rows[at + 1][0].startswith(("[", "(")):
            names = [f"{name} {unit}".strip() for name, unit in zip(names, rows[at + 1], strict=True)]
        return names, rows[at - 1] if at else [""] * width

    def _series(self) -> list[Series]:
        names, wanted = self._names, self._options.column
        filled = [at for at in range(self._width) if names[at] or any(map(str.strip, self._columns[at]))]
        axes = [at for at in filled[:-1] if labels.names_axis(names[at])] or filled[:1]
        cary = self._preamble.vendor.format == "cary"
        if cary or (len(axes) > 1 and len({names[at] for at in axes}) == 1):
            pairs = [Series(at, at + 1, self._pair_id(at), labels.kind_in(names[at + 1])) for at in axes]
            if wanted is not None:
                ids = {pair.values: pair.id for pair in pairs}
                at = pick([ids.get(at, "") for at in range(self._width)], wanted, "column", self._grid.name)
                return [pair for pair in pairs if at in pair[:2]] or pairs[:0]
            return [pair for pair in pairs if not _AUXILIARY.fullmatch(pair.id) or "%" not in pair.id]
        axis = self._best_axis(axes)
        others = [at for at in filled if at not in axes]
        if wanted is not None:
            at = pick(names, wanted, "column", self._grid.name)
            if at in axes:
                raise AssaydError(f'{self._grid.name}: column "{wanted}" is the axis.', "unreadable")
            chosen = [at]
        else:
            chosen = self._value_columns(others, axis)
        # A name says either what the values are or whose they are.
        samples = len(others) > 1 and not any(_PROCESSED.fullmatch(names[at]) for at in others)
        samples = samples and not all(
            labels.kind_in(names[at]) or _AUXILIARY.fullmatch(names[at]) for at in chosen
        )
        if samples or labels.id_index(names[:1]) == 0:
            return [Series(axis, at, names[at]) for at in chosen]
        return [Series(axis, at, "", labels.kind_in(names[at])) for at in chosen]

    def _pair_id(self, axis: int) -> str:
        alone = len(self.above) == 2 or self._width > 2
        return (self._titles[axis] or self._titles[axis + 1]) if alone else ""

    def _best_axis(self, axes: list[int]) -> int:
        """Of several axes for the same values, the one in the wanted unit; with a laser, the Raman shift."""
        laser = re.search("[1-9]", self._preamble.setting("laserwavelength"))
        unit = self._options.axis_unit or ("raman_cm-1" if laser else None)
        return next((at for at in axes if unit and labels.unit_in(self._names[at]) == unit), axes[0])

    def _value_columns(self, others: list[int], axis: int) -> list[int]:
        names = self._names
        if len(others) == 1:
            return others
        main = [at for at in others if not _AUXILIARY.fullmatch(names[at])]
        if self._preamble.vendor.format == "bwtek":  # it writes every kind, with zeros for those not measured
            raman = labels.unit_in(names[axis]) == "raman_cm-1"
            for kind in ("intensity",) if raman else ("absorbance", "intensity"):
                found = [at for at in main if labels.kind_in(names[at]) == kind]
                if found and re.search("[1-9]", "".join(self._columns[found[0]])):
                    return found
        kinds = {at: labels.kind_in(names[at]) for at in main}
        results = [
            at for at in main if (kinds[at] or "").startswith(_RESULTS) or _PROCESSED.fullmatch(names[at])
        ]
        if results and len(results) == len(main) and len({kinds[at] for at in main}) == 1:
            return main
        if len(results) == 1 and all(kinds[at] for at in main):
            return results
        if (
            len(main) == len(others)
            and all(names[at] for at in others)
            and (not results or None in kinds.values())
        ):
            return others
        if (
            len(main) > 2 and all(names[at] for at in others) and not results
        ):  # samples, and a blank among them
            return others
        raise ambiguous(self._grid.name, "column", names)

    def _axis(self, column: int) -> tuple[list[int] | None, Vector, str | None]:
        """The rows that have a position (None for all), the positions, and their unit."""
        if column not in self._axes:
            cells = list(self._columns[column])
            kept = None
            if not all(map(str.strip, cells)):
                kept = [at for at, cell in enumerate(cells) if cell.strip()]
                cells = [cells[at] for at in kept]
            unit = labels.unit_in(self._names[column]) or self._preamble.unit
            if cells and not NUMBER.fullmatch(cells[0]):
                found = channels_in(cells)
                if len(found.numbers) == len(cells):
                    cells, unit = found.numbers, found.unit or unit
            positions = self._numbers(cells, column, kept)
            self._require_order(positions, kept)
            self._axes[column] = kept, positions, unit
        return self._axes[column]

    def _require_order(self, positions: Vector, kept: list[int] | None) -> None:
        """Detectors may overlap once or twice. An axis that starts over is another spectrum, or none."""
        steps = np.sign(np.diff(positions))
        against = np.flatnonzero(steps != np.sign(steps.sum()))
        again = len(against) and positions[against[0] + 1] == positions[0]
        if len(positions) < 3 or again or len(against) > max(len(steps) // 20, 0) or not steps.any():
            at = int(against[0]) + 1 if len(against) else 0
            line = self._rows[kept[at] if kept else at][0]
            raise AssaydError(
                f"{self._grid.place(line)}: the first column is not an axis, since it does not rise or fall "
                "steadily. Write one spectrum, in order, per file or per column.",
                "unreadable",
            )

    def _numbers(self, cells: list[str], column: int, kept: list[int] | None) -> Vector:
        notation = notation_of(cells[:: len(cells) // 12 + 1], self._options.decimal, self.notation)
        try:
            return finite_numbers(cells, notation)
        except BadCell as error:
            line = self._rows[kept[error.index] if kept else error.index][0]
            raise AssaydError(
                f"{self._grid.place(line)}, column {column + 1}: {error}.", error.code
            ) from None

    def spectrum(self, series: Series) -> Spectrum:
        """One spectrum, in the file's order of points."""
        kept, axis, unit = self._axis(series.axis)
        column = self._columns[series.values]
        cells = list(column) if kept is None else [column[at] for at in kept]
        if not self._finished and series.values == len(self._rows[-1][1]) - 1 and last_is_cut(cells):
            raise incomplete(self._grid.name, "it ends inside its last number")
        kind = series.kind or self._preamble.kind(self._grid.name)
        if self._preamble.vendor.format == "avantes" and kind in ("transmittance", "reflectance"):
            kind += "_percent"
        id = series.id or (self._preamble.id if len(self.series) == 1 else "")
        return Spectrum(self._numbers(cells, series.values, kept), axis, unit, kind, id)

    def reading(self) -> Reading:
        """The spectra. Among several, a broken one does not spoil the others."""
        preamble, name = self._preamble, self._grid.name
        short = len(self._rows) < preamble.points
        if short and (preamble.vendor.counted or not self._finished):
            raise incomplete(name, f"it announces {preamble.points:,} points and has {len(self._rows):,}")
        if not self.series:
            raise AssaydError(f"{name} holds only baselines. Export a sample's spectrum.", "no_spectrum")
        entries: list[Spectrum | Unreadable] = []
        times = preamble.times(len(self.series), self._options.date_order)
        for series, time in zip(self.series, times, strict=True):
            self._axis(series.axis)
            try:
                entries.append(structs.replace(self.spectrum(series), measured_at=time))
            except AssaydError as error:
                if len(self.series) == 1:
                    raise
                entries.append(Unreadable(series.id, error.code, str(error)))
        return Reading(preamble.vendor.format, entries, self._finished and not short)
