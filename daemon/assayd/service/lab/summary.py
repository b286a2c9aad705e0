"""A stream's lab status as it is stored, and in words."""

import shlex

from assayd.service.journal import Archive
from assayd.service.lab.chart import ALARMS
from assayd.service.lab.messages import LabStatus, UpdateStatus

_STATES = {
    "active": "is active",
    "shadow": "runs in shadow; `assayd activate` puts it in use",
    "waiting": "is not in use; `assayd activate CONFIG {}` puts it in use",
}


def status_key(stream: str) -> str:
    """Where the journal keeps a stream's lab status."""
    return f"lab/status/{stream}"


def stored_status(archive: Archive, stream: str) -> LabStatus | None:
    """A stream's lab status as of its last lab value."""
    return archive.fact(status_key(stream), LabStatus)


def lines(status: LabStatus) -> list[str]:
    """What `assayd status` says of lab values."""
    found = [f"lab values: {status.values}" + (f", of which {status.held} held back" if status.held else "")]
    for name, score in status.targets.items():
        sep = "" if score.sep is None else f", SEP {score.sep:.3g}"
        found.append(
            f"{name}: lab minus published over {score.pairs}: bias {score.bias:.3g}"
            f"{' (significant)' if score.bias_significant else ''}{sep}, RMSEP {score.rmsep:.3g}"
            + (f"; alarm: {ALARMS[score.alarm]}" if score.alarm else "")
        )
    if status.update:
        found += update_lines(status.update)
    return found + [f"refused: {problem}" for problem in status.problems]


def update_lines(update: UpdateStatus) -> list[str]:
    """Where an update runs, and how it would have done."""
    grade = f' of grade "{update.grade}"' if update.grade else ""
    words = update.calibration + (f" --grade {shlex.quote(update.grade)}" if update.grade else "")
    state = _STATES[update.state].format(words)
    found = [f"update {update.calibration}{grade}, from {update.samples} lab samples, {state}"]
    for name, each in update.targets.items():
        if each.updated is None or each.trained is None or each.published is None:
            found.append(f"{name}: too few lab values to judge the update")
        else:
            found.append(
                f"{name}: RMSEP on {each.judged} values not yet learned: {each.updated:.3g} updated, "
                f"{each.published:.3g} as published, {each.trained:.3g} as trained"
                f" ({'better' if each.better else 'no clear gain'})"
            )
    return found
