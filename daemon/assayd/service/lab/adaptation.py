"""Keep one grade's calibration in step with its lab values, as far as the stream's `adapt` allows."""

import math

import numpy as np
from msgspec import Struct, structs

from assayd.arrays import Vector
from assayd.calibration import Calibration
from assayd.calibration.learning.learner import RECORD, Learner, Outcome, Sample
from assayd.calibration.learning.lesson import Lesson, apply
from assayd.calibration.learning.record import is_better, is_worse
from assayd.service.calibrations import Update
from assayd.service.control import Control, Order
from assayd.service.journal import Journal
from assayd.service.lab import store
from assayd.service.lab.messages import Comparison, UpdateStatus
from assayd.service.lab.summary import update_lines
from assayd.service.lab.updates import origin
from assayd.service.stream import Stream

_SPARE = 20  # values read beyond those needed, for some may be held back
_DAY = 86_400


class _Decision(Struct, frozen=True):
    """The update that was last acted on. The same is not put in use twice, so that a rollback holds."""

    calibration: str | None
    activated: bool


_UNDECIDED = _Decision(None, False)


def _decision_key(stream: str, grade: str, trained: str) -> str:
    return f"lab/decision/{stream}/{grade}/{trained}"


def end_outdated_proposal(stream: Stream, control: Control, journal: Journal) -> None:
    """End a proposal whose trained calibration has been replaced, lest activating it undo that."""
    with stream.lock:
        setup = stream.in_use.setup
        grade, active = setup.shadow_grade, setup.active(setup.shadow_grade)
        if not setup.shadow or not active:
            return
        parent, lesson = origin(journal.archive, setup.shadow)
        if lesson and parent != origin(journal.archive, active)[0]:
            journal.remember(_decision_key(stream.name, grade, parent), _UNDECIDED)  # should it come back
            control.shadow(None, Order("lab values", f"it is an update of {parent}, no longer in use"), grade)


