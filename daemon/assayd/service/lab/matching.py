"""Find the spectra that a lab sample belongs to."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct, structs

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.conditioning import under_maintenance
from assayd.service.journal import Archive, Stored
from assayd.service.lab.settings import LabSettings
from assayd.service.lab.table import Row
from assayd.service.messages import Result
from assayd.spectra import Spectrum

MAX_SPECTRA = 1000  # on each side of a sampling time


class Match(Struct, frozen=True):
    """The mean of `count` spectra, the nearest of them, and the mean of what was published for them."""

    mean: Spectrum
    nearest: Spectrum
    count: int
    published: dict[str, float]


def nearest_result(archive: Archive, stream: str, row: Row, settings: LabSettings) -> Stored:
    """The result with a row's id, or else the one nearest to its time. Raises if there is none."""
    at = None if row.sampled_at is None else row.sampled_at - round(1000 * settings.lag)
    if row.id and (named := with_id(archive, stream, row.id, at)):
        for stored in named:  # a second try at the same sample will do, but not another day's use of the id
            if (
                _usable(stored.result)
                and abs(stored.measured_at - named[0].measured_at) <= 1000 * settings.reach
            ):
                return stored
        cause = named[0].result.reasons[-1].message
        raise AssaydError(f'{row.place}: the spectrum "{row.id}" cannot be used. {cause}')
    if at is None:
        fault = (
            f'stream "{stream}" has no result with the id "{row.id}"' if row.id else "it has no id or time"
        )
        raise AssaydError(row.time_fault or f"{row.place}: {fault}.")
    for limit in (2, MAX_SPECTRA):  # mostly the very nearest will do
        around = _around(archive, stream, at, 1000 * settings.reach, limit)
        for stored in around[:limit]:
            if _usable(stored.result):
                return stored
    unnamed = f'has no result with the id "{row.id}", and ' if row.id else ""
    raise AssaydError(
        f'{row.place}: stream "{stream}" {unnamed}has no sound spectrum within {settings.reach:g} s of '
        f"{clock.text(min(max(at, 0), 2**47))}. Check the time and its zone, or raise `lab.reach`."
    )


def gather(archive: Archive, nearest: Stored, row: Row, settings: LabSettings) -> Match:
    """Average the sound spectra of the same grade and axis within the window around a result."""
    spectrum, result = archive.spectrum(nearest.position), nearest.result
    if spectrum is None:
        raise AssaydError(f"{row.place}: its spectrum is no longer stored. Raise `spectra_mb` to keep more.")
    spectra, results = [spectrum.values], [result]
    window = _around(archive, nearest.stream, nearest.measured_at, 500 * settings.window, MAX_SPECTRA)
    for stored in window if settings.window else ():
        if (
            stored.position != nearest.position
            and _usable(own := stored.result)
            and own.grade == result.grade
        ):
            other = archive.spectrum(stored.position)
            if other is not None and _alike(spectrum, other):
                spectra.append(other.values)
                results.append(own)
    published = {
        name: float(np.mean(numbers))
        for name in result.values
        if (
            numbers := [
                v for each in results if name in each.values and (v := each.values[name].value) is not None
            ]
        )
    }
    return Match(
        structs.replace(spectrum, values=np.mean(spectra, axis=0)), spectrum, len(spectra), published
    )


def _usable(result: Result) -> bool:
    return result.quality != "bad" and not under_maintenance(result)


def _alike(one: Spectrum, other: Spectrum) -> bool:
    if (one.kind, one.axis_unit, len(one.values)) != (other.kind, other.axis_unit, len(other.values)):
        return False
    return (
        one.axis is other.axis
        if one.axis is None or other.axis is None
        else np.array_equal(one.axis, other.axis)
    )


def _stored(archive: Archive, positions: Iterable[int]) -> list[Stored]:
    return [stored for position in positions for stored in archive.following(position - 1, 1)]


def with_id(archive: Archive, stream: str, id: str, at: int | None) -> list[Stored]:
    """The results with an id, nearest to a time or else newest first. An id may lack its file's ending."""
    order = "position DESC" if at is None else f"abs(measured_at - {at:d})"
    query = (
        "SELECT position, id FROM results INDEXED BY results_by_id "
        f"WHERE stream = ? AND id BETWEEN ? AND ? ORDER BY {order} LIMIT 20"
    )
    for name in dict.fromkeys((id, id.lower(), id.upper())):
        found = archive.query(query, (stream, name, name))
        if not found:  # "s1.csv" and the OPUS file "s1.0" are both sample "s1"
            files = archive.query(query, (stream, f"{name}.", f"{name}/"))
            found = [each for each in files if each[1].rpartition(".")[0] == name]
        if found:
            return _stored(archive, (position for position, _ in found))
    return []


def _around(archive: Archive, stream: str, at: int, reach: float, limit: int) -> list[Stored]:
    """Up to `limit` results on each side of a time, nearest first."""
    query = (
        "SELECT measured_at, position FROM results "
        "WHERE stream = ? AND measured_at BETWEEN ? AND ? ORDER BY measured_at"
    )
    before = archive.query(f"{query} DESC LIMIT ?", (stream, at - reach, at, limit))
    after = archive.query(f"{query} LIMIT ?", (stream, at + 1, at + reach, limit))
    return _stored(
        archive, (position for _, position in sorted(before + after, key=lambda row: abs(row[0] - at)))
    )
