"""Checked access to a binary file: nothing is allocated for what the file does not hold."""

import math
import struct
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.spectra.reading import incomplete, require_within_limits


class Binary:
    """A file's bytes. Reading past their end raises the error for an incomplete file."""

    def __init__(self, data: bytes, name: str, order: str = "<") -> None:
        self.data, self.name, self._order = data, name, order

    def require(self, at: int, size: int) -> None:
        """Refuse a part that does not lie within the file."""
        if at < 0 or size < 0:
            raise self.damaged("its header gives a negative size")
        if at + size > len(self.data):
            raise incomplete(
                self.name, f"it should have at least {at + size:,} bytes and has {len(self.data):,}"
            )

    def fields(self, layout: str, at: int) -> tuple[Any, ...]:
        """Values in the notation of `struct`."""
        self.require(at, struct.calcsize(self._order + layout))
        return struct.unpack_from(self._order + layout, self.data, at)

    def raw(self, type: str, count: int, at: int) -> NDArray[Any]:
        """A view of one spectrum's numbers."""
        self.require(at, count * int(type[1:]))
        require_within_limits(self.name, 1, count)
        return np.frombuffer(self.data, self._order + type, count, at)

    def floats(self, type: str, count: int, at: int) -> Vector:
        """One spectrum's numbers, as float64."""
        return self.raw(type, count, at).astype(np.float64)

    def text(self, at: int, size: int) -> str:
        """A field of text, up to its first zero byte."""
        self.require(at, size)
        return self.data[at : at + size].partition(b"\0")[0].decode("cp1252", "replace").strip()

    def even_axis(self, first: float, last: float, points: int) -> Vector:
        """Evenly spaced positions. Call it once the values are known to be there."""
        if points < 2 or first == last or not math.isfinite(last - first):
            raise self.damaged(f"its header gives {points} points from {first:g} to {last:g}")
        return np.linspace(first, last, points)

    @cached_property
    def written(self) -> int:
        """The length of the file without the zero bytes at its end."""
        return len(self.data.rstrip(b"\0"))

    def require_written(self, end: int, type: str = "") -> bool:
        """Refuse content, ending at `end`, that reaches into zeros which run on to the end of the file.

        Those are space that a writer reserved and never filled. Some instruments do end a spectrum with one
        zero of their `type` of number; that passes, but gives False: the file is not evidently whole.
        """
        size, zeros = int(type[1:] or 0), end - self.written
        slack = size - 1 if type.startswith("i") else 0  # a small integer ends in zero bytes
        if zeros > slack and not size <= zeros <= size + slack:
            raise incomplete(self.name, f"from byte {self.written:,} on it holds only zeros")
        return zeros <= slack

    def damaged(self, sign: str) -> AssaydError:
        """The error for a file that contradicts its format."""
        return AssaydError(f"{self.name} is damaged or incomplete: {sign}. Copy it again.", "unreadable")


def utc_time(seconds: float) -> datetime | None:
    """The time for a count of seconds since 1970, unless the field was evidently never set."""
    with suppress(ValueError, OverflowError, OSError):
        if 3e8 < seconds < 7e9:
            return datetime.fromtimestamp(seconds, UTC)
    return None


def sample_name(title: str) -> str:
    """A title as an id, or "" for a path or the software's placeholder."""
    placeholder = title.casefold() in (
        "sample",
        "sample description",
        "default",
        "untitled",
        "unknown",
        "none",
    )
    return "" if placeholder or "\\" in title else title
