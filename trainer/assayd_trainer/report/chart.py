"""Charts as inline SVG. Series differ in shape as well as colour, so that they survive a grey print."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from assayd.arrays import Matrix, Vector
from assayd_trainer.report.page import Html, tag
from assayd_trainer.report.scale import Scale

_WIDTH, _HEIGHT = 450, 274
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 434, 6, 230
_COLOURS = ("#0068a8", "#d55e00", "#00845f", "#a8477f", "#6b7580", "#b88a00")
_DASHES = ("", "6 4", "1 4", "8 4 1 4")
_MARKERS = ("h0", "m0 -3.5l3.2 6h-6.4z", "m-2.6 -2.6h5.2v5.2h-5.2z", "m0 -3.6l3.6 3.6l-3.6 3.6l-3.6 -3.6z")
_MOST_SPECTRA, _MOST_VERTICES = 30, 400
_AXIS_LABELS = {"nm": "wavelength (nm)", "cm-1": "wavenumber (cm⁻¹)", "raman_cm-1": "Raman shift (cm⁻¹)"}


@dataclass(frozen=True)
class _Series:
    """Values that are not finite are left out. Series of one `style` (by default, their place) look alike."""

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: int | None = None


class Line(_Series):
    """Points joined in their order."""


class Points(_Series):
    """A marker at each point."""


class Bars(_Series):
    """A stroke from zero to each point."""


class Spectra(_Series):
    """Faint lines, one for each row of `y`; of many rows, an even sample."""


@dataclass(frozen=True)
class Rule:
    """A grey line across the chart: upright at `x`, level at `y`, or with neither the line y = x."""

    x: float | None = None
    y: float | None = None
    label: str = ""


def axis_label(unit: str | None) -> str:
    """The words for a spectral axis in some unit."""
    return _AXIS_LABELS.get(unit or "", "spectral axis")


def chart(
    title: str,
    x_label: str,
    y_label: str,
    *marks: _Series | Rule,
    caption: str = "",
    log_x: bool = False,
    log_y: bool = False,
    falling_x: bool = False,
) -> Html:
    """A titled figure whose axes span all its marks."""
    series = [(mark, *_values(mark)) for mark in marks if isinstance(mark, _Series)]
    rules = [mark for mark in marks if isinstance(mark, Rule)]
    xs = [x for _, x, _ in series] + [np.array([rule.x for rule in rules], dtype=float)]
    ys = [y.ravel() for _, _, y in series] + [np.array([rule.y for rule in rules], dtype=float)]
    ys += [np.zeros(1) for mark in marks if isinstance(mark, Bars)]
    if any(rule.x is None and rule.y is None for rule in rules):
        xs = ys = xs + ys
    across = Scale.of(np.concatenate(xs), *((_RIGHT, _LEFT) if falling_x else (_LEFT, _RIGHT)), log_x)
    up = Scale.of(np.concatenate(ys), _BOTTOM, _TOP, log_y)

    drawn, key = [], []
    for place, (mark, x, y) in enumerate(series):
        style = place if mark.style is None else mark.style
        drawn += [_path(mark, style, shape) for shape in _shapes(mark, style, across(x), up(y), up)]
        if mark.label:
            sample = f"M9 5{_MARKERS[style % len(_MARKERS)]}" if isinstance(mark, Points) else "M1 5h16"
            key.append(tag("span", tag("svg", _path(mark, style, sample), viewBox="0 0 18 10"), mark.label))
    picture = tag(
        "svg",
        *_frame(across, up, x_label, y_label),
        *drawn,
        *(part for rule in rules for part in _rule(rule, across, up)),
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
        aria_label=title,
    )
    return tag("figure", tag("b", title), tag("div", *key, class_="key"), picture, tag("figcaption", caption))


def _values(mark: _Series) -> tuple[Vector, Matrix]:
    x, y = np.asarray(mark.x, dtype=float), np.atleast_2d(np.asarray(mark.y))
    return x, y[:: math.ceil(len(y) / _MOST_SPECTRA)].astype(float)


def _shapes(mark: _Series, style: int, x: Vector, rows: Matrix, up: Scale) -> list[str]:
    """SVG path data for a series whose values are in pixels."""
    shapes = []
    for y in rows:
        points = np.column_stack([x, y])[np.isfinite(x + y)]
        if isinstance(mark, Points):
            marker = _MARKERS[style % len(_MARKERS)]
            shapes.append("".join(f"M{a:.1f} {b:.1f}{marker}" for a, b in _apart(points).tolist()))
        elif isinstance(mark, Bars):
            zero = up(np.zeros(1))[0]
            shapes.append("".join(f"M{a:.1f} {zero:.1f}V{b:.1f}" for a, b in _outline(points).tolist()))
        elif len(points):
            shapes.append("M" + " ".join(f"{a:.1f} {b:.1f}" for a, b in _outline(points).tolist()))
    return shapes


def _apart(points: Matrix) -> Matrix:
    """One point of those that would be drawn on top of each other, so that no stray one is lost."""
    pixels = 1 if len(points) <= _MOST_VERTICES else 4
    return points[np.sort(np.unique(np.round(points / pixels) @ [1, 1e4], return_index=True)[1])]


def _outline(points: Matrix) -> Matrix:
    """Of a long line, the ends and each short stretch's lowest and highest point, so that no peak is lost."""
    if len(points) <= _MOST_VERTICES:
        return points
    size = math.ceil(2 * len(points) / _MOST_VERTICES)
    heights = np.pad(points[:, 1], (0, -len(points) % size), "edge").reshape(-1, size)
    starts = np.arange(len(heights)) * size
    kept = [0, *starts + heights.argmin(axis=1), *starts + heights.argmax(axis=1), len(points) - 1]
    return points.take(sorted(set(kept)), axis=0)


