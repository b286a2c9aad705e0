"""`assayd train`."""

import math
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assayd.errors import AssaydError

if TYPE_CHECKING:
    from assayd_trainer.recipe import Recipe

_TABLE_OPTIONS = ("target", "lab", "groups", "unit", "axis_unit", "kind")
_LOG_SECONDS = 10


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f'"{text}" is not a positive number of seconds')


def train_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="SOURCE",
        help="a recipe (.toml), a table, or a folder of instrument files",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the calibration folder"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="for folds and other random draws (default: 0)")
    table = parser.add_argument_group("with a table or a folder")
    table.add_argument(
        "--target", action="append", metavar="NAME", help="a reference column; may be repeated"
    )
    table.add_argument("--lab", type=Path, metavar="TABLE", help="the lab values for a folder's files")
    table.add_argument("--groups", metavar="COLUMN", help="rows that agree in this column are replicates")
    table.add_argument(
        "--unit", action="append", metavar="[NAME=]UNIT", help="the unit of one target, or of all"
    )
    table.add_argument("--axis-unit", choices=("nm", "cm-1", "raman_cm-1"), help="the unit of the axis")
    table.add_argument(
        "--kind", metavar="KIND", help="what the values are, such as absorbance or reflectance"
    )
    search = parser.add_argument_group("for the automatic search")
    search.add_argument(
        "--time-budget", type=_seconds, metavar="SECONDS", help="search less, to end in this time"
    )
    search.add_argument("--scheduler", metavar="ADDRESS", help="search on this Dask cluster")


def _recipe(arguments: Namespace) -> "Recipe":
    """The recipe in the file, or the one that the options amount to."""
    from msgspec.structs import replace

    from assayd.settings import convert
    from assayd_trainer.recipe import Recipe, read_recipe

    source, seed = arguments.source, arguments.seed
    if seed is not None and not 0 <= seed < 2**32:
        raise AssaydError(f"--seed {seed} is out of range. Give a number from 0 to {2**32 - 1}.")
    given: dict[str, Any] = {
        key: value for key in _TABLE_OPTIONS if (value := getattr(arguments, key)) is not None
    }
    if source.suffix.casefold() == ".toml":
        for key in given:
            raise AssaydError(
                f"--{key.replace('_', '-')} goes with a table. With {source}, set it in the recipe."
            )
        recipe = read_recipe(source)
        return recipe if seed is None else replace(recipe, seed=seed)
    if not (targets := given.pop("target", None)):
        raise AssaydError(f"{source} is not a recipe, so name the column to predict with --target NAME.")
    if source.is_dir() and "lab" not in given:
        raise AssaydError(f"{source} is a folder. Name its table of lab values too, with --lab TABLE.")
    units: dict[str, str] = {}
    for entry in sorted(given.pop("unit", ()), key=lambda entry: "=" in entry):
        name, _, unit = entry.rpartition("=")
        named = [target for target in targets if name.casefold() in ("", target.casefold())]
        units |= dict.fromkeys(named or [name], unit)
    keys = {"data": source, "targets": targets, "units": units, "seed": seed or 0, "model": {"name": "auto"}}
    return convert(keys | given, Recipe, "the command line")


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """A spinner with the time so far on a terminal; in a log, a line now and then."""
    logged = time.monotonic()

    def log(doing: str) -> None:
        nonlocal logged
        if time.monotonic() > logged + _LOG_SECONDS:
            logged = time.monotonic()
            print(doing, file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield log
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("reading the data", total=None)
        yield lambda doing: display.update(task, description=doing)


def train(arguments: Namespace) -> None:
    started = time.time()
    from assayd.calibration.folder import require_replaceable

    require_replaceable(arguments.output)
    recipe = _recipe(arguments)
    with _progress() as progress:
        from assayd_trainer import training
        from assayd_trainer.dataset import load_dataset
        from assayd_trainer.export import export
        from assayd_trainer.report.verdicts import warnings

        if not recipe.automatic and (arguments.time_budget or arguments.scheduler):
            raise AssaydError(
                "--time-budget and --scheduler serve the automatic search, but the model in "
                f'{arguments.source} is not name = "auto". Leave them out.'
            )
        data = load_dataset(recipe)
        for note in data.notes:
            print(f"note: {note}", file=sys.stderr)
        if recipe.automatic:
            from assayd_trainer.auto import leaderboard, reason, train_automatically

            trained, searches = train_automatically(
                recipe, data, arguments.source, progress, arguments.time_budget, arguments.scheduler, started
            )
            sections, reasons = (
                list(map(leaderboard, searches)),
                {own.target: reason(own) for own in searches},
            )
        else:
            trained = training.train(recipe, data, arguments.source, progress)
            searches, sections, reasons = [], [], {}
        export(trained, arguments.output, sections=sections)
    print(f"Wrote calibration {trained.calibration.id} to {arguments.output}")
    for target in trained.calibration.targets:
        metrics = trained.calibration.metrics[target.name]
        errors = [
            f"{key.upper()} {metrics[key]:.4g}" for key in ("rmsec", "rmsecv", "rmsep") if key in metrics
        ]
        print(
            f"  {target.name}: {', '.join(errors)} {target.unit}".rstrip(),
            f"({metrics['rows']} training rows)",
        )
        if target.name in reasons:
            print(f"    {reasons[target.name]}")
    print(f"Report: {arguments.output / 'report.html'}", flush=True)
    if any(search.cut_short for search in searches):
        print("note: the time budget cut the search short.", file=sys.stderr)
    for text in warnings(trained):
        print(f"warning: {text}", file=sys.stderr)
