"""The commands that change a stream, as the HTTP API takes them."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from assayd.calibration import Calibration, read_calibration
from assayd.calibration.runtime import ID
from assayd.errors import AssaydError
from assayd.service.control import Control, Order

Text = Annotated[str, Meta(max_length=2000)]


class Command(Struct, frozen=True, forbid_unknown_fields=True):
    """A request's body. `calibration` is a folder on the daemon's machine, or the id of a stored one."""

    calibration: Text | None = None
    grade: Text | None = None
    on: bool = True
    force: bool = False
    who: Text = "api"
    why: Text = ""


def _named(control: Control, name: str) -> Calibration:
    return control.restore(name) if ID.fullmatch(name) else read_calibration(Path(name))


def carry_out(control: Control, action: str, command: Command) -> None:
    """Do one of activate, shadow, rollback and maintenance."""
    order = Order(command.who, command.why)
    try:
        calibration = _named(control, command.calibration) if command.calibration else None
    except (AssaydError, OSError) as error:  # a fault of the request, and none of the stream
        raise AssaydError(f"Nothing was changed. {error}") from None
    if action == "maintenance":
        control.set_maintenance(command.on, order)
    elif action == "rollback":
        control.rollback(order, command.grade)
    elif action == "shadow":
        if (calibration is None) == command.on:
            raise AssaydError("Either name a calibration to run in shadow, or turn the shadow off.")
        control.shadow(calibration, order, command.grade)
    elif calibration:
        control.activate(calibration, order, command.grade, force=command.force)
    elif command.grade is not None:
        control.choose_grade(command.grade, order)
    else:
        control.promote(order, command.force)
