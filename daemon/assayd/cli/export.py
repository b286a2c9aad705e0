"""`assayd export`."""

import itertools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path

import msgspec

from assayd.calibration import read_calibration
from assayd.errors import AssaydError
from assayd.service import clock, history, result_table
from assayd.service.calibrations import restore
from assayd.service.config import chosen_stream, read_config
from assayd.service.journal import Archive
from assayd.service.lab.training import training_table
from assayd.service.messages import Change, Event, Result
from assayd.service.state import StateFolder
from assayd.spreadsheet import as_text


def export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the daemon's config")
    parser.add_argument("--json", action="store_true", help="print each row as a line of JSON, not as CSV")
    parser.add_argument("--stream", help="only this stream")
    parser.add_argument("--after", type=int, default=0, metavar="N", help="only sequence numbers over N")
    parser.add_argument("--since", metavar="TIME", help="only what was measured from then on, as 2027-01-02")
    parser.add_argument("--until", metavar="TIME", help="only what was measured before then")
    what = parser.add_argument_group("in place of the stored results").add_mutually_exclusive_group()
    what.add_argument("--calibration", metavar="DIR|ID", help="the stored spectra, predicted again by this")
    what.add_argument("--training", action="store_true", help="spectra with lab values, as a training table")
    what.add_argument("--spectra", action="store_true", help="all stored spectra, as a table")
    what.add_argument("--audit", action="store_true", help="the audit trail")
    what.add_argument("--events", action="store_true", help="alarms, changes of health and other events")


def export(arguments: Namespace) -> None:
    """Print from the journal, which the daemon may be writing meanwhile."""
    config = read_config(arguments.config)
    state = StateFolder(config.state)
    since, until = _moment(arguments.since), _moment(arguments.until)
    with closing(Archive(state.journal)) as archive:
        names = [stream.name for stream in config.streams]
        stream = arguments.stream
        if (stream or arguments.training or arguments.spectra) and not (stream and archive.latest(stream)):
            stream = chosen_stream(stream, names)
        selection = history.select(archive, stream, arguments.after, since, until)
        if arguments.audit or arguments.events:
            records = archive.audit(stream) if arguments.audit else archive.events(stream, -1)[::-1]
            within = [each for each in records if history.within(_moment(each.at) or 0, since, until)]
            fields = (Change if arguments.audit else Event).__struct_fields__
            _print_table(fields, map(msgspec.structs.astuple, within), arguments.json)
        elif arguments.training:
            if arguments.after or arguments.since or arguments.until:
                raise AssaydError(
                    "--training gives every lab sample. Leave out --after, --since and --until."
                )
            _print_table(*training_table(archive, stream), arguments.json)
        elif arguments.spectra:
            _print_table(*history.spectrum_table(archive, selection), arguments.json)
        elif name := arguments.calibration:
            known = not Path(name).exists() and name.isalnum()
            calibration = restore(name, state.calibrations, archive) if known else read_calibration(name)
            results = history.predicted_again(archive, selection, calibration)
            _print_results(results, calibration.names, arguments.json)
        elif arguments.json:
            sys.stdout.buffer.writelines(stored.body + b"\n" for stored in selection)
        else:
            _print_results((stored.result for stored in selection), archive.targets(stream), False)


def _moment(text: str | None) -> int | None:
    try:
        return clock.milliseconds(datetime.fromisoformat(text)) if text else None
    except ValueError:
        raise AssaydError(f'"{text}" is not a time such as 2027-01-02 or 2027-01-02T10:15Z.') from None


def _print_results(results: Iterable[Result], targets: Sequence[str], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.writelines(msgspec.json.encode(result) + b"\n" for result in results)
    else:
        _print_csv(result_table.header(targets), (result_table.cells(each, targets) for each in results))


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]], as_json: bool) -> None:
    if as_json:
        lines = (msgspec.json.encode(dict(zip(header, row, strict=True))) + b"\n" for row in rows)
        sys.stdout.buffer.writelines(lines)
    else:
        safe = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        _print_csv([as_text(name) for name in header], safe)


def _print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    sys.stdout.buffer.writelines(result_table.lines([row]) for row in itertools.chain([header], rows))
