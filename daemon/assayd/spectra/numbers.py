"""Numbers as people and instruments write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
import numpy as np

from assayd.arrays import Vector

NUMBER = re.compile(r"\s*[-+\u2212]?[.,]?\d[\d.,'\u00a0\u202f]*(?<!,)(?:[eE][-+]?\d+)?\s*")
_MISSING = {
    "",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "-nan",
    "null",
    "none",
}
NOT_FINITE = re.compile(r"\s*[-+]?(nan|inf|infinity|\u221e|1[.,]#(inf|ind|qnan)0*)\s*", re.IGNORECASE)
_PLAIN = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.ASCII)
_OTHER = {".": ",", ",": "."}
_floats = msgspec.json.Decoder(list[float])


class Notation(NamedTuple):
    """What decides whether 1,234 is about one or about a thousand. Other numbers speak for themselves."""

    decimal: str | None
    grouped: bool = False


def notation_of(cells: Sequence[str], stated: str | None, otherwise: Notation) -> Notation:
    """The notation that an option states, or else the one that some cells show."""
    if stated:
        return Notation(stated, grouped=True)
    marks, grouped = set(), otherwise.grouped
    for cell in cells:
        cell = cell.strip()
        if ("," not in cell and "." not in cell) or _EITHER.fullmatch(cell):
            continue
        if _PLAIN.fullmatch(cell):
            marks.add("," if "," in cell else ".")
        elif (groups := _GROUPED.fullmatch(cell)) and groups[1] in _OTHER:
            marks.add(_OTHER[groups[1]])
            grouped = True
    if not marks:
        return otherwise
    return Notation(marks.pop(), grouped) if len(marks) == 1 else Notation(None)


def number(cell: str, notation: Notation) -> float:
    """A cell's number, or NaN if it is marked as missing. A ValueError says why it is neither."""
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip().removesuffix("%").rstrip()
    if text.casefold() in _MISSING:
        return math.nan
    if _EITHER.fullmatch(text) and text[-4] != notation.decimal:
        if not notation.grouped:
            raise ValueError(
                f'"{text}" is ambiguous: "{text[-4]}" may mark decimals or thousands. '
                "State the decimal mark with --decimal, or with the key `decimal`"
            )
        return float(text.replace(text[-4], ""))
    if not _PLAIN.fullmatch(text):
        if not (groups := _GROUPED.fullmatch(text)):
            raise ValueError(f"{cell.strip()[:40]!r} is not a number")
        text = text.replace(groups[1], "")
    if math.isinf(value := float(text.replace(",", "."))):
        raise ValueError(f"{cell.strip()[:40]!r} is not a finite number")
    return value


class BadCell(ValueError):
    """The cell at `index` of a run of numbers is not one."""

    def __init__(self, index: int, cause: str, code: str = "unreadable") -> None:
        super().__init__(cause)
        self.index, self.code = index, code


def numbers_in(cells: Sequence[str], notation: Notation, finite: bool = True) -> Vector:
    """Cells that must all be numbers. Unless they must be `finite`, NaN and infinity give NaN."""
    joined = ";".join(cells)
    if notation.decimal and _OTHER[notation.decimal] not in joined:
        plain = _plain_numbers(joined.replace(",", "."))
        if plain is not None and len(plain) == len(cells):
            return plain
    values = np.full(len(cells), math.nan)
    for index, cell in enumerate(cells):
        if NOT_FINITE.fullmatch(cell):
            if finite:
                raise BadCell(index, f'"{cell.strip()}" is not a finite number', "not_finite")
            continue
        try:
            values[index] = value = number(cell, notation)
        except ValueError as error:
            raise BadCell(index, str(error)) from None
        if math.isnan(value):
            cause = f'"{cell.strip()}" is not a number' if cell.strip() else "the cell is empty"
            raise BadCell(index, cause, "not_finite")
    return values


def _plain_numbers(joined: str) -> Vector | None:
    with suppress(msgspec.DecodeError):  # much the fastest parser, but JSON has no +1, .5 or 007
        floats = _floats.decode(f"[{joined.replace(';', ',')}]")
        return np.fromiter(floats, np.float64, len(floats))
    with suppress(ValueError):
        if "_" not in joined and np.isfinite(values := np.array(joined.split(";"), np.float64)).all():
            return values
    return None


def last_is_cut(cells: Sequence[str]) -> bool:
    """Whether the last of many numbers lacks digits that every other one has after its decimal mark."""
    if len(cells) < 100:
        return False
    *others, last = (len(cell.strip().replace(",", ".").partition(".")[2]) for cell in cells[-500:])
    return last < min(others) == max(others)
