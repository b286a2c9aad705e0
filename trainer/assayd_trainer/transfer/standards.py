"""The samples that both instruments measured, paired by id and checked."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration import Calibration
from assayd.calibration.raw import is_flat, level_and_spread
from assayd.errors import AssaydError
from assayd.spectra import Spectrum, Table
from assayd.spectra.align import convert_kind, convertible
from assayd.spectra.samples import id_key
from assayd_trainer.transfer.maps import Band, covered, resampling

FEWEST, MOST = 3, 200
_OTHER_UNIT = {"nm": "cm-1", "cm-1": "nm"}
_MARGIN = 2  # secondary channels beyond the needed range, for the interpolation
_SAME_SCALE = 1.5  # a gain beyond this factor is a difference of units, not of instruments
_MIRRORS = (("transmittance", "absorbance"), ("absorbance", "transmittance"))


@dataclass(frozen=True)
class Instrument:
    """The second instrument. Of its `axis` the channels `used` are read, and converted between `kinds`."""

    axis: Vector
    axis_unit: str | None
    kind: str | None
    used: slice
    kinds: tuple[str, str] | None


@dataclass(frozen=True)
class Standards:
    """A row per secondary spectrum; those of one sample share a `groups` number.

    `primary` lies on `axis`, the channels that the calibration uses. `measured` is the secondary table's
    own, and `secondary` its used channels in the primary's kind. `bridge` takes those to `axis` and to
    the primary's scale, `way_back` returns, and `coverage` is the share of `axis` that they reach.
    """

    ids: list[str]
    groups: Indices
    axis: Vector
    primary: Matrix
    measured: Matrix
    secondary: Matrix
    instrument: Instrument
    bridge: Band
    way_back: Band
    coverage: float
    notes: list[str]


def aligned(calibration: Calibration, table: Table, rows: list[int]) -> Matrix:
    """Some of a table's spectra on the calibration's axis; each must be one that it can predict."""
    try:
        spectra = np.array(
            [
                calibration.align(Spectrum(table.spectra[row], table.axis, table.axis_unit, table.kind))
                for row in rows
            ]
        )
    except AssaydError as error:
        raise AssaydError(
            f"{table.path} does not suit the calibration. {error} "
            "--primary names the spectra from the instrument that the calibration is for.",
            error.code,
        ) from None
    for row, result in zip(rows, calibration.predict_many(spectra), strict=True):
        if result.quality == "bad":
            raise _unusable(table, row, result.reasons[0].message)
    return spectra


def _unusable(table: Table, row: int, cause: str) -> AssaydError:
    return AssaydError(
        f'{table.place(row)}: sample "{table.ids[row]}" cannot serve as a standard. {cause} '
        "Measure it again, or remove its row."
    )


def _rows_by_id(table: Table) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(table.ids):
        rows[id_key(name)].append(row)
    return rows


def _listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")


def _paired(primary: Table, secondary: Table, notes: list[str]) -> list[tuple[list[int], list[int]]]:
    """Each shared sample's rows in the two tables, in the order of their ids."""
    first, second = _rows_by_id(primary), _rows_by_id(secondary)
    shared, tests = first.keys() & second.keys(), set()
    for table, rows in ((primary, first), (secondary, second)):
        if table.id_column is None and table.ids == [str(row + 1) for row in range(len(table))]:
            raise AssaydError(
                f'{table.path} has no column "sample" or "id", so its rows cannot be paired with the other '
                "instrument's. Add one."
            )
        if alone := [table.ids[own[0]] for name, own in rows.items() if name not in shared]:
            notes.append(f"Only in {table.path}, and left out: {len(alone)} samples ({_listed(alone)}).")
        if table.has("set"):
            sets = table.words("set")
            tests |= {name for name in shared if any(sets[row] == "test" for row in rows[name])}
    if tests:
        notes.append(f'{len(tests)} samples are left out, since their `set` is "test".')
    names = sorted(shared - tests, key=lambda name: (len(name), name))
    tables = f"{primary.path} and {secondary.path}"
    if len(names) < FEWEST <= len(shared):
        raise AssaydError(
            f'{len(tests)} of the {len(shared)} samples in {tables} are marked "test", and a transfer needs '
            f"at least {FEWEST} others. To use them all, remove the column `set`."
        )
    if len(names) < FEWEST:
        raise AssaydError(
            f"{tables} share {len(names)} sample ids, and a transfer needs at least {FEWEST} standards. "
            f"The first has {_listed(primary.ids)}; the second has {_listed(secondary.ids)}. "
            "Measure more, and give each sample the same id in both."
        )
    count = sum(len(second[name]) for name in names)
    if count <= MOST:
        return [(first[name], second[name]) for name in names]
    kept = [names[at] for at in np.linspace(0, len(names) - 1, min(len(names), MOST)).round().astype(int)]
    pairs = [(first[name], second[name][: MOST // len(kept)]) for name in kept]
    notes.append(
        f"Of {count} secondary spectra, {sum(len(own) for _, own in pairs)} are used. More add little."
    )
    return pairs


def _positions(table: Table, needed: Vector, unit: str | None) -> tuple[Vector, str | None]:
    """The table's channels in the calibration's unit, and the table's unit. Coverage tells nm from cm-1."""
    stated = {table.axis_unit, unit} - {None}
    readings = [(table.axis, table.axis_unit or unit)] if len(stated) < 2 else []
    if stated <= _OTHER_UNIT.keys() and table.axis[0] > 0 and (unit is None or unit != table.axis_unit):
        readings.append((1e7 / table.axis, table.axis_unit or _OTHER_UNIT.get(unit or "")))
    readings = [reading for reading in readings if covered(reading[0], needed).any()]
    # Unrelated axes, such as pixel numbers, are put apart: only a regression can join them.
    apart = table.axis - table.axis[0] + needed[-1] + 2 * (np.ptp(needed) + np.ptp(table.axis)) + 1
    return max(readings, key=lambda own: covered(own[0], needed).sum(), default=(apart, table.axis_unit))


def _channels(positions: Vector, needed: Vector) -> slice:
    """The secondary channels to read: all of them, if they must stand in for some that are missing."""
    if not covered(positions, needed).all():
        return slice(0, len(positions))
    ends = [int(np.abs(positions - end).argmin()) for end in (needed[0], needed[-1])]
    return slice(max(min(ends) - _MARGIN, 0), min(max(ends) + _MARGIN + 1, len(positions)))


def _likeness(secondary: Matrix, primary: Matrix, bridge: Band) -> tuple[float, float]:
    """The correlation of two instruments' spectra about their own levels, and the gain between them."""
    reached = np.diff(bridge.indptr) > 0
    if reached.sum() < 3 or not np.isfinite(secondary).all():
        return 0.0, 1.0
    first, second = (
        own - own.mean(axis=1, keepdims=True)
        for own in ((bridge @ secondary.T).T[:, reached], primary[:, reached])
    )
    lengths = float(np.linalg.norm(first)), float(np.linalg.norm(second))
    if not min(lengths):
        return 0.0, 1.0
    return float(np.vdot(first, second)) / (lengths[0] * lengths[1]), lengths[1] / lengths[0]


def _kinds(
    measured: Matrix, primary: Matrix, bridge: Band, kind: str | None, wanted: str | None
) -> tuple[str, str] | None:
    """The conversion to the primary's kind. Where a kind is unstated, a mirror image gives it away."""
    if kind and wanted:
        return (kind, wanted) if kind != wanted and convertible(kind, wanted) else None
    if _likeness(measured, primary, bridge)[0] > -0.5:
        return None
    mirrors = [
        pair for pair in _MIRRORS if all(
            stated is None or (stated == "absorbance") == (own == "absorbance")
            for stated, own in zip((kind, wanted), pair, strict=True)
        )
    ]  # fmt: skip
    likeness = {pair: _likeness(convert_kind(measured, *pair), primary, bridge)[0] for pair in mirrors}
    best = max(likeness, key=lambda pair: likeness[pair], default=None)
    return best if best and likeness[best] > 0.5 else None


def pair_standards(calibration: Calibration, primary: Table, secondary: Table) -> Standards:
    """Pair two tables. Each secondary spectrum of a sample goes with the mean of its primary ones."""
    notes: list[str] = []
    pairs = _paired(primary, secondary, notes)
    rows = [row for _, own in pairs for row in own]
    groups = np.repeat(np.arange(len(pairs)), [len(own) for _, own in pairs])
    means = np.array([aligned(calibration, primary, own).mean(axis=0) for own, _ in pairs])
    axis, spectra = calibration.axis[calibration.used], means[groups, calibration.used]

    positions, unit = _positions(secondary, axis, calibration.axis_unit)
    used = _channels(positions, axis)
    bridge, measured = resampling(positions[used], axis), secondary.spectra[rows]
    kinds = _kinds(measured[:, used], spectra, bridge, secondary.kind, calibration.kind)
    converted = convert_kind(measured[:, used], *kinds) if kinds else measured[:, used]
    for row, level, spread in zip(rows, *level_and_spread(converted), strict=True):
        if not np.isfinite(spread):
            raise _unusable(secondary, row, "It holds a value that gives no finite number.")
        if is_flat(level, spread):
            raise _unusable(secondary, row, "Its spectrum is flat.")
    for table, own in ((primary, spectra), (secondary, converted)):
        if len(np.unique(own, axis=0)) < FEWEST:
            raise AssaydError(
                f"{table.path} repeats one spectrum under several ids. Measure different samples."
            )

    likeness, gain = _likeness(converted, spectra, bridge)
    if likeness < 0.5 or 1 / _SAME_SCALE < gain < _SAME_SCALE:
        gain = 1.0
    coverage = float(covered(positions[used], axis).mean())
    if kinds:
        notes.append(f"The second instrument's spectra are converted from {kinds[0]} to {kinds[1]}.")
    if gain != 1:
        notes.append(
            f"The second instrument's spectra are on another scale, and are multiplied by {gain:.4g}."
        )
    if coverage < 1:
        notes.append(
            f"The second instrument covers {min(coverage, 0.99):.0%} of the calibration's channels. "
            "The others are estimated from the standards."
        )
    alike = kinds is None and gain == 1 and likeness > 0.5
    instrument = Instrument(
        secondary.axis, unit, secondary.kind or (calibration.kind if alike else None), used, kinds
    )
    ids, way_back = [secondary.ids[row] for row in rows], (1 / gain) * resampling(axis, positions[used])
    return Standards(
        ids, groups, axis, spectra, measured, converted, instrument, gain * bridge, way_back, coverage, notes
    )
