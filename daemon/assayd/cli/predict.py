"""`assayd predict`."""

import csv
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from assayd.calibration import Calibration, Prediction, columns, read_calibration
from assayd.cli.read import add_read_options, read_options
from assayd.errors import AssaydError
from assayd.spectra import ReadOptions, Spectrum, read_file
from assayd.spreadsheet import as_text


def predict_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("calibration", type=Path, metavar="DIR", help="a calibration folder")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="an instrument file or a table")
    parser.add_argument("--json", action="store_true", help="print each result as a line of JSON, not as CSV")
    add_read_options(parser)


def predict(arguments: Namespace) -> int:
    """Print a result per spectrum, in order. An unreadable file gives a bad one, and exit status 1."""
    calibration = read_calibration(arguments.calibration)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if not arguments.json:
        writer.writerow(["id", *columns.header(calibration.names), "file"])
    status = 0
    for path in arguments.files:
        results: list[tuple[str | None, datetime | None, Prediction]]
        try:
            results = list(_results(calibration, path, read_options(arguments)))
        except AssaydError as error:
            print(f"error: {error}", file=sys.stderr)
            results, status = [(path.name, None, calibration.reject(error.code, str(error)))], 1
        for name, measured_at, prediction in results:
            if arguments.json:
                fields = {"id": name, "file": str(path), "measured_at": measured_at}
                sys.stdout.buffer.write(
                    msgspec.json.encode(fields | msgspec.structs.asdict(prediction)) + b"\n"
                )
            else:
                cells = columns.cells(prediction, calibration.names)
                writer.writerow([as_text(name or ""), *cells, as_text(str(path))])
    return status


def _results(
    calibration: Calibration, path: Path, options: ReadOptions
) -> Iterator[tuple[str | None, datetime | None, Prediction]]:
    reading = read_file(path, options)
    predictions = iter(calibration.assess_many(reading.spectra))
    for entry in reading.entries:
        if isinstance(entry, Spectrum):
            yield entry.id, entry.measured_at, next(predictions)
        else:
            yield entry.id, None, calibration.reject(entry.code, entry.message)
