"""Turn a stream's lab rows into the samples and values that are new."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import structs

from assayd.calibration import Calibration
from assayd.calibration.learning.learner import SEP_PER_HALF_WIDTH
from assayd.errors import AssaydError
from assayd.service.journal import Archive, Journal, Stored
from assayd.service.lab import store
from assayd.service.lab.matching import gather, nearest_result, with_id
from assayd.service.lab.messages import Receipt
from assayd.service.lab.settings import LabSettings
from assayd.service.lab.table import Row
from assayd.service.lab.updates import origin

FOLDER = "the folder"  # as the giver of a value
_AT_ONCE = 200  # values


class Intake:
    """What one table brings for one stream. `trained` gives a trained calibration by its id."""

    def __init__(
        self, archive: Archive, stream: str, settings: LabSettings, trained: Callable[[str], Calibration]
    ) -> None:
        self._archive, self._stream, self._settings, self._trained = archive, stream, settings, trained
        self._samples: dict[int, tuple[store.LabSample, Sequence[object]]] = {}
        self.values: dict[tuple[int, str], float | None] = {}

    def take(self, rows: Sequence[Row], receipt: Receipt, may_correct: bool, who: str) -> None:
        """Match rows and count them in the receipt. Of two rows for one sample, the later holds."""
        given: dict[tuple[int, str], tuple[Row, float | None]] = {}
        for row in rows:
            try:
                position = self._position(row)
            except AssaydError as error:
                if error.code.startswith("journal"):
                    raise
                receipt.problems.append(str(error))
                continue
            for target, value in row.values.items():
                if (earlier := given.get((position, target))) and earlier[1] != value:
                    receipt.notes.append(
                        f"{row.place}: its {target} replaces that of {earlier[0].place}, the same sample."
                    )
                given[position, target] = (row, value)
        for (position, target), (row, value) in given.items():
            stored = store.values_at(self._archive, position) or {}
            if value is None and not stored:
                receipt.problems.append(f"{row.place}: this sample has no {target} to withdraw.")
            elif stored.get(target) == value:
                receipt.unchanged += 1
            elif target in stored and (not may_correct or self._repeated(position, target, value, who)):
                receipt.unchanged += 1
                receipt.notes.append(
                    f"{row.place}: {target} has been corrected since this row first came, and stays so."
                )
            else:
                self.values[position, target] = value
                receipt.withdrawn += value is None
                receipt.corrected += value is not None and target in stored
                receipt.added += target not in stored
                if target in stored and (newer := self._newer(row, position)):
                    receipt.notes.append(
                        f'{row.place}: this corrects the {target} of an earlier "{row.id}". If it is that of '
                        f"result {newer.sequence}, restore the old value, and add `sampled_at` to this one."
                    )

    def write(self, journal: Journal, source: str, who: str) -> None:
        """Store what is new, in short transactions, since the streams wait for each."""
        values = list(self.values.items())
        for start in range(0, len(values), _AT_ONCE):
            with journal.transaction() as database:
                for (position, target), value in values[start : start + _AT_ONCE]:
                    if sample := self._samples.pop(position, None):
                        store.add_sample(database, *sample)
                    store.add_value(database, position, target, value, source, who)

    def _repeated(self, position: int, target: str, value: float | None, who: str) -> bool:
        """A LIMS that exports all its values each time does not mean to undo what was corrected here."""
        return who == FOLDER and value in store.last_given(self._archive, position, target, who)

    def _newer(self, row: Row, position: int) -> Stored | None:
        """A later result that a row without a time may have meant, since it has the same id."""
        named = with_id(self._archive, self._stream, row.id, None) if row.id and not row.sampled_at else []
        return named[0] if named and named[0].position > position else None

    def _position(self, row: Row) -> int:
        """A sample keeps its first match, whatever spectra have come since."""
        archive = self._archive
        if (position := store.known_sample(archive, self._stream, row.id, row.sampled_at)) is not None:
            return position
        nearest = nearest_result(archive, self._stream, row, self._settings)
        if nearest.position not in self._samples and store.values_at(archive, nearest.position) is None:
            self._samples[nearest.position] = self._sample(nearest, row)
        return nearest.position

    def _sample(self, nearest: Stored, row: Row) -> tuple[store.LabSample, Sequence[object]]:
        match, result = gather(self._archive, nearest, row, self._settings), nearest.result
        axis, trained_id, published = np.arange(1.0, len(match.mean.values) + 1), None, {}
        if result.calibration:
            trained_id, lesson = origin(self._archive, result.calibration)
            trained = self._trained(trained_id)
            axis = trained.axis
            for target in trained.targets:
                claimed = lesson.targets.get(target.name, target) if lesson else target
                if target.name in match.published:
                    sep = SEP_PER_HALF_WIDTH * claimed.half_width
                    published[target.name] = store.Published(match.published[target.name], sep)
        if match.mean.axis is None:
            match = structs.replace(match, mean=structs.replace(match.mean, axis=axis))
        spectrum = store.spectrum_row(match)
        when = (nearest.position, self._stream, nearest.sequence, nearest.measured_at, row.id, row.sampled_at)
        by = (result.grade or "", result.calibration, trained_id)
        return store.LabSample(*when, *by, match.count, published, spectrum[0]), spectrum
