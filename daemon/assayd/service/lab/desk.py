"""One stream's side of the lab loop: its adaptations, its control chart and its status."""

from collections.abc import Sequence

from msgspec import structs

from assayd.calibration import Calibration
from assayd.service.control import Control
from assayd.service.journal import Journal
from assayd.service.lab import chart, store
from assayd.service.lab.adaptation import Adaptation, end_outdated_proposal, rests_on_corrected_values
from assayd.service.lab.intake import Intake
from assayd.service.lab.messages import LabStatus, Pair
from assayd.service.lab.summary import status_key, stored_status, update_lines
from assayd.service.lab.updates import origin
from assayd.service.stream import Stream

_SHOWN_PROBLEMS = 10


class Desk:
    """Only `pairs` may be called by several threads at once."""

    def __init__(self, stream: Stream, control: Control, journal: Journal) -> None:
        self._stream, self._control, self._journal, self._archive = stream, control, journal, journal.archive
        self._adaptations: dict[str, Adaptation] = {}
        self._retired: Calibration | None = None
        self._reviewed: object = None
        self._parents: dict[str, str] = {}  # the trained calibration behind each grade, when last settled
        stream.lab = stored_status(self._archive, stream.name)

    def intake(self) -> Intake:
        """For the next table."""
        return Intake(self._archive, self._stream.name, self._stream.settings.lab, self._trained)

    def pairs(self, limit: int) -> list[Pair]:
        """Each target's last points, oldest first."""
        name, charted = self._stream.name, []
        for target in store.counts(self._archive, name) if limit else ():
            charted += chart.pairs(store.last_values(self._archive, name, target, limit + chart.RUN))[-limit:]
        return sorted(charted, key=lambda pair: pair.at)

    def settle(self, who: str, notes: list[str]) -> None:
        """Bring the calibrations, the status and the health in step with the stored values."""
        stream, self._retired = self._stream, None
        counts = store.counts(self._archive, stream.name)
        if not counts and not stream.lab:
            return
        end_outdated_proposal(stream, self._control, self._journal)
        parents, update = self._parents_now(), stream.lab.update if stream.lab else None
        if update and origin(self._archive, update.calibration)[0] != parents.get(update.grade or ""):
            update = None
        for grade, parent in parents.items() if stream.settings.adapt != "off" else ():
            trained = self._trained(parent)
            if grade not in self._adaptations or self._adaptations[grade].trained is not trained:
                self._adaptations[grade] = Adaptation(stream, self._control, self._journal, grade, trained)
            if new := self._adaptations[grade].settle(who, notes):
                setup = stream.in_use.setup
                update = new.given([setup.active(grade)], setup.shadow)
                notes += [f"{stream.name}: {line}." for line in update_lines(update)]
        counts, charted = store.counts(self._archive, stream.name), self.pairs(chart.SCORED)
        scores = {
            name: own
            for name in counts
            if (own := chart.score([each for each in charted if each.target == name]))
        }
        values, held = (sum(count[at] for count in counts.values()) for at in (0, 1))
        problems = stream.lab.problems if stream.lab else []
        self._show(
            LabStatus(stream.settings.adapt, values, held, problems, scores, update if values else None)
        )
        self._parents = parents
        self._review()

    def follow(self) -> None:
        """Notice calibrations that were changed by command."""
        if self._stream.lab is None or self._reviewed == self._active():
            return
        if self._parents != self._parents_now():
            self.settle("before the change of calibration", [])
        else:
            self._review()

    def report(self, problems: Sequence[str]) -> None:
        """Show what was refused of the last table."""
        shown = list(problems[:_SHOWN_PROBLEMS])
        status = self._stream.lab or LabStatus(self._stream.settings.adapt, 0, 0, [], {}, None)
        if shown != status.problems:
            self._show(structs.replace(status, problems=shown))

    def _active(self) -> list[str]:
        return [each.id for each in self._stream.in_use.calibrations.values()]

    def _parents_now(self) -> dict[str, str]:
        calibrations = self._stream.in_use.calibrations
        return {grade: origin(self._archive, each.id)[0] for grade, each in calibrations.items()}

    def _review(self) -> None:
        """Ask for attention while lab values speak against a calibration that is in use."""
        stream, active = self._stream, self._active()
        last = {pair.target: pair for pair in self.pairs(1)}.values()
        alarms = [
            f"{pair.target}: {chart.ALARMS[pair.alarm]}."
            for pair in last
            if pair.alarm and (pair.held or pair.calibration in active)
        ]
        standing = store.standing(self._archive, stream.name)
        outdated = [
            f"Calibration {id} rests on a lab value that was corrected. Activate the update, or roll back."
            for id in active
            if (lesson := origin(self._archive, id)[1]) and rests_on_corrected_values(lesson, standing)
        ]
        for code, messages in (("lab_alarm", alarms), ("lab_corrected", outdated)):
            if messages:
                stream.conditions.set(code, "maintenance_required", code, " ".join(messages))
            else:
                stream.conditions.clear(code)
        self._reviewed = active

    def _show(self, status: LabStatus) -> None:
        if status != self._stream.lab:
            self._journal.remember(status_key(self._stream.name), status)
        self._stream.lab, self._reviewed = status, None

    def _trained(self, id: str) -> Calibration:
        """A trained calibration, read from its copy only if it is not at hand."""
        learning = [each.trained for each in self._adaptations.values()]
        for each in (*learning, *self._stream.in_use.calibrations.values(), self._retired):
            if each and each.id == id:
                return each
        self._retired = self._control.restore(id)
        return self._retired
