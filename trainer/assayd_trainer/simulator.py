"""A simulated UV-Vis analyzer for cobalt, nickel and chromium in solution. None of it is measured data."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from assayd.arrays import Matrix, Vector

AXIS: Vector = np.arange(350.0, 751.0, 2.0)  # nm
TARGETS = ("Co", "Ni", "Cr")
UNIT = "g/L"
LOWEST, HIGHEST = np.array([0.5, 0.5, 0.2]), np.array([9.0, 9.0, 2.5])

# Each ion's bands as (centre in nm, width in nm, absorbance per g/L), near those of the aqua complexes.
_BANDS = (
    [(512, 28, 0.075), (465, 24, 0.035)],
    [(394, 18, 0.085), (655, 30, 0.026), (722, 32, 0.032)],
    [(408, 30, 0.29), (575, 40, 0.25)],
)
_STRAY_LIGHT = 0.01
_NOISE = 5e-4


def _band(centre: float | Matrix, width: float) -> Matrix:
    band: Matrix = np.exp(-0.5 * ((AXIS - centre) / width) ** 2)
    return band


def measure(concentrations: Matrix, generator: np.random.Generator) -> Matrix:
    """Absorbance spectra for rows of concentrations.

    They are not quite linear: bands shift as the solution thickens, and stray light flattens high peaks.
    """
    rows = len(concentrations)
    shift = 0.15 * concentrations.sum(axis=1, keepdims=True)
    absorbance = generator.normal(0.02, 0.005, (rows, 1)) * (AXIS / 500) ** -1.5
    for amount, bands in zip(concentrations.T, _BANDS, strict=True):
        for centre, width, height in bands:
            absorbance = absorbance + height * amount[:, None] * _band(centre + shift, width)
    seen = -np.log10((10**-absorbance + _STRAY_LIGHT) / (1 + _STRAY_LIGHT))
    spectra: Matrix = seen + generator.normal(0, _NOISE, seen.shape)
    return spectra


def with_bubble(spectrum: Vector) -> Vector:
    """The spectrum with a bubble in the cell, which shortens the path, scatters light and adds fringes."""
    disturbed: Vector = 0.8 * spectrum + 0.25 + 0.02 * np.sin(AXIS / 7)
    return disturbed


def standards(count: int, seed: int = 0) -> tuple[Matrix, Matrix]:
    """Spectra and concentrations of random mixtures over the analyzer's range."""
    generator = np.random.default_rng(seed)
    concentrations = generator.uniform(LOWEST, HIGHEST, (count, len(TARGETS)))
    return measure(concentrations, generator), concentrations


def process(count: int, seed: int = 1) -> tuple[Matrix, Matrix]:
    """Spectra and concentrations of a process that wanders slowly within the range."""
    swing = np.sin(np.arange(count)[:, None] / [23.0, 37.0, 17.0] + [0, 2, 4])
    concentrations = LOWEST + (HIGHEST - LOWEST) * (0.5 + 0.3 * swing)
    return measure(concentrations, np.random.default_rng(seed)), concentrations


def write_table(
    path: Path, axis: Vector, spectra: Matrix, columns: Mapping[str, Sequence[object] | Vector]
) -> None:
    """Write spectra as a training table, after the given columns; NaN in those leaves the cell empty."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*columns, *(f"{position:.10g}" for position in axis)])
        for spectrum, *cells in zip(spectra, *columns.values(), strict=True):
            writer.writerow([*("" if cell != cell else cell for cell in cells), *spectrum.tolist()])


def write_standards(path: Path, count: int = 120, seed: int = 0) -> None:
    """Write a table of simulated standards."""
    spectra, concentrations = standards(count, seed)
    ids = [f"standard-{number}" for number in range(1, count + 1)]
    write_table(path, AXIS, spectra, {"sample": ids} | dict(zip(TARGETS, concentrations.T, strict=True)))
