"""`assayd read`, and the flags that settle an ambiguous file for every command that reads one."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import msgspec
import numpy as np

from assayd.errors import AssaydError
from assayd.spectra import Reading, ReadOptions, Spectrum, Unreadable, read_file


def add_read_options(parser: ArgumentParser) -> None:
    """Add a flag for each field of `ReadOptions`."""
    group = parser.add_argument_group("for files that are ambiguous")
    group.add_argument("--column", help="the column of values, by header or by number from 1")
    group.add_argument("--block", help="the block or spectrum, by name or by number from 1")
    group.add_argument("--sheet", help="the workbook's sheet, by name or by number from 1")
    group.add_argument("--axis-unit", choices=["nm", "cm-1", "raman_cm-1"], help="the unit of the axis")
    group.add_argument("--kind", help="what the values are, such as absorbance or transmittance_percent")
    group.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read 01/02/2027")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")


def read_options(arguments: Namespace) -> ReadOptions:
    """The options that the flags of `add_read_options` gave."""
    return ReadOptions(**{name: getattr(arguments, name) for name in ReadOptions.__struct_fields__})


def read_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="an instrument file or a table")
    parser.add_argument("--json", action="store_true", help="print each spectrum in full, as a line of JSON")
    add_read_options(parser)


def read(arguments: Namespace) -> int:
    """Print a line per spectrum; a broken file or row goes to stderr and makes the exit status 1."""
    status = 0
    for path in arguments.files:
        try:
            reading = read_file(path, read_options(arguments))
        except AssaydError as error:
            reading = Reading("", [Unreadable(path.name, error.code, str(error))])
        for entry in reading.entries:
            if isinstance(entry, Unreadable):
                print(f"error: {entry.message}", file=sys.stderr)
                status = 1
            elif arguments.json:
                sys.stdout.buffer.write(_as_json(entry, reading.format) + b"\n")
            else:
                print(_summary(entry, reading.format))
        if not reading.whole and not arguments.json:
            print(f"{path} is not evidently whole, so the daemon would wait for it to settle.")
    return status


def _as_json(spectrum: Spectrum, format: str) -> bytes:
    fields = {"id": spectrum.id, "format": format} | msgspec.structs.asdict(spectrum)
    return msgspec.json.encode(fields, enc_hook=lambda array: array.tolist())


def _summary(spectrum: Spectrum, format: str) -> str:
    assert spectrum.axis is not None
    axis, low, high = spectrum.axis, np.fmin.reduce(spectrum.values), np.fmax.reduce(spectrum.values)
    return (
        f"{spectrum.id}: {format}, {len(axis)} points, "
        f"axis {axis[0]:.6g} to {axis[-1]:.6g} {spectrum.axis_unit or '(unit unstated)'}, "
        f"{spectrum.kind or 'values (kind unstated)'} {low:.6g} to {high:.6g}"
        + (f", measured {spectrum.measured_at.isoformat(timespec='seconds')}" if spectrum.measured_at else "")
    )
