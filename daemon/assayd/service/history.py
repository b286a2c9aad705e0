"""Stored results and spectra, selected and laid out for `assayd export`."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import structs

from assayd.arrays import Vector
from assayd.calibration import Calibration
from assayd.calibration.result import worst
from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.calibrations import restore
from assayd.service.conditioning import MAINTENANCE, doubted, unconditioned, under_maintenance
from assayd.service.instrument import axis_headers
from assayd.service.journal import Archive, Stored
from assayd.service.messages import Result
from assayd.service.state import StateFolder
from assayd.spectra import Spectrum
from assayd.spectra.align import Aligner

_BATCH = 256


def within(at: int, since: int | None, until: int | None) -> bool:
    """Whether a time lies from `since` on and before `until`."""
    return (since is None or at >= since) and (until is None or at < until)


def select(
    archive: Archive, stream: str | None, after: int, since: int | None, until: int | None
) -> Iterator[Stored]:
    """The results of one stream or all, in the order of their commits."""
    return (each for each in archive.everything(stream, after) if within(each.measured_at, since, until))


def _with_spectra(archive: Archive, selection: Iterable[Stored]) -> Iterator[tuple[Stored, Spectrum]]:
    return ((each, spectrum) for each in selection if (spectrum := archive.spectrum(each.position)))


def predicted_again(
    archive: Archive, selection: Iterable[Stored], calibration: Calibration
) -> Iterator[Result]:
    """What a calibration makes of the spectra that are still stored, without filters or alarms."""
    pairs = _with_spectra(archive, selection)
    while batch := list(itertools.islice(pairs, _BATCH)):
        predictions = calibration.assess_many([spectrum for _, spectrum in batch])
        for (stored, _), prediction in zip(batch, predictions, strict=True):
            values = {name: unconditioned(value, None) for name, value in prediction.values.items()}
            result = structs.replace(stored.result, **structs.asdict(prediction) | {"values": values})
            if under_maintenance(stored.result):
                quality, reasons = worst((result.quality, "uncertain")), (*result.reasons, MAINTENANCE)
                result = structs.replace(result, values=doubted(values), quality=quality, reasons=reasons)
            yield result


def spectrum_table(archive: Archive, selection: Iterable[Stored]) -> tuple[list[str], Iterator[list[object]]]:
    """A header and rows, on the axis of the first spectrum that was not bad. Bad ones are left out."""
    pairs = _with_spectra(archive, (each for each in selection if each.result.quality != "bad"))
    if (head := next(pairs, None)) is None:
        raise AssaydError("There is no stored spectrum to export.")
    first = head[1]
    if first.axis is None:
        first = structs.replace(first, axis=_calibration_axis(archive, head[0].result, len(first.values)))
    assert first.axis is not None
    align = Aligner(first.axis, first.axis_unit, first.kind)

    def rows() -> Iterator[list[object]]:
        for stored, spectrum in itertools.chain([head], pairs):
            try:
                values = align(spectrum)
            except AssaydError as error:
                raise AssaydError(
                    f"Spectrum {stored.sequence} does not fit the first, so the table ends before it. "
                    f"Export the rest with --after {stored.sequence - 1}. ({error})"
                ) from None
            name = spectrum.id or f"{stored.stream}-{stored.sequence}"
            yield [name, clock.text(stored.measured_at), *values.tolist()]

    return ["sample", "measured_at", *axis_headers(first)], rows()


def _calibration_axis(archive: Archive, result: Result, length: int) -> Vector:
    """The axis of a spectrum that came without one; with no calibration either, its channels' numbers."""
    if result.calibration:
        return restore(result.calibration, StateFolder(archive.path.parent).calibrations, archive).axis
    return np.arange(1.0, length + 1)
