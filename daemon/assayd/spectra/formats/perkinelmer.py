"""PerkinElmer .sp: a data set of members, each with a number, a size, a type and a value."""

import re

from assayd.spectra import labels
from assayd.spectra.dates import time_if_clear
from assayd.spectra.formats.binary import Binary, sample_name
from assayd.spectra.reading import Reading, ReadOptions
from assayd.spectra.spectrum import Spectrum

_RANGE, _POINTS, _X_LABEL, _Y_LABEL, _VALUES, _HISTORY, _ALIAS = (
    35698,
    35701,
    35703,
    35704,
    35708,
    35711,
    35713,
)
_MAX_MEMBERS = 1000
_TIME = re.compile(rb"[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4}")


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    file = Binary(data, name)
    (size,) = file.fields("i", 46)
    at, end, members = 50, 50 + size, dict[int, tuple[int, int]]()
    file.require(at, size)
    for _ in range(_MAX_MEMBERS):
        if at >= end:
            break
        member, size = file.fields("Hi", at)
        if not member and at >= file.written:
            file.require_written(end)
        file.require(at + 6, size)
        members[member] = at + 8, size - 2  # past the type
        at += 6 + size
    if not members.keys() >= {_RANGE, _POINTS, _VALUES}:
        raise file.damaged("it lacks its range or its values")

    def text(member: int) -> str:
        start, _ = members.get(member, (0, 0))
        return file.text(start + 2, *file.fields("H", start)) if start else ""

    (points,) = file.fields("I", members[_POINTS][0])
    start, size = members[_VALUES]
    if size - 4 != 8 * points:
        raise file.damaged(f"its header announces {points:,} points, but it has room for {size // 8:,}")
    values = file.floats("f8", points, start + 4)
    whole = file.require_written(start + size, "f8")
    first, last = file.fields("dd", members[_RANGE][0])
    start, size = members.get(_HISTORY, (0, 0))
    stamps = _TIME.findall(data, start, start + size)  # the newest step comes first, the measurement last
    spectrum = Spectrum(
        values,
        file.even_axis(first, last, points),
        labels.unit_in(text(_X_LABEL)),
        labels.kind_in(text(_Y_LABEL)),
        sample_name(text(_ALIAS)),
        time_if_clear(stamps[-1].decode()) if stamps else None,
    )
    return Reading("perkinelmer", [spectrum], whole)
