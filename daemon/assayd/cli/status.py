"""`assayd status`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from assayd.calibration.result import Reason
from assayd.errors import AssaydError
from assayd.service import clock
from assayd.service.client import call
from assayd.service.config import read_config
from assayd.service.health import CODES
from assayd.service.journal import Archive
from assayd.service.lab import summary
from assayd.service.logs import printable
from assayd.service.messages import Overview, PublishedValue, Status
from assayd.service.setup import Setup, stored_setup
from assayd.service.state import StateFolder


def status_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the daemon's config")
    parser.add_argument("--json", action="store_true", help="print what GET /api/status gives")
    parser.add_argument(
        "--check", action="store_true", help="exit with status 1 unless every stream's health is normal"
    )


def status(arguments: Namespace) -> int:
    """Print each stream's health, from the daemon or, if that is down, from its journal."""
    config = read_config(arguments.config)
    try:
        overview = msgspec.convert(call(config.state, "/api/status"), Overview)
    except AssaydError as error:
        if error.code != "not_running":
            raise
        reason = Reason(error.code, str(error))
        with closing(Archive(StateFolder(config.state).journal)) as archive:
            overview = Overview(
                False, [_stored_status(each.name, archive, reason) for each in config.streams]
            )
    if arguments.json:
        sys.stdout.buffer.write(msgspec.json.encode(overview) + b"\n")
    else:
        print_statuses(overview.streams)
    return int(arguments.check and any(each.health != "normal" for each in overview.streams))


def _stored_status(name: str, archive: Archive, reason: Reason) -> Status:
    setup, last, lab = Setup(), None, None
    if archive.path.exists():
        setup, lab = stored_setup(name, archive) or setup, summary.stored_status(archive, name)
        last = next((stored.result for stored in archive.latest(name)), None)
    units = {target: value.unit for target, value in last.values.items()} if last else {}
    return Status(
        name,
        clock.text(clock.now()),
        "failure",
        CODES["failure"],
        (reason,),
        "bad",
        {target: PublishedValue(None, unit, None, None, "bad") for target, unit in units.items()},
        last.sequence if last else 0,
        result=last,
        calibration=setup.active(setup.grade),
        grade=setup.grade or None,
        maintenance=setup.maintenance,
        lab=lab and lab.given(setup.all_active(), setup.shadow),
    )


def print_statuses(statuses: Iterable[Status]) -> None:
    """Print a paragraph for each stream."""
    print("\n\n".join("\n".join(map(printable, _lines(status))) for status in statuses))


def _lines(status: Status) -> Iterator[str]:
    yield f"{status.stream}: {status.health.replace('_', ' ')}"
    for reason in status.reasons:
        yield f"  {reason.code}: {reason.message}"
    for name, value in status.values.items():
        yield f"  {name} {_value(value)}"
    if result := status.result:
        sample = f" ({result.id})" if result.id else ""
        yield f"  last result: number {result.sequence}{sample}, {result.quality}, at {result.published_at}"
    grade = f", grade {status.grade}" if status.grade else ""
    yield f"  calibration: {status.calibration or 'none'}{grade}"
    if shadow := status.shadow:
        differences = "".join(f", {name} {mean:+.3g}" for name, mean in shadow.mean_difference.items())
        yield f"  shadow: {shadow.calibration}, mean difference over {shadow.compared} spectra{differences}"
    if counts := ", ".join(f"{count} {name}" for name, count in status.counts.items() if count):
        yield f"  since the start: {counts}"
    if status.lab:
        yield from (f"  {line}" for line in summary.lines(status.lab))


def _value(value: PublishedValue) -> str:
    if value.value is None:
        return "has no live value"
    number = f"= {value.value:.6g} {value.unit}".strip()
    alarm = f", {value.alarm} alarm" if value.alarm else ""
    return f"{number} ({value.low:.4g} to {value.high:.4g}), {value.quality}{alarm}"
