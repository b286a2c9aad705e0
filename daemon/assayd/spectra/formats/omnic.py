"""Thermo OMNIC: SPA files, and SPG groups of spectra. A directory gives each part's key, place and size."""

from collections import defaultdict

from assayd.spectra.formats.binary import Binary, sample_name, utc_time
from assayd.spectra.reading import Reading, ReadOptions, Unreadable
from assayd.spectra.spectrum import Spectrum

_HEADER, _VALUES, _TITLE = 2, 3, 107
_UNITS = {1: "cm-1", 3: "nm", 4: "um", 32: "raman_cm-1"}
_KINDS = {11: "reflectance_percent", 12: "absorbance", 15: "single_beam", 16: "transmittance_percent"}
_KINDS |= {17: "absorbance", 20: "kubelka_munk", 21: "reflectance", 22: "interferogram"}
_KINDS |= {26: "photoacoustic", 31: "intensity"}
_SECONDS_TO_1970 = 2_209_075_200  # times count from the last day of 1899, in UTC


def read(data: bytes, name: str, options: ReadOptions) -> Reading:
    file = Binary(data, name)
    parts: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for index in range(file.fields("H", 294)[0]):
        key, at, size = file.fields("BxII", 304 + 16 * index)
        parts[key].append((at, size))
    headers, blocks = parts[_HEADER], parts[_VALUES]
    if not headers or len(headers) != len(blocks) or parts[0]:
        raise file.damaged("its directory does not list a header and values for each spectrum")
    file.require(0, sum(size for _, size in blocks))
    titles = [(at, at + 256) for at, _ in parts[_TITLE]]
    if len(titles) != len(blocks):
        titles = [(30, 296)] * len(blocks)

    spectra: list[Spectrum | Unreadable] = []
    whole = all(at + size <= len(data) for key in (27, 102, 103, 130) for at, size in parts[key])
    for (header, _), (at, size), (title, time) in zip(headers, blocks, titles, strict=True):
        points, x_type, y_type, first, last = file.fields("4xIB3xB3xff", header)
        if size // 4 != points:
            raise file.damaged(f"its header announces {points:,} points, but it has room for {size // 4:,}")
        values = file.floats("f4", points, at)
        whole &= file.require_written(at + size, "f4") & file.require_written(header + 24)
        measured_at = utc_time(file.fields("I", time)[0] - _SECONDS_TO_1970)
        axis, id = file.even_axis(first, last, points), sample_name(file.text(title, 256))
        spectra.append(Spectrum(values, axis, _UNITS.get(x_type), _KINDS.get(y_type), id, measured_at))
    return Reading("omnic", spectra, whole)
