"""Text, tables and the page's frame. Whatever is not `Html` already is escaped."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from numbers import Integral, Real
from typing import Literal

Level = Literal["good", "note", "warning"]

_UNBROKEN_ROWS = 15  # a table up to this length is printed on one page
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"  # the browser then refuses scripts and the network


class Html(str):
    """Markup that is safe as it stands."""

    __slots__ = ()


class _Digits(str):
    """A number that is already written out."""

    __slots__ = ()


def tag(name: str, *children: str, **attributes: object) -> Html:
    """An element; `class_` stands for `class`, and `text_anchor` for `text-anchor`."""
    settings = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value not in (None, "")
    )
    inner = "".join(child if isinstance(child, Html) else escape(child, quote=False) for child in children)
    return Html(f"<{name}{settings}>{inner}</{name}>")


def number(value: object, digits: int = 4) -> str:
    """A value as a table shows it: floats with some significant digits, and a dash for what is unknown."""
    if isinstance(value, str):
        return value
    if isinstance(value, Integral) or not isinstance(value, Real):
        return "\N{EN DASH}" if value is None else str(value)
    if not math.isfinite(value):
        return "\N{EN DASH}"
    whole = 10 ** (digits - 1) <= abs(float(value)) < 1e9
    return f"{float(value):.0f}" if whole else f"{float(value):.{digits}g}"


def fixed(value: float, decimals: int) -> str:
    """A number with so many decimals, so that a table's column lines up."""
    return _Digits(f"{value:z.{decimals}f}" if math.isfinite(value) else number(None))


def decimals_for(error: float) -> int:
    """How many decimals show an error of this size with three digits."""
    return min(max(2 - math.floor(math.log10(error)), 0), 15) if 0 < error < math.inf else 4


def paragraph(*text: str) -> Html:
    """Sentences, joined by spaces."""
    return tag("p", *(piece for sentence in text if sentence for piece in (sentence, " ")))


def heading(text: str) -> Html:
    """A heading within a section."""
    return tag("h3", text)


def verdict(text: str, level: Level = "note") -> Html:
    """A finding that the reader must not miss."""
    label = [tag("strong", "Warning. ")] if level == "warning" else []
    return tag("p", *label, text, class_=f"verdict {level}")


def listing(text: str) -> Html:
    """Text in a fixed-width font, line by line."""
    return tag("pre", text)


def facts(entries: Mapping[str, object]) -> Html:
    """Labels with their values."""
    return tag("dl", *(tag(*pair) for k, v in entries.items() for pair in (("dt", k), ("dd", number(v)))))


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    caption: str = "",
    marked: Collection[int] = (),
    most: int = 40,
) -> Html:
    """The first `most` rows; those numbered in `marked` are bold, and columns of numbers align right."""
    rows = list(rows)
    shown = rows[:most]
    worded = {
        at for row in shown for at, v in enumerate(row) if isinstance(v, str) and not isinstance(v, _Digits)
    }
    styles = ["" if at in worded else "n" for at in range(len(header))]

    def line(cell: str, values: Sequence[object], style: str = "") -> Html:
        cells = (tag(cell, number(value), class_=own) for value, own in zip(values, styles, strict=True))
        return tag("tr", *cells, class_=style)

    if len(rows) > most:
        caption = f"{caption} The first {most} of {len(rows)} rows are shown.".strip()
    return tag(
        "table",
        tag("caption", caption) if caption else "",
        tag("thead", line("th", header)),
        tag("tbody", *(line("td", row, "marked" * (at in marked)) for at, row in enumerate(shown))),
        class_="short" * (len(shown) <= _UNBROKEN_ROWS),
    )


def figures(*charts: Html) -> Html:
    """Charts, two abreast."""
    return tag("div", *charts, class_="figures")


def section(title: str, *parts: Html) -> Html:
    """A titled part of the page."""
    return tag("section", tag("h2", title), *parts)


def page(title: str, subtitle: str, sections: Iterable[Html]) -> str:
    """The whole file."""
    style = Html((files(__package__) / "style.css").read_text(encoding="utf-8"))
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    )
    body = tag("body", tag("header", tag("h1", title), tag("p", subtitle)), *sections)
    whole = tag("html", tag("head", head, tag("title", title), tag("style", style)), body, lang="en")
    return f"<!DOCTYPE html>\n{whole}\n"
