"""The tables of JCAMP-DX: plain and packed numbers, and the SQZ, DIF and DUP compressions.

McDonald and Wilks, Applied Spectroscopy 42 (1988) 151. Faults are ValueErrors that complete "its table ...".
"""

import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

_PLAIN_TABLE = re.compile(r"[\d\s.,;+\-eE?]*", re.ASCII)
_PACKED_SIGN = re.compile(r"(?<![eE])(?=[-+?])")
_TOKEN = re.compile(r"[-+]?[\d.]+|[^\s,;][\d.]*", re.ASCII)
_VALUE, _DIFFERENCE, _REPEAT = range(3)
_PSEUDO_DIGITS = (
    {letter: (_VALUE, str(digit)) for digit, letter in enumerate("@ABCDEFGHI")}
    | {letter: (_VALUE, str(-digit)) for digit, letter in enumerate("abcdefghi", 1)}
    | {letter: (_DIFFERENCE, str(digit)) for digit, letter in enumerate("%JKLMNOPQR")}
    | {letter: (_DIFFERENCE, str(-digit)) for digit, letter in enumerate("jklmnopqr", 1)}
    | {letter: (_REPEAT, str(digit)) for digit, letter in enumerate("STUVWXYZs", 1)}
)


class Line(NamedTuple):
    """A line's abscissa and ordinates. `checked`: the next line begins by repeating the last of them."""

    abscissa: float
    values: list[float]
    checked: bool = False


def plain_numbers(text: str) -> list[float]:
    """Numbers divided by spaces, commas, semicolons or their signs. "?" is a value that was not measured."""
    text = text.replace(",", " ").replace(";", " ")
    try:
        return list(map(float, text.split()))
    except ValueError:
        return list(map(float, _PACKED_SIGN.sub(" ", text).replace("?", "nan ").split()))


def ordinates(table: str, points: int) -> tuple[list[float], list[tuple[int, float]]]:
    """The values of an (X++(Y..Y)) table, and for each line the index and abscissa of its first value."""
    lines = _lines(table, points)
    repeats = sum(len(line.values) for line in lines) != points  # a few writers leave the checks out
    values: list[float] = []
    anchors, checked = [], False
    for line in lines:
        own = line.values
        if checked and repeats and own:
            closing = line is lines[-1] and own == [0]  # some writers end with a check of zero
            if not (math.isclose(own[0], values[-1], abs_tol=1e-9) or closing):
                raise ValueError(f"fails its check of the values at the abscissa {line.abscissa:g}")
            own = own[1:]
        if own:
            anchors.append((len(values), line.abscissa))
        values += own
        checked = line.checked
    return values, anchors


def _lines(table: str, points: int) -> list[Line]:
    texts = [text for text in table.split("\n") if text.strip(" \t,;")]
    if _PLAIN_TABLE.fullmatch(table):
        with suppress(ValueError):  # E and e are also the pseudo-digits for 5 and -5
            lines = [Line(each[0], each[1:]) for each in map(plain_numbers, texts) if each]
            if sum(len(line.values) for line in lines) == points or "e" not in table.lower():
                return lines
    lines, room = [], points + len(texts)
    for text in texts:
        lines.append(_expanded(text, room))
        room -= len(lines[-1].values)
    return lines


def _expanded(text: str, room: int) -> Line:
    tokens = list(map(_token, _TOKEN.findall(text)))
    if [mode for mode, _ in tokens[:2]] != [_VALUE] * len(tokens[:2]):
        raise ValueError(f"has a line that does not begin with an abscissa and a value: {text[:30]!r}")
    values: list[float] = []
    value, step, differences = 0.0, 0.0, False
    for mode, number in tokens[1:]:
        if mode == _DIFFERENCE:
            value, step, differences = value + number, number, True
        elif mode == _VALUE:
            value, step, differences = number, 0.0, False
        elif len(values) + number - 1 > room:
            raise ValueError("has more points than the header announces")
        else:
            values += [value + step * count for count in range(1, int(number))]
            value = values[-1]
            continue
        values.append(value)
    return Line(tokens[0][1], values, differences)


@lru_cache(maxsize=16384)
def _token(text: str) -> tuple[int, float]:
    if text == "?":
        return _VALUE, math.nan
    mode, digit = _PSEUDO_DIGITS.get(text[0], (_VALUE, text[0]))
    if len(text) > 40 or not (digit + text[1:]).lstrip("+-").replace(".", "", 1).isdecimal():
        raise ValueError(f"holds {text[:20]!r}, which is not a number")
    return mode, float(digit + text[1:])
