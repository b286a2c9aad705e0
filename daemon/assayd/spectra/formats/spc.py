"""Galactic SPC, after the header file SPC.H: both byte orders, and the old format of before 1996."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from assayd.arrays import Vector
from assayd.spectra import labels
from assayd.spectra.dates import local_time
from assayd.spectra.formats.binary import Binary
from assayd.spectra.reading import Reading, ReadOptions, Unreadable, require_within_limits
from assayd.spectra.spectrum import Spectrum

_SHORT, _MULTIPLE, _OWN_LABELS, _OWN_AXES, _STORED_AXIS = 1, 4, 32, 64, 128
_FLOATS = -128  # in place of an exponent
_SUBHEADER = 32
_UNITS = {1: "cm-1", 2: "um", 3: "nm", 13: "raman_cm-1"}
_KINDS = {1: "interferogram", 2: "absorbance", 3: "kubelka_munk", 4: "counts", 10: "absorbance"}
_KINDS |= {12: "intensity", 13: "intensity", 128: "transmittance", 129: "reflectance", 130: "single_beam"}


class _Header(NamedTuple):
    old: bool
    flags: int
    exponent: int
    points: int
    first: float
    last: float
    spectra: int
    unit: str | None
    kind: str | None
    time: datetime | None
    log: int = 0


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    file = Binary(data, name, ">" if data[1] == 0x4C else "<")
    header = _old_header(file) if data[1] == 0x4D else _new_header(file)
    at, size = 224 if header.old else 512, 2 if header.flags & _SHORT else 4
    own_axes = bool(header.flags & _OWN_AXES)
    file.require(at, header.spectra * (_SUBHEADER + (0 if own_axes else header.points * size)))
    require_within_limits(name, header.spectra, 0 if own_axes else header.points)
    if own_axes:
        axis = np.empty(0)
    elif header.flags & _STORED_AXIS:
        axis, at = file.floats("f4", header.points, at), at + 4 * header.points
    else:
        axis = file.even_axis(header.first, header.last, header.points)

    spectra: list[Spectrum | Unreadable] = []
    end, total, zeros, exponent = 0, 0, None, header.exponent
    for index in range(header.spectra):
        if own_axes and header.points:  # the count of points is then the place of a directory
            (at,) = file.fields("I", header.points + 12 * index)
        exponent, points = file.fields("xb14xI", at)
        at += _SUBHEADER
        if own_axes:
            axis, at = file.floats("f4", points, at), at + 4 * points
        if (total := total + len(axis)) > len(data):
            raise file.damaged("its spectra overlap")
        if not header.flags & _MULTIPLE or header.exponent == _FLOATS:
            exponent = header.exponent
        values = _values(file, header, exponent, len(axis), at)
        at += len(axis) * (4 if exponent == _FLOATS else size)
        end = max(end, at)
        if zeros is None:
            zeros = (
                len(values) - len(np.trim_zeros(values, "b")) if header.spectra > 1 and values.any() else 0
            )
        spectra.append(Spectrum(values, axis, header.unit, header.kind, None, header.time))
    # Zeros at the end of the last spectrum are the instrument's own if the first has them too.
    # Only with the most significant byte last does a float surely end in a byte that is not zero.
    floats = exponent == _FLOATS and data[1] != 0x4C
    whole = file.require_written(end - (zeros or 0) * size, "f4" if floats else f"i{size}")
    if header.log:
        whole = file.written > header.log and len(data) >= header.log + 64
        whole = whole and len(data) >= header.log + file.fields("I", header.log)[0]
    return Reading("spc", spectra, whole)


def _values(file: Binary, header: _Header, exponent: int, points: int, at: int) -> Vector:
    """Fixed-point fractions, scaled by two to the power of the exponent."""
    if exponent == _FLOATS:
        return file.floats("f4", points, at)
    if header.flags & _SHORT:
        return file.floats("i2", points, at) * 2.0 ** (exponent - 16)
    if header.old:  # the more significant half comes first
        words = file.raw("u4", points, at)
        integers: Vector = (words << 16 | words >> 16).view(np.int32).astype(np.float64)
        return integers * 2.0 ** (exponent - 32)
    return file.floats("i4", points, at) * 2.0 ** (exponent - 32)


def _new_header(file: Binary) -> _Header:
    flags, exponent, points, first, last, count, x_type, y_type, date = file.fields("BxxbIddIBBxxI", 0)
    time = local_time(date >> 20, date >> 16 & 15, date >> 11 & 31, date >> 6 & 31, date & 63, 0)
    unit, kind = _meaning(file, x_type, y_type, 218 if flags & _OWN_LABELS else None)
    count = count if flags & _MULTIPLE else 1
    if not count:
        raise file.damaged("its header counts no spectra")
    return _Header(
        False, flags, exponent, points, first, last, count, unit, kind, time, *file.fields("I", 248)
    )


def _old_header(file: Binary) -> _Header:
    flags, exponent, points, first, last, x_type, y_type, year, *moment = file.fields("BxhfffBBHBBBB", 0)
    if not 2 <= points < 2**31 or abs(exponent) > 128:
        raise file.damaged(f"its header gives {points:g} points and the exponent {exponent}")
    count = 1
    if flags & _MULTIPLE:  # nothing but the file's size says how many there are
        each = _SUBHEADER + int(points) * (2 if flags & _SHORT else 4)
        count = max(-((224 - len(file.data)) // each), 1)
    month, day, hour, minute = moment
    time = local_time((year & 0xFFF) + (1900 if year & 0xFFF < 200 else 0), month, day, hour, minute, 0)
    unit, kind = _meaning(file, x_type, y_type, 194 if year >> 12 == 15 else None)
    return _Header(
        True, flags & (_SHORT | _MULTIPLE), exponent, int(points), first, last, count, unit, kind, time
    )


def _meaning(file: Binary, x_type: int, y_type: int, labels_at: int | None) -> tuple[str | None, str | None]:
    unit, kind = _UNITS.get(x_type), _KINDS.get(y_type)
    if labels_at is None:
        return unit, kind
    x_label, y_label, *_ = (file.fields("30s", labels_at)[0] + b"\0").decode("latin-1").split("\0")
    return labels.unit_in(x_label) or unit, labels.kind_in(y_label) or kind
