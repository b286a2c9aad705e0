"""`assayd lab`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from urllib.parse import urlencode

import msgspec

from assayd.cli.control import login_name
from assayd.errors import AssaydError
from assayd.service.client import call
from assayd.service.config import read_config
from assayd.service.lab import MAX_TABLE_BYTES
from assayd.service.lab.messages import Receipt


def lab_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, metavar="CONFIG", help="the daemon's config")
    parser.add_argument("table", type=Path, metavar="TABLE", help="id or sampled_at, and a column per target")
    parser.add_argument("--stream", help="the stream of rows that name none")
    parser.add_argument(
        "--date-order", choices=["dmy", "mdy", "ymd"], help="settles dates such as 01/02/2027"
    )
    parser.add_argument("--decimal", choices=[".", ","], help="settles numbers such as 1,234")
    parser.add_argument("--sheet", help="a workbook's sheet, by name or number")
    parser.add_argument("--who", help="the person, for the audit trail (default: your login name)")
    parser.add_argument("--strict", action="store_true", help="end with status 1 if any row is refused")
    parser.add_argument("--json", action="store_true", help="print the receipt as JSON")


def lab(arguments: Namespace) -> int:
    """Hand a table to the daemon. The status is 1 if rows were refused and none was taken."""
    state = read_config(arguments.config).state
    with arguments.table.open("rb") as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise AssaydError(
            f"{arguments.table} is over {MAX_TABLE_BYTES // 2**20} MB. Split it into smaller files."
        )
    query = {name: getattr(arguments, name) for name in ("stream", "date_order", "decimal", "sheet")} | {
        "name": arguments.table.name,
        "modified": arguments.table.stat().st_mtime_ns,
        "who": arguments.who or login_name(),
    }
    route = "/api/lab?" + urlencode({key: value for key, value in query.items() if value}, errors="replace")
    receipt = msgspec.convert(call(state, route, data), Receipt)
    if arguments.json:
        print(msgspec.json.encode(receipt).decode())
    else:
        print(receipt.summary(), *receipt.notes, sep="\n")
    failed = bool(receipt.problems) and (arguments.strict or not receipt.taken)
    for problem in receipt.problems:
        print(f"{'error' if failed else 'warning'}: {problem}", file=sys.stderr)
    return int(failed)
