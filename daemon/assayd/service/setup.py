"""Which calibrations a stream uses, and whether it is under maintenance."""

from msgspec import Struct, structs

from assayd.calibration import Calibration, read_calibration
from assayd.errors import AssaydError
from assayd.service.calibrations import restore
from assayd.service.config import StreamSettings
from assayd.service.journal import Archive
from assayd.service.state import StateFolder
from assayd.settings import suggest

MAX_ROLLBACKS = 1000


class Setup(Struct, frozen=True):
    """What survives a restart. The dictionaries go by grade, where "" is the stream's own calibration.

    `history` lists calibration ids with the active one last. `configured` and `configured_grade` are what
    the config named at the last start.
    """

    history: dict[str, tuple[str, ...]] = {}
    configured: dict[str, str] = {}
    configured_grade: str | None = None
    grade: str = ""
    shadow: str | None = None
    shadow_grade: str = ""
    maintenance: bool = False

    def active(self, grade: str) -> str | None:
        """The id of a grade's calibration."""
        return self.history[grade][-1] if grade in self.history else None

    def all_active(self) -> list[str]:
        """The ids of all grades' calibrations."""
        return [ids[-1] for ids in self.history.values()]

    def using(self, grade: str, id: str) -> "Setup":
        """This setup with a grade's calibration replaced; a shadow that is promoted ends."""
        earlier = self.history.get(grade, ())
        ids = earlier if self.active(grade) == id else (*earlier[-MAX_ROLLBACKS:], id)
        shadow = None if (self.shadow, self.shadow_grade) == (id, grade) else self.shadow
        return structs.replace(self, history=self.history | {grade: ids}, shadow=shadow)


class Entry(Struct, frozen=True):
    """What one change writes in the audit trail."""

    action: str
    grade: str
    old: str | None
    new: str | None


class Plan(Struct, frozen=True):
    """What a stream starts with: `changes` come from its config, `faults` are by grade."""

    setup: Setup
    calibrations: dict[str, Calibration]
    from_config: list[Calibration]
    changes: list[Entry]
    faults: dict[str, str]


def stored_setup(name: str, archive: Archive) -> Setup | None:
    """A stream's setup as the last run left it."""
    return archive.fact(f"setup/{name}", Setup)


def targets_of(calibrations: dict[str, Calibration]) -> dict[str, str]:
    """The targets of all grades, with their units."""
    return {target.name: target.unit for each in calibrations.values() for target in each.targets}


def plan_start(settings: StreamSettings, state: StateFolder, archive: Archive) -> Plan:
    """Join the config to the stored setup, changing nothing: whichever was changed last wins.

    A calibration that cannot be read is an error if it is new, and otherwise one of the faults.
    """
    setup = stored_setup(settings.name, archive) or Setup()
    changes, faults, loaded = [], {}, {}
    configured = {grade: id for grade, id in setup.configured.items() if grade in settings.folders}
    for grade in setup.configured.keys() - configured.keys():
        changes.append(Entry("remove", grade, setup.active(grade), None))
        setup = structs.replace(
            setup, history={key: ids for key, ids in setup.history.items() if key != grade}
        )
    for grade, folder in settings.folders.items():
        try:
            calibration = read_calibration(folder)
        except AssaydError as error:
            if grade not in setup.history:
                raise AssaydError(f'stream "{settings.name}": {error}') from None
            faults[grade] = str(error)
            continue
        loaded[calibration.id] = calibration
        if configured.get(grade) != calibration.id:
            changes.append(Entry("activate", grade, setup.active(grade), calibration.id))
            setup, configured[grade] = setup.using(grade, calibration.id), calibration.id
    grade = setup.grade
    if settings.grade != setup.configured_grade or grade not in setup.history:
        grade = settings.grade or ""
    if grade != setup.grade:
        changes.append(Entry("grade", grade, setup.grade or None, grade or None))
    setup = structs.replace(setup, configured=configured, configured_grade=settings.grade, grade=grade)

    calibrations = {}
    for grade, ids in setup.history.items():
        try:
            calibrations[grade] = loaded.get(ids[-1]) or restore(ids[-1], state.calibrations, archive)
        except AssaydError as error:
            faults[grade] = str(error)
    if calibrations and not faults:
        known = targets_of(calibrations | loaded)  # one that was forced in must not stop a restart
        for name in settings.targets.keys() - known.keys():
            raise AssaydError(f'stream "{settings.name}" has no target "{name}". {suggest(name, known)}')
    return Plan(setup, calibrations, list(loaded.values()), changes, faults)
