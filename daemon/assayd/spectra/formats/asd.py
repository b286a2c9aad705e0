"""ASD FieldSpec and LabSpec. From version 2 on, a file holds raw counts and the white reference's."""

import numpy as np

from assayd.spectra.dates import local_time
from assayd.spectra.formats.binary import Binary
from assayd.spectra.reading import Reading, ReadOptions
from assayd.spectra.spectrum import Spectrum

_HEADER = 484
_TYPES = {0: "f4", 2: "f8"}
_KINDS = {0: "counts", 1: "reflectance", 2: "radiance", 4: "irradiance", 6: "transmittance"}


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    file = Binary(data, name)
    second, minute, hour, day, month, year = file.fields("6h", 160)
    content, first, step, number_type, points = file.fields("B4xffB4xH", 186)
    if number_type not in _TYPES:
        raise file.damaged(f"its header gives the unknown type of number {number_type}")
    type = _TYPES[number_type]
    values, kind, size = file.floats(type, points, _HEADER), _KINDS.get(content), int(type[1])
    at = _HEADER + points * size
    if data.startswith(b"ASD"):
        whole = file.require_written(at, type)
    else:
        referenced, described = file.fields("H16xH", at)
        start = at + 20 + described
        reference = file.floats(type, points, start)
        # Without a reference, the spectrum's own time is the last thing that is surely not zero.
        whole = file.require_written(start + points * size if referenced else at + 18, type)
        if referenced:
            values = np.where(reference == 0, np.nan, values / reference)
        kind = "counts" if not referenced else "transmittance" if kind == "transmittance" else "reflectance"
    axis = file.even_axis(first, first + step * (points - 1), points)
    time = local_time(year + 1900 * (year < 1900), month + 1, day, hour, minute, second)
    return Reading("asd", [Spectrum(values, axis, "nm", kind, None, time)], whole)
