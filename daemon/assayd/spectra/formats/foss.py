"""FOSS WinISI .NIR and .CAL: a header, a record per sample with its lab values, and an index."""

import numpy as np

from assayd.arrays import Vector
from assayd.errors import AssaydError
from assayd.spectra.formats.binary import Binary, utc_time
from assayd.spectra.reading import Reading, ReadOptions, Unreadable, require_within_limits
from assayd.spectra.spectrum import Spectrum

_HEADERS, _SAMPLE_HEADER, _CONSTITUENTS, _INDEX_ENTRY = 896, 256, 32, 16
_EVEN_SEGMENTS, _FILTERS = 1, 2


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    file = Binary(data, name)
    kept, deleted, points, constituents = file.fields("2x4H", 0)
    count, room = kept + deleted, -(-points // 32) * 128
    record = _SAMPLE_HEADER + room + 4 * _CONSTITUENTS
    index = _HEADERS + count * record
    file.require(index, count * _INDEX_ENTRY)
    require_within_limits(name, count, points)
    file.require_written(index + 1)
    axis = _axis(file, points)

    names = [file.text(384 + 16 * at, 16) for at in range(constituents)]
    references: dict[str, list[str]] = {each: [] for each in names if each}
    spectra: list[Spectrum | Unreadable] = []
    for at in range(_HEADERS, index, record):
        if data[at + 15]:  # marked as deleted
            continue
        values, time = file.floats("f4", points, at + _SAMPLE_HEADER), utc_time(*file.fields("I", at + 214))
        spectra.append(Spectrum(values, axis, "nm", "absorbance", file.text(at, 13), time))
        lab = dict(zip(names, file.raw("f4", constituents, at + _SAMPLE_HEADER + room), strict=True))
        for each, cells in references.items():
            cells.append(str(lab[each]) if lab[each] else "")  # zero stands for "not measured"
    if not spectra:
        raise AssaydError(f"{name} holds no samples.", "no_spectrum")
    return Reading("foss", spectra, file.written > index + (count - 1) * _INDEX_ENTRY, references=references)


def _axis(file: Binary, points: int) -> Vector:
    segments, *sizes, spacing = file.fields("22H", 160)
    waves = file.floats("f4", 21, 204)
    if spacing == _FILTERS and points <= len(waves):
        return waves[:points]
    if spacing != _EVEN_SEGMENTS:
        raise AssaydError(
            f"{file.name} has a kind of FOSS wavelength scale ({spacing}) that assayd cannot read. "
            "Export it as JCAMP-DX.",
            "unreadable",
        )
    if not 0 < segments <= 7 or sum(sizes[:segments]) != points:
        raise file.damaged(f"its segments do not add up to {points} points")
    return np.concatenate([waves[at] + waves[7 + at] * np.arange(sizes[at]) for at in range(segments)])
