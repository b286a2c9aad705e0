"""Changes to a running stream. Each is verified, then committed with its audit entry, then takes effect."""

import logging
import sqlite3
from collections.abc import Callable, Sequence

from msgspec import Struct, structs

from assayd.calibration import Calibration
from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.calibrations import Update, keep, restore
from assayd.service.journal import Journal
from assayd.service.journal.writer import put_fact
from assayd.service.setup import Entry, plan_start, stored_setup
from assayd.service.shadow import Shadow
from assayd.service.state import StateFolder
from assayd.service.stream import InUse, Stream
from assayd.settings import suggest

MISFITS = frozenset({"axis_range", "axis_length", "axis_unit", "kind"})
_LOOKED_BACK = 100  # results, for a spectrum to try a new calibration on
_log = logging.getLogger(__name__)


class Order(Struct, frozen=True):
    """Who asks for a change and why. `also` writes the asker's own rows in the same transaction."""

    who: str
    why: str = ""
    also: Callable[[sqlite3.Connection], object] | None = None


class Control:
    """The only way in which a stream's calibrations, grade and maintenance mode change.

    Where a method takes a grade, None means the one that is chosen now.
    """

    def __init__(self, stream: Stream, journal: Journal, state: StateFolder) -> None:
        self._stream, self._journal, self._state = stream, journal, state

    def resume(self) -> None:
        """Take up the stored setup, and any change in the config since the last start."""
        stream, archive = self._stream, self._journal.archive
        plan = plan_start(stream.settings, self._state, archive)
        kept = {each.id: self.keep(each) for each in plan.from_config}
        calibrations = {grade: kept.get(each.id, each) for grade, each in plan.calibrations.items()}
        for grade, fault in plan.faults.items():
            if grade in plan.calibrations:
                message = f"{fault} The stream runs on the copy in the state folder."
                stream.conditions.set(
                    f"grade/{grade}", "maintenance_required", "calibration_damaged", message
                )
            else:
                stream.conditions.set(f"grade/{grade}", "failure", "calibration_damaged", fault)
        setup, shadow, changes = plan.setup, None, plan.changes
        if setup.shadow:
            try:
                shadow = Shadow(self.restore(setup.shadow), setup.shadow_grade)
            except AssaydError as error:
                _log.warning("%s: the shadow calibration is dropped: %s", stream.name, error)
                changes.append(Entry("shadow", setup.shadow_grade, setup.shadow, None))
                setup = structs.replace(setup, shadow=None)
        stream.in_use = InUse(setup, calibrations, shadow)
        if setup != stored_setup(stream.name, archive):
            self._commit(stream.in_use, changes, Order("config", "read at the daemon's start"))

    def keep(self, calibration: Calibration, update: Update | None = None) -> Calibration:
        """Store a calibration for `restore`. A learned one comes with its `update`."""
        return keep(calibration, update, self._state.calibrations, self._journal)

    def restore(self, id: str) -> Calibration:
        """Any calibration that has been active or in shadow."""
        return restore(id, self._state.calibrations, self._journal.archive)

    def activate(
        self,
        calibration: Calibration,
        order: Order,
        grade: str | None = None,
        update: Update | None = None,
        force: bool = False,
    ) -> None:
        """Put a calibration in use from the next spectrum on. A learned one comes with its `update`."""
        if not force:
            self._verify(calibration)
        self._swap(self.keep(calibration, update), order, grade)

    def promote(self, order: Order, force: bool = False) -> None:
        """Activate the shadow calibration."""
        with self._stream.lock:
            shadow = self._stream.in_use.shadow
            if shadow is None:
                raise AssaydError(
                    f'Stream "{self._stream.name}" has no shadow to activate. Name a calibration.'
                )
            if not force:
                self._verify(shadow.calibration)
            self._swap(shadow.calibration, order, shadow.grade)

    def shadow(
        self,
        calibration: Calibration | None,
        order: Order,
        grade: str | None = None,
        update: Update | None = None,
    ) -> None:
        """Run a calibration beside the active one, or with None end that."""
        if calibration:
            calibration = self.keep(calibration, update)
        with self._stream.lock:
            in_use = self._stream.in_use
            grade = self._known(grade)
            id = calibration.id if calibration else None
            setup = structs.replace(in_use.setup, shadow=id, shadow_grade=grade)
            shadow = Shadow(calibration, grade) if calibration else None
            entry = Entry("shadow", grade, in_use.setup.shadow, id)
            self._commit(InUse(setup, in_use.calibrations, shadow), [entry], order)

    def rollback(self, order: Order, grade: str | None = None) -> None:
        """Return to the calibration before the active one. Each rollback goes one further back."""
        grade = self._known(grade)
        ids = self._stream.in_use.setup.history.get(grade, ())
        if len(ids) < 2:
            raise AssaydError(f'Stream "{self._stream.name}" has no earlier calibration to return to.')
        calibration = self.restore(ids[-2])  # which takes a while, so the stream is not held meanwhile
        with self._stream.lock:
            in_use = self._stream.in_use
            if in_use.setup.history[grade] != ids:
                raise AssaydError("The calibration was changed meanwhile. Look at the status and try again.")
            setup = structs.replace(in_use.setup, history=in_use.setup.history | {grade: ids[:-1]})
            changed = InUse(setup, in_use.calibrations | {grade: calibration}, in_use.shadow)
            self._commit(changed, [Entry("rollback", grade, ids[-1], ids[-2])], order)
        self._stream.conditions.clear(f"grade/{grade}")

    def choose_grade(self, grade: str, order: Order) -> None:
        """Use a grade's calibration for the spectra that name none."""
        with self._stream.lock:
            in_use = self._stream.in_use
            setup = structs.replace(in_use.setup, grade=self._known(grade))
            entry = Entry("grade", grade, in_use.setup.grade or None, grade or None)
            self._commit(structs.replace(in_use, setup=setup), [entry], order)

    def set_maintenance(self, on: bool, order: Order) -> None:
        """Begin or end maintenance, during which no result is good."""
        with self._stream.lock:
            in_use = self._stream.in_use
            old, new = ("on" if each else "off" for each in (in_use.setup.maintenance, on))
            changed = structs.replace(in_use, setup=structs.replace(in_use.setup, maintenance=on))
            self._commit(changed, [Entry("maintenance", "", old, new)], order)

    def _known(self, grade: str | None) -> str:
        setup = self._stream.in_use.setup
        if grade is not None and grade not in setup.history:
            hint = suggest(grade, filter(None, setup.history)) or "Add it to `grades` in the config."
            raise AssaydError(f'Stream "{self._stream.name}" has no grade "{grade}". {hint}')
        return setup.grade if grade is None else grade

    def _verify(self, calibration: Calibration) -> None:
        """Refuse a sound calibration that is evidently meant for another stream."""
        stream, faults = self._stream, []
        units = {target.name: target.unit for target in calibration.targets}
        for name, unit in stream.targets.items():
            if name in stream.settings.targets and name not in units:
                faults.append(f'It lacks the target "{name}", which the config has settings for.')
            elif unit and units.get(name) and units[name] != unit:
                faults.append(f'It gives {name} in "{units[name]}", and the stream has given it in "{unit}".')
        archive = self._journal.archive
        sound = (each for each in archive.latest(stream.name, _LOOKED_BACK) if each.result.quality != "bad")
        if (last := next(sound, None)) and (spectrum := archive.spectrum(last.position)):
            faults += [each.message for each in calibration.assess(spectrum).reasons if each.code in MISFITS]
        if faults:
            raise AssaydError(
                f'Calibration {calibration.id} does not fit stream "{stream.name}", so nothing was changed. '
                f"{' '.join(faults)} Give --force if that is meant."
            )

    def _swap(self, calibration: Calibration, order: Order, grade: str | None) -> None:
        with self._stream.lock:
            in_use = self._stream.in_use
            grade = self._known(grade)
            setup = in_use.setup.using(grade, calibration.id)
            shadow = in_use.shadow if setup.shadow else None
            entry = Entry("activate", grade, in_use.setup.active(grade), calibration.id)
            self._commit(InUse(setup, in_use.calibrations | {grade: calibration}, shadow), [entry], order)
        self._stream.conditions.clear(f"grade/{grade}")

    def _commit(self, in_use: InUse, entries: Sequence[Entry], order: Order) -> None:
        name = self._stream.name
        with self._journal.transaction() as database:
            put_fact(database, f"setup/{name}", in_use.setup)
            for entry in entries:
                database.execute(
                    "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        clock.now(),
                        name,
                        entry.action,
                        entry.grade or None,
                        entry.old,
                        entry.new,
                        order.who,
                        order.why,
                    ),
                )
            if order.also:
                order.also(database)
        self._stream.in_use = in_use
        for entry in entries:
            message = f"{entry.action} by {order.who}: {entry.old or 'none'} -> {entry.new or 'none'}"
            _log.info("%s: %s", name, message)
            self._journal.note(name, "change", message)
