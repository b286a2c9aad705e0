"""Which of a block's columns are axes and spectra, judged by the names above them."""

import re
from typing import NamedTuple

from assayd.errors import AssaydError
from assayd.spectra import labels
from assayd.spectra.cells import width_of
from assayd.spectra.layout import is_position
from assayd.spectra.numbers import NOT_FINITE, NUMBER
from assayd.spectra.points import Points
from assayd.spectra.reading import ReadOptions, ambiguous, pick
from assayd.spectra.vendors import Preamble

# Columns that go with a spectrum but are not the result of the measurement.
_AUXILIARY = re.compile(
    r"(dark|background|white|blank|ref|reference|sample|raw|pixels?|index|std|stdev|sd|error|baseline|d|r|s"
    r"|photon|n[or]\.?|rad\.|std\.? ?dev\w*\.?|.*[ _](sd|stdev|error|uncertainty))"
    r"( ?(signal|spectrum|data|counts|intensity|absorbance))?( ?#\d+)?\s*([(\[].*)?",
    re.IGNORECASE,
)
_RAW_SAMPLE = re.compile(r"sample|raw|s$", re.IGNORECASE)
_PROCESSED = re.compile(r"p|processed( spectrum)?|y|values?", re.IGNORECASE)
_CARY_BASELINE = re.compile(r"Baseline \d+ ?%[TR]")
_RATIOS = ("absorbance", "transmittance", "reflectance", "kubelka_munk")


class Series(NamedTuple):
    """One spectrum's columns, counted from 0. `turn` is its place among the file's measurements."""

    axis: int
    values: int
    id: str = ""
    kind: str | None = None
    turn: int = 0


class Headers(NamedTuple):
    """Each column's name, joined with the unit below it, and the title above that; "" where there is none."""

    names: list[str]
    titles: list[str]


def headers_of(points: Points) -> Headers:
    """Find the names among the last rows above the numbers that are as wide as they are."""
    width, blank = points.width, [""] * points.width
    rows = [[labels.tidy(cell) for cell in cells[:width]] + blank[len(cells) :] for _, cells in points.above]
    fitting = [
        at
        for at, (_, cells) in enumerate(points.above)
        # Avantes names a column for the result even where there is none.
        if width_of(cells) == width or (width_of(cells) == width + 1 > 3 and labels.names_axis(cells[0]))
    ]
    near = [at for rank, at in enumerate(fitting) if len(rows) - at <= len(fitting) - rank + 1]
    named = [at for at in near if any(map(labels.names_axis, rows[at][: 4 if width > 2 else 1]))]
    if not named and width > 2:
        named = [at for at in near if labels.id_index(rows[at][:1]) == 0 or not rows[at][0]] or near[:1]
    elif not named:
        named = [at for at in near[-1:] if at == len(rows) - 1 and not NUMBER.fullmatch(rows[at][-1])]
    if not named:
        last = " ".join(points.above[-1][1]) if rows and width == 2 else ""  # names that hold spaces
        return Headers([last, last] if labels.unit_in(last) or labels.kind_in(last) else blank, blank)
    at = named[0]
    names = rows[at]
    if at + 1 < len(rows) and rows[at + 1][0].startswith(("[", "(")):
        names = [f"{name} {unit}".strip() for name, unit in zip(names, rows[at + 1], strict=True)]
    return Headers(names, rows[at - 1] if at else blank)


