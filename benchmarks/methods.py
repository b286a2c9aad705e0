"""The classical methods and the networks: `python -m benchmarks.methods [tecator] [orders] [speed]`."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ikpls.numpy import PLS as ImprovedKernelPLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from assayd.arrays import Matrix
from assayd.calibration.folds import Folds, make_folds
from assayd.settings import convert
from assayd.spectra import read_table
from assayd_trainer.dataset import load_dataset
from assayd_trainer.methods.pls import PLS
from assayd_trainer.recipe import Recipe
from assayd_trainer.training import train
from benchmarks.common import data, print_table, race

Rows = Iterator[list[object]]

COUNTS = range(1, 26)


def run(table: str, target: str, **keys: Any) -> tuple[dict[str, Any], Any, float]:
    """A recipe's metrics, its resolved member and the CPU seconds that it took."""
    recipe = convert({"data": data(table), "targets": [target], **keys}, Recipe, "recipe")
    start = time.process_time()
    training = train(recipe, load_dataset(recipe), Path("recipe"))
    return training.calibration.metrics[target], training.choices[0].recipe, time.process_time() - start


def tecator() -> None:
    def rows() -> Rows:
        cases = [(name, 0) for name in ("cls", "pcr", "pls", "rbf", "ann")]
        for name, seed in cases + [("pc-ann", seed) for seed in range(5)]:
            metrics, _, seconds = run("tecator", "fat", model={"name": name}, seed=seed)
            yield [name, seed, metrics["rmsecv"], metrics["rmsep"], seconds]

    print("Tecator fat, with steps and settings chosen on the training rows\n")
    print_table(["Model", "Seed", "RMSECV", "RMSEP", "CPU seconds"], rows())


def orders() -> None:
    def rows() -> Rows:
        for target in ("viscosity", "density"):
            for label, deriv in (("integer", [0, 1, 2]), ("fractional", "auto")):
                step = {"name": "savgol", "window": [7, 11, 15, 21, 31], "polyorder": [2, 3], "deriv": deriv}
                metrics, member, _ = run("diesel", target, steps=[step], model={"name": "pls"})
                chosen = [member.steps[0][key] for key in ("deriv", "window", "polyorder")]
                errors = metrics["rmsecv"], metrics["rmsep"]
                yield [target, label, *chosen, member.model["components"], *errors]

    print("Diesel, PLS after Savitzky-Golay, everything chosen on the training rows\n")
    print_table(["Target", "Orders", "Order", "Window", "Degree", "Components", "RMSECV", "RMSEP"], rows())


def _ours(spectra: Matrix, references: Matrix, folds: Folds) -> object:
    return list(PLS().trials(spectra, references, folds))


def _grid_search(spectra: Matrix, references: Matrix, folds: Folds) -> object:
    grid, scoring = {"n_components": COUNTS}, "neg_mean_squared_error"
    search = GridSearchCV(PLSRegression(scale=False), grid, scoring=scoring, cv=folds, refit=False)
    return search.fit(spectra, references)


def _ikpls(spectra: Matrix, references: Matrix, folds: Folds) -> None:
    model = ImprovedKernelPLS(1 if len(spectra) < spectra.shape[1] else 2, scale_X=False, scale_Y=False)
    for fitted, held in folds:
        model.fit(spectra[fitted], references[fitted], COUNTS[-1])
        model.predict(spectra[held])


def _speed_cases() -> Iterator[tuple[str, Matrix, Matrix]]:
    for name, target in (("corn m5", "protein"), ("tecator", "fat"), ("nirsoil", "Nt")):
        table = read_table(data(name))
        known = np.isfinite(table.numbers(target))
        spectra, references = table.spectra[known], table.numbers(target)[known, None]
        yield name, spectra, references
    generator = np.random.default_rng(0)
    first, second = generator.integers(len(spectra), size=(2, 50_000))
    noisy = (spectra[first] + spectra[second]) / 2 + generator.normal(0, 1e-4, (len(first), spectra.shape[1]))
    yield "noisy mixtures of nirsoil", noisy, (references[first] + references[second]) / 2


def speed() -> None:
    def rows() -> Rows:
        for name, spectra, references in _speed_cases():
            folds = make_folds(np.arange(len(spectra)), most=len(spectra))
            runners = {"ours": _ours, "ikpls": _ikpls, "grid": _grid_search}
            if len(spectra) > 5000:  # it would take half an hour
                del runners["grid"]
            bound = {key: partial(runner, spectra, references, folds) for key, runner in runners.items()}
            seconds = race(bound, rounds=3 if spectra.size < 1e5 else 1)
            ratios = [
                seconds[key] / seconds["ours"] if key in seconds else "not run" for key in ("grid", "ikpls")
            ]
            yield [name, *spectra.shape, 1000 * seconds["ours"], *ratios]

    print("PLS cross-validation over 1 to 25 components and the same 10 folds\n")
    header = [
        "Data",
        "Rows",
        "Channels",
        "Milliseconds",
        "Times faster than GridSearchCV",
        "Than ikpls per fold",
    ]
    print_table(header, rows())


if __name__ == "__main__":
    parts = {"tecator": tecator, "orders": orders, "speed": speed}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
