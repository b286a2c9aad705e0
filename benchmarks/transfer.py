"""Calibration transfer: every method on corn, then the default on other pairs and simulated instruments.

Standards are drawn from the training rows, and errors are measured on the test rows. A ratio is the
transferred calibration's RMSEP over that of the same recipe trained on the second instrument.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from assayd.arrays import Matrix, Vector
from assayd.calibration import Calibration
from assayd.errors import AssaydError
from assayd.settings import convert
from assayd.spectra import Table, read_table
from assayd_trainer import simulator
from assayd_trainer.dataset import load_dataset
from assayd_trainer.recipe import Recipe
from assayd_trainer.training import train
from assayd_trainer.transfer import METHOD_NAMES, suggest_standards, transfer
from benchmarks.common import data, print_table

CORN = ("moisture", "oil", "protein", "starch")
DRAWS = 5
RECIPES: dict[str, dict[str, Any]] = {
    "tuned PLS": {"model": {"name": "pls"}},
    "PLS 10, raw": {"steps": [], "model": {"name": "pls", "components": 10}},
    "LWPLS": {
        "steps": [{"name": "snv"}, {"name": "savgol", "window": 11, "polyorder": 2, "deriv": 1}],
        "model": {"name": "lwpls", "components": 10, "phi": 1.0},
    },
}
_table = cache(read_table)


@cache
def _trained(path: Path, targets: tuple[str, ...], recipe: str) -> Calibration:
    settings = convert({"data": path, "targets": list(targets), **RECIPES[recipe]}, Recipe, recipe)
    return train(settings, load_dataset(settings), Path(recipe)).calibration


def _rows(table: Table, rows: list[int]) -> Table:
    own = {name: [getattr(table, name)[row] for row in rows] for name in ("ids", "cells", "places")}
    return replace(table, spectra=table.spectra[rows], **own)


class Trial:
    """One recipe on two instruments' tables of the same samples."""

    def __init__(self, primary: Path, secondary: Path, targets: tuple[str, ...], recipe: str) -> None:
        self.primary, self.secondary, self.targets = _table(primary), _table(secondary), targets
        self.calibration = _trained(primary, targets, recipe)
        sets = np.array(self.primary.words("set"))
        self.train, self.test = np.flatnonzero(sets == "train"), np.flatnonzero(sets == "test")
        self.references = np.column_stack([self.primary.numbers(name) for name in targets])[self.test]
        self.recalibrated = self.rmsep(_trained(secondary, targets, recipe))

    def _results(self, calibration: Calibration, table: Table) -> tuple[Matrix, Matrix]:
        """(value, low, high) by row and target, and whether each is good."""
        results = calibration.predict_many(table.spectra[self.test], table.axis)
        values = [[result.values[name] for name in self.targets] for result in results]
        numbers = np.array([[(own.value, own.low, own.high) for own in row] for row in values], dtype=float)
        return numbers, np.array([[own.quality == "good" for own in row] for row in values])

    def rmsep(self, calibration: Calibration) -> Vector:
        errors = self._results(calibration, self.secondary)[0][:, :, 0] - self.references
        return np.sqrt(np.mean(errors**2, axis=0))

    def draws(self, count: int, draws: int = DRAWS) -> list[list[int]]:
        return [np.random.default_rng(seed).permutation(self.train)[:count].tolist() for seed in range(draws)]

    def suggested(self, count: int) -> list[list[int]]:
        return [[self.primary.ids.index(name) for name in suggest_standards(self.calibration, count)]]

    def run(self, draws: list[list[int]], method: str = "auto") -> list[Calibration]:
        tables = [(_rows(self.primary, rows), _rows(self.secondary, rows)) for rows in draws]
        return [transfer(self.calibration, *pair, method).calibration for pair in tables]

    def ratios(self, calibrations: list[Calibration]) -> list[float]:
        """Each target's over all draws, their geometric mean, and the worst of any target and draw."""
        ratios = np.array([self.rmsep(own) for own in calibrations]) / self.recalibrated
        pooled = np.sqrt(np.mean(ratios**2, axis=0))
        return [*pooled.tolist(), float(np.exp(np.log(pooled).mean())), float(ratios.max())]

    def summary(self, draws: list[list[int]]) -> list[object]:
        start = time.process_time()
        calibrations = self.run(draws)
        seconds = (time.process_time() - start) / len(draws)
        shares = []
        for calibration in calibrations:
            numbers, good = self._results(calibration, self.secondary)
            held = (numbers[:, :, 1] <= self.references) & (self.references <= numbers[:, :, 2])
            shares.append([good.mean(), held.mean(), 1 - self._results(calibration, self.primary)[1].mean()])
        try:
            shifted: object = self.ratios(self.run(draws, "mean-shift"))[-2]
        except AssaydError:
            shifted = "refused"
        percents = [f"{share:.0%}" for share in np.mean(shares, axis=0)]
        return [*self.ratios(calibrations)[-2:], shifted, *percents, seconds]


