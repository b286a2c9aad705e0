"""`assayd train`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from assayd.errors import AssaydError


def train_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="RECIPE", help="a recipe (.toml)")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the calibration folder"
    )


def train(arguments: Namespace) -> None:
    from rich.console import Console
    from rich.text import Text

    from assayd.calibration.folder import require_replaceable
    from assayd_trainer import training
    from assayd_trainer.dataset import load_dataset
    from assayd_trainer.export import export
    from assayd_trainer.recipe import read_recipe

    require_replaceable(arguments.output)
    if arguments.source.suffix.casefold() != ".toml":
        raise AssaydError(f"{arguments.source} is not a recipe. Name a .toml file.")
    recipe = read_recipe(arguments.source)
    with Console(stderr=True).status("reading the data") as status:
        data = load_dataset(recipe)
        for note in data.notes:
            print(f"note: {note}", file=sys.stderr)
        trained = training.train(recipe, data, arguments.source, lambda doing: status.update(Text(doing)))
        export(trained, arguments.output)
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
