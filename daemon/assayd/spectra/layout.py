"""Whether a grid has a row per spectrum or a column per spectrum, and where its numbers begin."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice, pairwise
from typing import NamedTuple

from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.cells import width_of
from assayd.spectra.grid import HEAD_ROWS, Grid, Row
from assayd.spectra.numbers import NOT_FINITE, NUMBER

_CHANNEL = re.compile(
    r"\s*(?P<prefix>[^\d\-]{0,30}?)(?P<number>-?\d[\d.,\u00a0]*(?:[eE][-+]?\d+)?)[\s_.]*"
    r"[(\[]?(?P<unit>nm|[u\u00b5\u03bc]m|cm\^?[-.\u207b\u2212][1\u00b9]|1/cm)?[)\]]?\s*",
    re.IGNORECASE,
)
_USUAL_PREFIXES = {"", "x", "nm", "wl", "wn", "wavelength", "wavenumber"}
_FEWEST_PREFIXED = 8  # fewer, such as rep1 to rep3, are not channels
_LOOK_AHEAD = 12
_HEAD_CELLS = 200_000  # the search for a header ends after this many


class Channels(NamedTuple):
    """The cells of a header, or of a first column, that are positions on the axis."""

    indices: list[int]
    numbers: list[str]
    unit: str | None


class Layout(NamedTuple):
    """`start` counts the rows before the header of `channels`, or, without any, before the first point."""

    start: int
    above: list[Row]
    channels: Channels | None


def channels_in(cells: list[str]) -> Channels:
    """The largest family of labels such as 1100, "1100 nm", X1100 or abs_1100."""
    families: dict[str, list[tuple[int, re.Match[str]]]] = defaultdict(list)
    for at, cell in enumerate(cells):
        if len(cell) < 80 and (found := _CHANNEL.fullmatch(cell)):
            prefix = labels.key(found["prefix"]) if found["prefix"] else ""
            families["" if prefix in _USUAL_PREFIXES else prefix].append((at, found))
    fit = [family for prefix, family in families.items() if not prefix or len(family) >= _FEWEST_PREFIXED]
    family = max(fit, key=len, default=[])
    words = {f"{found['prefix']} {found['unit'] or ''}".replace("m.1", "m-1") for _, found in family}
    units = {labels.unit_in(word.replace("_", " ")) for word in words} - {None}
    numbers = [found["number"].rstrip(".") for _, found in family]
    return Channels([at for at, _ in family], numbers, units.pop() if len(units) == 1 else None)


def is_point(cells: list[str]) -> bool:
    """Whether a row could be a position on the axis and the values there."""
    filled = [cell for cell in cells[:40] if cell.strip()]
    return len(filled) > 1 and is_position(filled[0]) and any(map(_is_value, filled[1:]))


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or NOT_FINITE.fullmatch(cell))


def is_position(cell: str) -> bool:
    """Whether a cell is a number, or a label such as "1100 nm" or X1100."""
    if NUMBER.fullmatch(cell):
        return True
    found = _CHANNEL.fullmatch(cell[:80])
    return found is not None and found["prefix"] in ("", "x", "X")


def layout_of(grid: Grid) -> Layout:
    """Find the first row that is a header of channels or the first of several points."""
    rows, seen, searched = grid.rows(), list[Row](), 0
    for start in range(HEAD_ROWS):
        seen += islice(rows, start + _LOOK_AHEAD - len(seen))
        if start >= len(seen) or searched > _HEAD_CELLS:
            break
        cells, below = seen[start][1], [cells for _, cells in seen[start + 1 :]]
        searched += len(cells)
        channels = channels_in(cells) if len(cells) > 2 else None
        headed = start > 0 and width_of(seen[start - 1][1]) == width_of(cells)
        if channels and _heads_rows(cells, channels, below, first=start == 0):
            column = (cells[0] for _, cells in islice(grid.rows(), start + 1, start + 200))
            if not _axis_runs_down(cells, channels, column, headed):
                return Layout(start, seen[:start], channels)
        if len(below) > 1 and _begins_points([cells, *below[:2]]):
            return Layout(start, seen[:start], None)
    raise AssaydError(
        f"{grid.name} holds no spectrum: it has neither a header of wavelengths with a row per sample, "
        "nor a column of wavelengths with values beside it.",
        "unreadable",
    )


def _positions(numbers: list[str]) -> list[float]:
    """Numbers read roughly, which is enough to see their order."""
    digits = (re.sub(r"[^\d.eE+-]|[.](?=.*[.])", "", each.replace(",", ".")) for each in numbers)
    return [float(each) if re.fullmatch(r"-?\d+\.?\d*([eE][-+]?\d+)?", each) else math.nan for each in digits]


def _ordered(positions: list[float]) -> bool:
    return all(a < b for a, b in pairwise(positions)) or all(a > b for a, b in pairwise(positions))


def _counts(positions: list[float]) -> bool:
    return positions[0] in (0, 1) and all(b - a in (0, 1) for a, b in pairwise(positions))


def _begins_points(rows: list[list[str]]) -> bool:
    """Whether three rows are points. A first point with a broken value must not pass for a title."""
    if not is_position(next(filter(str.strip, rows[0]), "")):
        return False
    if all(map(is_point, rows)):
        return bool(rows[0][0].strip()) == bool(rows[1][0].strip())
    if not any(map(is_point, rows)) or not all(NUMBER.fullmatch(cells[0]) for cells in rows):
        return False
    first, second, third = _positions([cells[0] for cells in rows])
    return _ordered([first, second, third]) and abs(second - first) < 2 * abs(third - second)


def _heads_rows(cells: list[str], channels: Channels, below: list[list[str]], first: bool) -> bool:
    """Whether a row could be the header of a table with a row per spectrum."""
    count, width = len(channels.indices), width_of(cells)
    words = [cell for at, cell in enumerate(cells[:50]) if at not in channels.indices[:50] and cell.strip()]
    named = labels.id_index(words) is not None
    if not count or cells[0].strip().endswith(":"):
        return False
    if count < (2 if named else 3):  # a filter photometer's table, which only its first line can show
        at = channels.indices[0]
        filled = [len(row) >= width and NUMBER.fullmatch(row[at]) for row in below[:3]]
        headed = first and at > 0 and bool(words) and not any(map(labels.names_axis, words))
        return headed and bool(filled) and all(filled)
    positions = _positions(channels.numbers)
    rises = sum(a < b for a, b in pairwise(positions))
    astray = min(rises, count - 1 - rises)  # detectors may overlap, but values go up and down
    if not named and astray > (min(count // 20, 3) if words else 0):
        return False
    if channels.indices[0] == 0 and count < 20 and not first and not words:
        return False  # a few numbers below a preamble are an instrument's columns
    # A long header speaks for itself, even before a sound row is there.
    return (named and first) or count >= 20 or any(width_of(row) <= width <= len(row) for row in below[:3])


def _axis_runs_down(cells: list[str], channels: Channels, first_column: Iterable[str], headed: bool) -> bool:
    """Whether, although a row looks like a header of channels, the first column is the axis."""
    corner, leading = cells[0], channels.indices[0]
    if leading > 1 or len(channels.indices) + 1 < width_of(cells):
        return False
    column = list(first_column)
    labelled = next((at for at, cell in enumerate(column) if is_position(cell)), len(column))
    down = _positions(channels_in([corner] * (leading == 0) + column[labelled:]).numbers)
    if len(down) < 3 or not _ordered(down):
        return False
    across, steps = _positions(channels.numbers), [abs(b - a) for a, b in pairwise(down)]
    if leading == 0:  # only numbers: the corner belongs to the axis that it continues
        return steps[0] < 10 * max(steps[1:])
    if labels.names_axis(corner):
        return not _counts(down) or _counts(across)
    if corner.strip() and labels.id_index([corner]) is None:
        return headed  # a row of lab values, below the samples' names
    # Both could be the axis. Samples are numbered in ones, or anyhow; wavelengths go in even steps.
    even = max(steps) < 2 * min(steps) and not _counts(down)
    wavelengths = even and set(steps) != {1}
    if _counts(across) or not _ordered(across):
        return wavelengths or (even and (labelled > 0 or not corner.strip()))
    return wavelengths and labelled > 0 and all(b - a == 1 for a, b in pairwise(across))