def _corn(primary: str, secondary: str, recipe: str = "tuned PLS") -> Trial:
    return Trial(data(f"corn {primary}"), data(f"corn {secondary}"), CORN, recipe)


def _every_method() -> Iterator[list[object]]:
    trial = _corn("m5", "mp6")
    yield ["none", *trial.ratios([trial.calibration])]
    for method in (*METHOD_NAMES[1:], METHOD_NAMES[0]):
        yield [method, *trial.ratios(trial.run(trial.draws(20), method))]


def _other_cases() -> Iterator[list[object]]:
    for recipe in RECIPES:
        trial = _corn("m5", "mp6", recipe)
        yield ["m5 to mp6", recipe, 20, *trial.summary(trial.draws(20, 3))]
    trial = _corn("m5", "mp6")
    yield ["m5 to mp6", "tuned PLS", "20, suggested", *trial.summary(trial.suggested(20))]
    for count in (5, 10, 40):
        yield ["m5 to mp6", "tuned PLS", count, *trial.summary(trial.draws(count, 3))]
    for primary, secondary in (("m5", "mp5"), ("mp5", "mp6"), ("mp6", "m5")):
        trial = _corn(primary, secondary)
        yield [f"{primary} to {secondary}", "tuned PLS", 20, *trial.summary(trial.draws(20, 3))]


def _resampled(spectra: Matrix, positions: Vector) -> Matrix:
    return CubicSpline(simulator.AXIS, spectra, axis=1)(positions)


def _simulated(folder: Path) -> Iterator[list[object]]:
    axis, wavenumbers = simulator.AXIS, np.linspace(1e7 / 750, 1e7 / 350, 300)
    instruments: dict[str, tuple[Vector, Callable[[Matrix], Matrix]]] = {
        "offset and 8% gain": (axis, lambda own: 1.08 * own + 0.05 * np.sin(axis / 60)),
        "3 nm wavelength error": (axis, lambda own: _resampled(own, (axis + 3).clip(max=750))),
        "wider slit": (axis, lambda own: gaussian_filter1d(own, 3, axis=1, mode="nearest")),
        "cm-1, percent transmittance": (
            wavenumbers,
            lambda own: 100 * 10 ** -_resampled(own, 1e7 / wavenumbers),
        ),
        "400-650 nm only, offset": (
            axis[25:151],
            lambda own: own[:, 25:151] + 0.05 * np.sin(axis[25:151] / 60),
        ),
        "pixel numbers": (np.arange(1.0, 102.0), lambda own: own[:, ::2]),
    }
    spectra, amounts = simulator.standards(200)
    columns = {"sample": list(range(200)), "set": ["train"] * 100 + ["test"] * 100}
    columns |= dict(zip(simulator.TARGETS, amounts.T, strict=True))
    simulator.write_table(folder / "primary.csv", axis, spectra, columns)
    for number, (name, (own_axis, seen)) in enumerate(instruments.items()):
        path = folder / f"{number}.csv"
        simulator.write_table(
            path, own_axis, seen(simulator.measure(amounts, np.random.default_rng(1))), columns
        )
        trial = Trial(folder / "primary.csv", path, simulator.TARGETS, "PLS 10, raw")
        yield [name, "PLS 10, raw", 20, *trial.summary(trial.draws(20, 3))]


def main() -> None:
    print(f"Corn m5 to mp6, tuned PLS, {DRAWS} random draws of 20 standards: RMSEP over a recalibration's\n")
    print_table(["Method", *CORN, "Geometric mean", "Worst single"], _every_method())
    header = ["Recipe", "Standards", "Geometric mean", "Worst single", "Mean shift's mean", "Good"]
    header += ["In interval", "Wrong instrument flagged", "Seconds"]
    print("The default method, over 3 draws\n")
    print_table(["Corn", *header], _other_cases())
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Simulated instrument", *header], _simulated(Path(folder)))


if __name__ == "__main__":
    main()
