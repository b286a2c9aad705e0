"""`assayd validate`."""

import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import msgspec
import numpy as np

from assayd.calibration import read_calibration, validation
from assayd.cli.read import add_read_options, read_options
from assayd.errors import AssaydError
from assayd.settings import suggest
from assayd.spectra import Table, read_samples, read_table


def validate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("calibration", type=Path, metavar="DIR", help="a calibration folder")
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="spectra with references, or a folder of files"
    )
    parser.add_argument("--lab", type=Path, metavar="TABLE", help="the lab values for a folder of files")
    parser.add_argument(
        "--set", help="the rows to use by their `set`, or all (default: test, if there are any)"
    )
    parser.add_argument("--json", action="store_true", help="print the statistics as JSON")
    add_read_options(parser)


def validate(arguments: Namespace) -> None:
    calibration = read_calibration(arguments.calibration)
    if arguments.lab is None:
        table = read_table(arguments.table, read_options(arguments))
    else:
        table, notes = read_samples(arguments.table, arguments.lab, read_options(arguments))
        sys.stderr.writelines(f"note: {note}\n" for note in notes)
    names = [name for name in calibration.names if table.has(name)]
    if not names:
        raise AssaydError(
            f"{table.path} has no column for {' or '.join(calibration.names)}. Add the references."
        )
    chosen, rows = _rows(table, arguments.set)
    results = calibration.predict_many(table.spectra[rows], table.axis, table.axis_unit, table.kind)
    if all(result.quality == "bad" for result in results):
        raise AssaydError(f"{table.path}: no spectrum could be predicted. {results[0].reasons[0].message}")
    statistics = {}
    for name in names:
        fields = msgspec.to_builtins(validation.validate(results, name, table.numbers(name)[rows]))
        agreement = fields.pop("agreement")
        statistics[name] = {
            "rows": agreement.pop("rows"),
            "rmsep": agreement.pop("rmse"),
            **agreement,
            **fields,
        }
    if arguments.json:
        print(msgspec.json.encode(statistics).decode())
        return
    print(f"Calibration {calibration.id} on {chosen} rows of {table.path}")
    width = max(12, *(len(name) + 2 for name in names))
    print(" " * 12 + "".join(name.rjust(width) for name in names))
    for key in statistics[names[0]]:
        cells = ("-" if math.isnan(value := statistics[name][key]) else f"{value:.5g}" for name in names)
        label = key.upper() if key in {"rmsep", "sep", "r2", "rpd", "rse"} else key.replace("rmse_", "RMSEP ")
        print(label.ljust(12) + "".join(cell.rjust(width) for cell in cells))


def _rows(table: Table, wanted: str | None) -> tuple[str, list[int]]:
    sets = table.words("set") if table.has("set") else []
    wanted = (wanted or ("test" if "test" in sets else "all")).casefold()
    if wanted == "all":
        return "all", list(range(len(table)))
    if wanted not in sets:
        raise AssaydError(
            f'{table.path} has no row whose `set` is "{wanted}". {suggest(wanted, ["all", *sets])}'
        )
    return f"the {wanted}", np.flatnonzero(np.array(sets) == wanted).tolist()
