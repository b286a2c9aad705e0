"""The block of numbers in a text with a line per point."""

import re
from itertools import chain, compress, count, islice, zip_longest
from operator import itemgetter, not_
from typing import NamedTuple

import numpy as np

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.spectra.cells import too_wide, width_of
from assayd.spectra.grid import MAX_CELLS, Grid, Row
from assayd.spectra.layout import Layout, channels_in, is_point, is_position
from assayd.spectra.numbers import NUMBER, BadCell, last_is_cut, notation_of, numbers_in
from assayd.spectra.reading import ReadOptions, incomplete, pick, require_within_limits, too_large

_MAX_OVERLAP = 0.15  # of the axis: where one detector takes over from another, it may step back this far
_MAX_SEAMS = 3
_BROKEN_NUMBER = re.compile(r"|n/?a|nan|-?inf\w*|#\S+[!?]|#n/a|\D*\d{3}[\d.,]*", re.IGNORECASE)
_NUMBER_MARKS = str.maketrans("", "", " .,+-eE")


class Axis(NamedTuple):
    """A column of positions. `rows` are those that have one, or None if all do."""

    positions: Vector
    rows: list[int] | None
    unit: str | None


class Points:
    """The lines of numbers by column, with the rows `above` and `below` them."""

    def __init__(self, grid: Grid, layout: Layout, options: ReadOptions) -> None:
        self._grid, self._decimal = grid, options.decimal
        if grid.height * len(next(islice(grid.rows(), layout.start, None))[1]) > MAX_CELLS:
            raise too_large(grid.name, f"more than {MAX_CELLS:,} cells, and not a row per sample")
        rows = list(islice(grid.rows(), layout.start, None))
        if rows[-1][1][-1].endswith("\0") and not grid.closed:
            raise incomplete(grid.name, "it ends in zero bytes")
        self.above, self.rows, self.below = _block(grid, layout.above, rows, options.block)
        self._require_first_point()
        self.open_end = not grid.closed and not self.below
        self.width = max(width_of(cells) for _, cells in self.rows[:20])
        require_within_limits(grid.name, self.width - 1, len(self.rows))
        self.columns = self._transposed()
        sample = [cell for _, cells in self.rows[:: len(self.rows) // 20 + 1] for cell in cells[:12]]
        self.notation = notation_of(sample, options.decimal, grid.notation)

    def _require_first_point(self) -> None:
        """A first point whose position is broken must not pass for a line of the preamble."""
        line, cells = self.above[-1] if self.above else (0, [])
        pair = width_of(cells) == 2 == width_of(self.rows[0][1]) and NUMBER.fullmatch(cells[1])
        # pandas heads a series that has no name with ",0".
        if pair and _BROKEN_NUMBER.fullmatch(cells[0].strip()) and cells != ["", "0"]:
            message = f"{self._grid.place(line)}, column 1: {cells[0].strip()[:40]!r} is not a number."
            raise AssaydError(message, "unreadable")

    def _transposed(self) -> list[list[str]]:
        """The cells by column. A row may be short, but in text a further cell means that others moved."""
        rows = list(map(itemgetter(1), self.rows))
        if len(lengths := set(map(len, rows))) == 1:
            flat, length = list(chain.from_iterable(rows)), lengths.pop()
            return [flat[column::length] for column in range(self.width)]
        if self.open_end and width_of(rows[-1]) < self.width and len(rows[-1]) < len(rows[-2]):
            raise incomplete(self._grid.name, f"it ends inside line {self.rows[-1][0]}")
        first = sorted(map(width_of, rows[:21]))
        usual = first[len(first) // 2]
        for line, cells in self.rows:
            if width_of(cells) > usual and self._grid.line_word == "line":
                raise AssaydError(too_wide(self._grid.place(line), cells, usual), "unreadable")
        return [list(column) for column in islice(zip_longest(*rows, fillvalue=""), self.width)]

    def axis(self, column: int) -> Axis:
        """A column as an axis. Lines with nothing in it are left out."""
        cells, rows, unit = self.columns[column], None, None
        if not all(map(str.strip, cells)):
            rows = list(compress(count(), map(str.strip, cells)))
            cells = [cells[at] for at in rows]
        if (
            cells
            and not NUMBER.fullmatch(cells[0])
            and len((found := channels_in(cells)).numbers) == len(cells)
        ):
            cells, unit = found.numbers, found.unit
        positions = self._numbers(cells, column, rows, finite=True)
        if (at := _out_of_order(positions)) is not None:
            raise AssaydError(
                f"{self._place(at, rows)}: column {column + 1} is not an axis, since it does not rise or "
                "fall steadily. Write one spectrum, in order, per file or per column.",
                "unreadable",
            )
        return Axis(positions, rows, unit)

    def values(self, column: int, axis: Axis) -> Vector:
        """A column's value at each position of an axis. Instruments write NaN where they had no light."""
        whole = self.columns[column]
        cells = whole if axis.rows is None else [whole[at] for at in axis.rows]
        if self.open_end and column == len(self.rows[-1][1]) - 1 and last_is_cut(cells):
            raise incomplete(self._grid.name, "it ends inside its last number")
        return self._numbers(cells, column, axis.rows, finite=False)

    def _numbers(self, cells: list[str], column: int, rows: list[int] | None, finite: bool) -> Vector:
        notation = notation_of(cells[:: len(cells) // 12 + 1], self._decimal, self.notation)
        try:
            return numbers_in(cells, notation, finite)
        except BadCell as error:
            place = self._place(error.index, rows)
            raise AssaydError(f"{place}, column {column + 1}: {error}.", error.code) from None

    def _place(self, index: int, rows: list[int] | None) -> str:
        return self._grid.place(self.rows[rows[index] if rows else index][0])


def _block(
    grid: Grid, above: list[Row], rows: list[Row], wanted: str | int | None
) -> tuple[list[Row], list[Row], list[Row]]:
    """The rows above, of and below the numbers. Text amid them is a comment, a fault or a new block."""
    # Most lines begin with a number, so those are sifted out in bulk. No cell holds a carriage return.
    bare = "\r".join([cells[0] for _, cells in rows]).translate(_NUMBER_MARKS).split("\r")
    suspects = compress(count(), map(not_, map(str.isdigit, bare)))
    breaks = [at for at in suspects if not is_position(rows[at][1][0]) and not is_point(rows[at][1])]
    runs = [
        range(before + 1, after)
        for before, after in zip([-1, *breaks], [*breaks, len(rows)], strict=True)
        if before < 0 or (after - before > (1 if after == len(rows) else 3) and is_point(rows[before + 1][1]))
    ]
    if wanted is not None:
        at = pick([""] * len(runs), wanted, "block", grid.name)
        low, high = runs[at].start, runs[at].stop
        return rows[runs[at - 1].stop : low] if at else above, rows[low:high], rows[high:]
    end = runs[-1].stop
    amid = {at for at in breaks if at < end}
    for line, cells in (rows[at] for at in sorted(amid)):
        if not cells[0].startswith("#"):
            raise AssaydError(
                f"{grid.place(line)}: {cells[0].strip()[:40]!r} is not a number, but more numbers follow. "
                "Correct the line or, if the file holds several blocks, name one with --block or `block`.",
                "unreadable",
            )
    points = [row for at, row in enumerate(rows[:end]) if at not in amid] if amid else rows[:end]
    return above, points, rows[end:]


def _out_of_order(positions: Vector) -> int | None:
    """The first position that an axis cannot have."""
    if len(positions) < 3 or np.abs(positions).max() > 1e30:
        return 0
    steps = np.diff(positions)
    forward = steps * np.sign(np.sign(steps).sum())
    if not (against := np.flatnonzero(forward <= 0)).size:
        return None
    seams = np.count_nonzero(forward < 0) <= _MAX_SEAMS and -forward.min() < _MAX_OVERLAP * np.ptp(positions)
    return None if seams and len(against) <= len(steps) // 20 else int(forward.argmin()) + 1
