"""A stream's lab samples as a table that `assayd train` reads."""

import logging

from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.instrument import axis_headers
from assayd.service.journal import Archive
from assayd.service.lab import store
from assayd.spectra.align import Aligner

_log = logging.getLogger(__name__)


def training_table(archive: Archive, stream: str) -> tuple[list[str], list[list[object]]]:
    """A header and rows, on the newest sample's axis. A `set` column keeps held values out of training."""
    targets = list(store.counts(archive, stream))
    by_sample: dict[int, dict[str, store.LabValue]] = {}
    for name in targets:
        for value in store.last_values(archive, stream, name):
            by_sample.setdefault(value.sample.position, {})[name] = value
    if not by_sample:
        raise AssaydError(f'Stream "{stream}" has no lab values yet. Hand some in with `assayd lab`.')
    samples = [next(iter(values.values())).sample for values in by_sample.values()]
    samples.sort(key=lambda sample: (sample.measured_at, sample.position))
    newest = store.spectra_of(archive, samples[-1].key)[0]
    assert newest.axis is not None
    align = Aligner(newest.axis, newest.axis_unit, newest.kind)
    graded = any(sample.grade for sample in samples)
    doubted = any(value.held for values in by_sample.values() for value in values.values())
    rows: list[list[object]] = []
    for sample in samples:
        name, values = sample.id or f"{stream}-{sample.sequence}", by_sample[sample.position]
        try:
            spectrum = align(store.spectra_of(archive, sample.key)[0])
        except AssaydError as error:
            _log.warning("%s is left out, since it does not fit the newest sample: %s", name, error)
            continue
        rows.append(
            [
                name,
                clock.text(sample.measured_at),
                *[sample.grade] * graded,
                *["held" if any(value.held for value in values.values()) else "train"] * doubted,
                *(values[target].value if target in values else None for target in targets),
                *spectrum.tolist(),
            ]
        )
    return [
        "sample",
        "measured_at",
        *["grade"] * graded,
        *["set"] * doubted,
        *targets,
        *axis_headers(newest),
    ], rows