def _path(mark: _Series, style: int, shape: str) -> Html:
    colour = _COLOURS[style % len(_COLOURS)]
    if isinstance(mark, Points):
        dot = style % len(_MARKERS) == 0
        return tag(
            "path", d=shape, stroke=colour, stroke_width=5.5 if dot else 1.3, opacity=0.7 if dot else 1
        )
    if isinstance(mark, Spectra):
        return tag("path", d=shape, stroke=colour, stroke_width=0.7, opacity=0.5)
    dashes = _DASHES[style % len(_DASHES)] if isinstance(mark, Line) else ""
    return tag("path", d=shape, stroke=colour, stroke_width=1.6, stroke_dasharray=dashes)


def _text(words: str, x: float, y: float, anchor: str = "middle", transform: str = "") -> Html:
    return tag("text", words, x=f"{x:.0f}", y=f"{y:.0f}", text_anchor=anchor, transform=transform)


def _frame(across: Scale, up: Scale, x_label: str, y_label: str) -> list[Html]:
    columns, levels = across.ticks(), up.ticks()
    grid = [f"M{x:.1f} {_TOP}V{_BOTTOM}" for x, _ in columns] + [
        f"M{_LEFT} {y:.1f}H{_RIGHT}" for y, _ in levels
    ]
    return [
        tag("path", d="".join(grid), stroke="#e6eaee"),
        tag("path", d=f"M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}", stroke="#7b8794"),
        *(_text(words, x, _BOTTOM + 16) for x, words in columns),
        *(_text(words, _LEFT - 5, y + 4, "end") for y, words in levels),
        _text(x_label, (_LEFT + _RIGHT) / 2, _HEIGHT - 9),
        _text(y_label, -(_TOP + _BOTTOM) / 2, 11, transform="rotate(-90)"),
    ]


def _rule(rule: Rule, across: Scale, up: Scale) -> Sequence[Html]:
    x, y = across(np.array([rule.x], dtype=float))[0], up(np.array([rule.y], dtype=float))[0]
    if rule.x is None and rule.y is None:
        shape, label = f"M{_LEFT} {_BOTTOM}L{_RIGHT} {_TOP}", _text(rule.label, _RIGHT - 24, _TOP + 12, "end")
    elif math.isfinite(x):
        left = x > _RIGHT - 90
        shape = f"M{x:.1f} {_TOP}V{_BOTTOM}"
        label = _text(rule.label, x - 4 if left else x + 4, _TOP + 10, "end" if left else "start")
    elif math.isfinite(y):
        shape = f"M{_LEFT} {y:.1f}H{_RIGHT}"
        label = _text(rule.label, _RIGHT, y + 13 if y < _TOP + 14 else y - 4, "end")
    else:
        return []
    return [tag("path", d=shape, stroke="#505b69", stroke_dasharray="3 4"), label]
