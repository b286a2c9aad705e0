"""A real fermentation, followed on-line by mid-infrared spectroscopy, as the chemotools package ships it.

The data are from Cabaneros Lopez et al., doi:10.1002/bit.27586.
"""

from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd_trainer.simulator import write_table

MINUTES_APART = 1.25
RECIPE = """\
data = "glucose-standards.csv"
targets = ["glucose"]
units = { glucose = "g/L" }
axis_unit = "cm-1"
steps = [
  { name = "range", low = 950, high = 1500 },
  { name = "linear-baseline" },
  { name = "savgol", window = 15, polyorder = 2, deriv = 1 },
]

[model]
name = "lwpls"
"""


@dataclass(frozen=True)
class Run:
    """The on-line spectra, and the glucose that HPLC found in samples drawn at the spectra `sampled`."""

    axis: Vector
    spectra: Matrix
    sampled: Indices
    glucose: Vector


def _numbers(name: str, header: bool = False) -> Matrix:
    # The package's own loaders need pandas.
    path = distribution("chemotools").locate_file(f"chemotools/datasets/data/{name}.csv")
    return np.loadtxt(str(path), delimiter=",", skiprows=int(not header), ndmin=2)


def load_run() -> Run:
    """The 1,629 spectra and 34 HPLC values."""
    table, hplc = _numbers("fermentation_spectra", header=True), _numbers("fermentation_hplc")
    sampled = np.rint(hplc[:, 0] * 60 / MINUTES_APART).astype(np.intp)
    return Run(table[0], table[1:], sampled, hplc[:, 1])


def write_recipe(folder: Path) -> Path:
    """Write the 21 standards and a recipe for them; returns the recipe's file."""
    table, glucose = _numbers("train_spectra", header=True), _numbers("train_hplc")[:, 0]
    ids = [f"standard-{number}" for number in range(1, len(glucose) + 1)]
    write_table(folder / "glucose-standards.csv", table[0], table[1:], {"sample": ids, "glucose": glucose})
    (folder / "glucose.toml").write_text(RECIPE, "utf-8")
    return folder / "glucose.toml"