class Adaptation:
    """The learning of one trained calibration on one stream and grade."""

    def __init__(
        self, stream: Stream, control: Control, journal: Journal, grade: str, trained: Calibration
    ) -> None:
        self.trained = trained
        self._stream, self._control, self._journal, self._grade = stream, control, journal, grade
        settings = stream.settings.lab
        half_life = settings.half_life_days and settings.half_life_days * _DAY
        self._learners = {
            each.name: Learner(trained, each, settings.size, half_life) for each in trained.targets
        }
        self._spectra: dict[str, tuple[Vector, Vector]] = {}

    def settle(self, who: str, notes: list[str]) -> UpdateStatus | None:
        """Learn from the stored values, and activate or propose the update. Gives that, if it is new."""
        stream, archive = self._stream, self._journal.archive
        active = stream.in_use.setup.active(self._grade) or ""
        trained_id, in_use = origin(archive, active)
        if trained_id != self.trained.id:
            return None
        outcomes, comparisons = self._learn(notes)
        stale = in_use is not None and rests_on_corrected_values(in_use, store.standing(archive, stream.name))
        # A target that has been learned stays so until that proves worse, or a value behind it is corrected.
        kept = (
            {name for name, own in in_use.targets.items() if own.coefficients}
            if in_use and not stale
            else set()
        )
        winners = {
            name
            for name, own in outcomes.items()
            if comparisons[name].better
            or (name in kept and not is_worse(own.learned_errors, own.trained_errors))
        }
        automatic = stream.settings.adapt == "auto"
        activate = automatic and bool(winners)
        teachings = {
            name: teaching
            for name, own in outcomes.items()
            if (teaching := own.confirmation if winners and name not in winners else own.teaching)
        }
        lesson = Lesson(teachings) if teachings else None
        decision = _Decision(lesson.id(self.trained) if lesson else None, activate)
        key = _decision_key(stream.name, self._grade, self.trained.id)
        if decision == (archive.fact(key, _Decision) or _UNDECIDED) and not (automatic and stale):
            return None

        learned = update = status = None
        why = "no lab value is left to learn from"
        if lesson:
            learned = apply(self.trained, lesson, {key: self._spectra[key][0] for key in lesson.keys})
            update = Update(self.trained.id, lesson.encoded())
            status = UpdateStatus(learned.id, "waiting", self._grade or None, len(lesson.keys), comparisons)
            why = "; ".join([f"learned from {status.samples} lab samples", *update_lines(status)[1:]])
        order = Order(f"lab values from {who}", why)
        with stream.lock:
            if stream.in_use.setup.active(self._grade) != active:  # someone has changed it meanwhile
                return None
            if learned and activate:
                self._control.activate(learned, order, self._grade, update, force=True)
            elif automatic and in_use:
                back = structs.replace(order, why=f"the trained calibration does as well: {why}")
                self._control.activate(self.trained, back, self._grade, force=True)
                notes.append(f"{stream.name}: the trained calibration {self.trained.id} is active again.")
            self._propose(None if activate else learned, update, order, notes)
        self._journal.remember(key, decision)
        return status

    def _propose(
        self, learned: Calibration | None, update: Update | None, order: Order, notes: list[str]
    ) -> None:
        """Put an update in shadow, or end an outdated one. A shadow that a person has set is left alone."""
        setup, name = self._stream.in_use.setup, self._stream.name
        if setup.shadow and origin(self._journal.archive, setup.shadow)[1] is None:
            if learned:
                self._control.keep(learned, update)
                notes.append(f"{name}: {setup.shadow} runs in shadow, so the update cannot.")
        elif learned and learned.id not in (setup.shadow, setup.active(self._grade)):
            self._control.shadow(learned, order, self._grade, update)
        elif (
            setup.shadow
            and setup.shadow_grade == self._grade
            and not (learned and learned.id == setup.shadow)
        ):
            self._control.shadow(None, order, self._grade)

    def _learn(self, notes: list[str]) -> tuple[dict[str, Outcome], dict[str, Comparison]]:
        """Each target's outcome, if it has a believed value. Which values are held back is stored."""
        stream, archive = self._stream, self._journal.archive
        limit, of = stream.settings.lab.size + RECORD + _SPARE, (self._grade, self.trained.id)
        outcomes, comparisons, changes, spectra = {}, {}, [], {}
        for name, learner in self._learners.items():
            values = store.last_values(archive, stream.name, name, limit, of)
            for key in {each.sample.key for each in values}:
                spectra[key] = self._spectra[key] = self._spectra.get(key) or self._aligned(key)
            # The oldest values that were read have lost what went before them, so their verdict stands.
            settled = 0 if len(values) < limit else limit - max(stream.settings.lab.size, RECORD)
            outcome = learner(
                [
                    Sample(
                        each.sample.key, each.sample.measured_at / 1000, *spectra[each.sample.key], each.value
                    )
                    for each in values
                ],
                settled,
            )
            for at, each in enumerate(values):
                if (held := at in outcome.held) != each.held and at >= settled:
                    changes.append((held, each.number))
                    notes.append(_verdict(each, held))
            if outcome.teaching:
                outcomes[name], comparisons[name] = outcome, _compared(outcome, values)
        self._spectra = spectra
        if changes:
            with self._journal.transaction() as database:
                database.executemany("UPDATE lab_values SET held = ? WHERE number = ?", changes)
        return outcomes, comparisons

    def _aligned(self, key: str) -> tuple[Vector, Vector]:
        mean, nearest = store.spectra_of(self._journal.archive, key)
        aligned = self.trained.align(mean)
        return aligned, aligned if nearest is mean else self.trained.align(nearest)


def rests_on_corrected_values(lesson: Lesson, standing: set[tuple[str, str, float]]) -> bool:
    """Whether a lesson was learned from a value that no longer stands."""
    return any(
        (name, key, value) not in standing
        for name, teaching in lesson.targets.items()
        for key, value in zip(teaching.keys, teaching.values, strict=True)
    )


def _verdict(value: store.LabValue, held: bool) -> str:
    sample = value.sample
    subject = (
        f"{sample.stream}: {value.target} {value.value:.6g} of {sample.id or f'result {sample.sequence}'}"
    )
    if held:
        return f"{subject} is held back: it is far from what was expected. Correct it if it is wrong."
    return f"{subject} is no longer held back."


def _compared(outcome: Outcome, values: list[store.LabValue]) -> Comparison:
    def rms(errors: Vector) -> float | None:
        return math.sqrt(np.mean(errors**2)) if len(errors) else None

    judged = [values[at] for at in outcome.judged]
    published = np.array([each.sample.published[each.target].value - each.value for each in judged])
    better = is_better(outcome.learned_errors, outcome.trained_errors)
    return Comparison(
        len(judged), rms(outcome.trained_errors), rms(published), rms(outcome.learned_errors), better
    )
