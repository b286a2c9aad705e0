"""`assayd activate`, `shadow`, `rollback` and `maintenance`: audited changes to a running stream."""

import getpass
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from urllib.parse import quote

import msgspec

from assayd.calibration.runtime import ID
from assayd.cli.status import print_statuses
from assayd.errors import AssaydError
from assayd.service.client import call
from assayd.service.config import chosen_stream, read_config
from assayd.service.messages import Status

_GRADE = "the product grade whose calibration is meant (default: the grade in use)"


def _arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the daemon's config")
    parser.add_argument("name", nargs="?", metavar="STREAM", help="may be left out if there is one stream")
    parser.add_argument("--stream", help="the same as STREAM")
    parser.add_argument("--why", "--reason", default="", help="the reason, for the audit trail")
    parser.add_argument("--who", help="the person, for the audit trail (default: your login name)")


def activate_arguments(parser: ArgumentParser) -> None:
    _arguments(parser)
    parser.add_argument(
        "folder", nargs="?", metavar="DIR|ID", help="a calibration (default: the one in shadow)"
    )
    parser.add_argument("--grade", help=f"with DIR, {_GRADE}; without DIR, the grade to switch to")
    parser.add_argument("--force", action="store_true", help="even if its targets, units or axis differ")


def activate(arguments: Namespace) -> None:
    """Activate a calibration, the shadow, or a grade."""
    _change(arguments, "activate", grade=arguments.grade, force=arguments.force)


def shadow_arguments(parser: ArgumentParser) -> None:
    _arguments(parser)
    parser.add_argument("folder", nargs="?", metavar="DIR|ID", help="a calibration")
    parser.add_argument("--off", action="store_true", help="end the shadow")
    parser.add_argument("--grade", help=_GRADE)


def shadow(arguments: Namespace) -> None:
    """Begin or end a shadow."""
    _change(arguments, "shadow", grade=arguments.grade, on=not arguments.off)


def rollback_arguments(parser: ArgumentParser) -> None:
    _arguments(parser)
    parser.add_argument("--grade", help=_GRADE)


def rollback(arguments: Namespace) -> None:
    """Go one calibration back."""
    _change(arguments, "rollback", grade=arguments.grade)


def maintenance_arguments(parser: ArgumentParser) -> None:
    _arguments(parser)
    parser.add_argument("mode", choices=["on", "off"], type=str.lower, help="begin or end maintenance")


def maintenance(arguments: Namespace) -> None:
    """Begin or end maintenance."""
    _change(arguments, "maintenance", on=arguments.mode == "on")


def _change(arguments: Namespace, action: str, **command: object) -> None:
    config = read_config(arguments.config)
    names = [stream.name for stream in config.streams]
    name, folder = arguments.name, getattr(arguments, "folder", None)
    if "folder" in arguments and folder is None and (arguments.stream or name not in names):
        name, folder = None, name
    if name and arguments.stream:
        raise AssaydError("Name the stream once, either as STREAM or with --stream.")
    stream = chosen_stream(name or arguments.stream, names)
    if folder and (Path(folder).exists() or not ID.fullmatch(folder)):
        folder = str(Path(folder).absolute())
    command |= {
        "calibration": folder,
        "who": arguments.who or login_name(),
        "why": arguments.why,
    }
    answer = call(config.state, f"/api/streams/{quote(stream, safe='')}/{action}", command)
    print_statuses([msgspec.convert(answer, Status)])


def login_name() -> str:
    """Who runs the command; under sudo, who called that."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (OSError, KeyError, ImportError):  # a container's user may have no name
        return "unknown"