def series_of(
    points: Points, headers: Headers, preamble: Preamble, name: str, options: ReadOptions
) -> list[Series]:
    """The spectra that a block holds, or the one that the options ask for."""
    names = headers.names
    filled = [at for at, column in enumerate(points.columns) if _is_data(column, names[at])]
    axes = [at for at in filled if labels.names_axis(names[at])]
    if axes != filled[-1:] or not labels.kind_in(names[0]):  # the axis is last only if both names say so
        axes = [at for at in axes if at != filled[-1]] or filled[:1] or [0]
    repeated = len(axes) > 1 and axes == filled[::2] and names[axes[0]] in names[axes[1]]
    if repeated or (preamble.vendor.format == "cary" and len(filled) <= 2 * len(axes)):
        return _side_by_side(headers, axes, name, options.column)
    # Further axes, in other units, stand beside the first. With a laser, the Raman shift is the one meant.
    axes = [at for rank, at in enumerate(axes) if not rank or (at - axes[0] == rank and len(names[at]) > 1)]
    laser = re.search("[1-9]", preamble.setting("laserwavelength"))
    unit = options.axis_unit or ("raman_cm-1" if laser else "")
    axis = next((at for at in axes if labels.unit_in(names[at]) == unit), axes[0])
    others = [at for at in filled if at not in axes and (at > axis or names[at])]
    samples = labels.id_index(names[:1]) == 0 or _name_samples([names[at] for at in others])
    if options.column is not None:
        chosen = [pick(names, options.column, "column", name)]
        if chosen[0] in axes:
            raise AssaydError(f'{name}: column "{options.column}" is the axis, not the values.', "unreadable")
    elif samples or len(others) == 1:
        chosen = others
    elif preamble.vendor.format == "bwtek":
        chosen = _measured_by_bwtek(points, names, raman=labels.unit_in(names[axis]) == "raman_cm-1")
    else:
        chosen = _results(names, others)
    if not chosen:
        raise ambiguous(name, "column", names)
    if samples:
        return [Series(axis, at, names[at]) for at in chosen]
    ids = next((row for row in (names, headers.titles) if len({row[at] for at in chosen}) > 1), None)
    return [Series(axis, at, ids[at] if ids else "", labels.kind_in(names[at])) for at in chosen]


def _is_data(column: list[str], name: str) -> bool:
    """Whether a column is one of numbers, rather than remarks."""
    return bool(labels.kind_in(name) or NOT_FINITE.fullmatch(column[0])) or any(
        map(is_position, filter(str.strip, column))
    )


def _side_by_side(headers: Headers, axes: list[int], name: str, wanted: str | int | None) -> list[Series]:
    """Samples that each have an axis of their own, as Cary writes them."""
    names, titles = headers
    pairs = [
        Series(at, at + 1, titles[at] or titles[at + 1], labels.kind_in(names[at + 1]), turn)
        for turn, at in enumerate(axes)
        if at + 1 < len(names)
    ]
    if wanted is None:
        return [pair for pair in pairs if not _CARY_BASELINE.fullmatch(pair.id)]
    ids = {pair.values: pair.id for pair in pairs}
    column = pick([ids.get(at, "") for at in range(len(names))], wanted, "column", name)
    return [pair for pair in pairs if column in (pair.axis, pair.values)]


def _name_samples(names: list[str]) -> bool:
    """Whether names say whose the values are, rather than what. A, D or T alone may do either."""
    roles = [
        name
        for name in names
        if labels.kind_in(name) or _AUXILIARY.fullmatch(name) or _PROCESSED.fullmatch(name)
    ]
    if len(names) < 2 or not all(names) or len(roles) == len(names):
        return False
    clear = [name for name in roles if len(name) > 1]
    return 2 * len(clear) < len(names) and not any(_is_ratio(name) and name.isalpha() for name in clear)


def _is_ratio(name: str) -> bool:
    return (labels.kind_in(name) or "").startswith(_RATIOS)


def _results(names: list[str], columns: list[int]) -> list[int]:
    """The columns that are the measurement's result, among dark, reference and raw ones; none if in doubt."""
    main = [at for at in columns if not _AUXILIARY.fullmatch(names[at])]
    if not main:
        return [at for at in columns if _RAW_SAMPLE.match(names[at])]
    kinds = {labels.kind_in(names[at]) or (_PROCESSED.fullmatch(names[at]) and "processed") for at in main}
    if None in kinds:
        return []
    ratios = [at for at in main if _is_ratio(names[at])]
    return main if len(kinds) == 1 else ratios if len(ratios) == 1 else []


def _measured_by_bwtek(points: Points, names: list[str], raman: bool) -> list[int]:
    """B&W Tek writes a column of every kind, with zeros in those that were not measured."""
    for kind in ("intensity",) if raman else ("absorbance", "intensity"):
        found = [at for at, name in enumerate(names) if labels.kind_in(name) == kind and "Ratio" not in name]
        if found and re.search("[1-9]", "".join(points.columns[found[0]])):
            return found
    return []
