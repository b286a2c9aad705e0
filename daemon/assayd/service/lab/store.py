"""Lab samples and their values in the journal."""

import hashlib
import sqlite3
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct, structs

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.journal import Archive
from assayd.service.lab.matching import Match
from assayd.spectra import Spectrum

_CURRENT = (
    "FROM lab_samples JOIN lab_values USING (position) WHERE stream = ? AND current AND value IS NOT NULL"
)


class Published(Struct, frozen=True):
    """A target's published value, and the standard error that its calibration claimed."""

    value: float
    sep: float


class LabSample(Struct, frozen=True):
    """A row of `lab_samples`."""

    position: int
    stream: str
    sequence: int
    measured_at: int
    id: str | None
    sampled_at: int | None
    grade: str
    calibration: str | None
    trained: str | None
    spectra: int
    published: dict[str, Published]
    key: str


class LabValue(Struct, frozen=True):
    """A current value, with its sample."""

    number: int
    target: str
    value: float
    held: bool
    sample: LabSample


def spectrum_row(match: Match) -> tuple[str, str | None, str | None, bytes, bytes, bytes | None]:
    """A row of `lab_spectra`, which begins with its key. The match's spectrum needs an axis."""
    spectrum = match.mean
    assert spectrum.axis is not None
    axis, mean, nearest = (
        each.astype("<f8").tobytes() for each in (spectrum.axis, spectrum.values, match.nearest.values)
    )
    content = (spectrum.axis_unit, spectrum.kind, axis, mean, None if nearest == mean else nearest)
    return hashlib.sha256(msgspec.msgpack.encode(content)).hexdigest()[:20], *content


def add_sample(database: sqlite3.Connection, sample: LabSample, spectrum: Sequence[object]) -> None:
    """Store a sample, and keep its result from being pruned."""
    *fields, published, key = structs.astuple(sample)
    row = (*fields, msgspec.json.encode(published).decode(), key)
    database.execute("INSERT INTO lab_samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
    database.execute("INSERT OR IGNORE INTO lab_spectra VALUES (?, ?, ?, ?, ?, ?)", spectrum)
    database.execute("INSERT OR IGNORE INTO pins VALUES (?)", (sample.position,))


def add_value(
    database: sqlite3.Connection, position: int, target: str, value: float | None, source: str, who: str
) -> None:
    """Store a value in place of the current one, which is kept as history."""
    database.execute(
        "UPDATE lab_values SET current = 0 WHERE position = ? AND target = ? AND current", (position, target)
    )
    row = (position, target, value, clock.now(), source, who)
    database.execute("INSERT INTO lab_values VALUES (NULL, ?, ?, ?, 1, 0, ?, ?, ?)", row)


def known_sample(archive: Archive, stream: str, id: str | None, sampled_at: int | None) -> int | None:
    """The position of the sample that was handed in under this id and time before."""
    query = "SELECT position FROM lab_samples WHERE stream = ? AND id IS ?"
    if sampled_at is not None:
        rows = archive.query(f"{query} AND sampled_at = ?", (stream, id, sampled_at))
    else:
        rows = archive.query(f"{query} ORDER BY position DESC LIMIT 1", (stream, id)) if id else []
    return rows[0][0] if rows else None


def values_at(archive: Archive, position: int) -> dict[str, float | None] | None:
    """The current values of the sample at a position, if there is one."""
    query = "SELECT target, value FROM lab_values WHERE position = ? AND current"
    return dict(archive.query(query, (position,))) or None


def last_given(archive: Archive, position: int, target: str, who: str) -> list[float | None]:
    """The value that someone last gave a sample, corrected since or not; empty if they gave none."""
    query = "SELECT value FROM lab_values WHERE position = ? AND target = ? AND who = ? ORDER BY number DESC"
    return [value for (value,) in archive.query(f"{query} LIMIT 1", (position, target, who))]


def counts(archive: Archive, stream: str) -> dict[str, tuple[int, int]]:
    """By target, how many values a stream has, and how many of them are held back."""
    rows = archive.query(f"SELECT target, count(*), sum(held) {_CURRENT} GROUP BY target", (stream,))
    return {target: (count, held) for target, count, held in rows}


def last_values(
    archive: Archive, stream: str, target: str, limit: int = -1, of: tuple[str, str] | None = None
) -> list[LabValue]:
    """A target's last values in order of time; perhaps only those `of` a grade and a trained calibration."""
    rows = archive.query(
        f"SELECT number, value, held, lab_samples.* {_CURRENT} AND target = ? "
        f"{'AND grade = ? AND trained = ?' if of else ''} ORDER BY measured_at DESC, position DESC LIMIT ?",
        (stream, target, *(of or ()), limit),
    )
    values = []
    for number, value, held, *fields, published, key in reversed(rows):
        fields += [msgspec.json.decode(published, type=dict[str, Published]), key]
        values.append(LabValue(number, target, value, bool(held), LabSample(*fields)))
    return values


def standing(archive: Archive, stream: str) -> set[tuple[str, str, float]]:
    """Every current value, as its target, its sample's key and itself."""
    return set(archive.query(f"SELECT target, key, value {_CURRENT}", (stream,)))


def spectra_of(archive: Archive, key: str) -> tuple[Spectrum, Spectrum]:
    """A sample's mean spectrum and its nearest one, which may be the same object."""
    rows = archive.query("SELECT axis_unit, kind, axis, mean, nearest FROM lab_spectra WHERE key = ?", (key,))
    if not rows:
        raise AssaydError(f"The journal lacks the spectrum of lab sample {key}. Restore it from a backup.")
    unit, kind, axis, mean, nearest = rows[0]
    spectrum = Spectrum(np.frombuffer(mean, "<f8"), np.frombuffer(axis, "<f8"), unit, kind)
    return spectrum, spectrum if nearest is None else structs.replace(
        spectrum, values=np.frombuffer(nearest, "<f8")
    )
