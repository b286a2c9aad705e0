"""What tests in every folder need."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from assayd.calibration import write_calibration

ROOT = Path(__file__).parent.parent


def shared(relative):
    """A path in the public data that lies beside the checkout; the test is skipped without it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def program(name):
    """The path of a system program; the test is skipped without it."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def assayd(*words, status=0, **options):
    """Run the real command, and require an exit status and no traceback."""
    command = [sys.executable, "-m", "assayd", *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def trained(folder, **recipe):
    """Train from a recipe's keys, write the calibration to `folder`, and return the training."""
    from assayd.settings import convert
    from assayd_trainer.dataset import load_dataset
    from assayd_trainer.recipe import Recipe
    from assayd_trainer.training import train

    recipe = convert(recipe, Recipe, "recipe.toml")
    training = train(recipe, load_dataset(recipe), Path("recipe.toml"))
    write_calibration(training.calibration, folder)
    return training


def simulated_calibration(folder, model="pls", seed=0):
    """Write and return a calibration for the simulator's Co, Ni and Cr. Other seeds give other ids."""
    from assayd_trainer import simulator

    settings = {"pls": {"components": 6}, "lwpls": {"components": 6, "phi": 0.8, "rank": "full"}}[model]
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "standards.csv"
        simulator.write_standards(table, seed=seed)
        return trained(
            folder,
            data=table,
            targets=list(simulator.TARGETS),
            units=dict.fromkeys(simulator.TARGETS, simulator.UNIT),
            axis_unit="nm",
            kind="absorbance",
            steps=[],
            model={"name": model, **settings},
        ).calibration
