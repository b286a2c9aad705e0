"""The five wavelength selections against the full spectrum, on pure noise, and their time.

Every recipe is PLS with the preprocessing and the components left open, and seed 0.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from assayd_trainer import CARS
from assayd_trainer.dataset import load_dataset
from assayd_trainer.recipe import Recipe, recipe_text
from assayd_trainer.selection import SELECTORS
from assayd_trainer.training import train
from benchmarks.common import data, print_table, race

CASES = [("corn m5", "moisture"), ("corn m5", "protein"), ("wheat", "protein"), ("diesel", "viscosity")]
SEEDS = 5
VERDICTS = {"overfits": "overfits", "harms": "worse", "helps": "helps"}


def recipe_for(table, target, selection, **keys):
    return Recipe(data=table, targets=[target], selection=selection and {"name": selection}, **keys)


def trained(recipe):
    training = train(recipe, load_dataset(recipe), Path("benchmark"))
    return training.calibration.metrics[recipe.targets[0]], training.choices[0]


def comparison():
    for name, target in CASES:
        for selection in (None, *SELECTORS):
            start = time.process_time()
            metrics, choice = trained(recipe_for(data(name), target, selection))
            seconds, study = time.process_time() - start, choice.study
            own = study.selection.chosen.error if study else ""
            verdict = next(
                (word for key, word in VERDICTS.items() if getattr(study, key, False)), "about as well"
            )
            errors = own, metrics["rmsecv"], metrics["rmsep"]
            kept = len(choice.preparation.axis)
            yield f"{name} {target}", selection or "none", kept, *errors, verdict if study else "", seconds


def by_seed():
    for selection in ("cars", "scars"):
        runs = [
            trained(recipe_for(data("corn m5"), "moisture", selection, seed=seed)) for seed in range(SEEDS)
        ]
        errors = [metrics["rmsep"] for metrics, _ in runs]
        exact = sum(choice.study.wavelengths.tolist() == [1908, 2108] for _, choice in runs)
        yield selection, statistics.median(errors), max(errors), f"{exact} of {SEEDS}"


def on_noise(scratch):
    tables = [scratch / f"noise-{seed}.csv" for seed in range(SEEDS)]
    for seed, table in enumerate(tables):
        header = ",".join(["y", *map(str, range(1000, 1500))])
        np.savetxt(
            table, np.random.default_rng(seed).normal(size=(60, 501)), "%.5f", ",", header=header, comments=""
        )
    for selection in SELECTORS:
        runs = [trained(recipe_for(table, "y", selection)) for table in tables]
        own = [choice.study.selection.chosen.error / choice.study.error_of_mean for _, choice in runs]
        reported = [metrics["rmsecv"] / choice.study.error_of_mean for metrics, choice in runs]
        said = sum(choice.study.overfits for _, choice in runs)
        yield (
            selection,
            statistics.median(own),
            statistics.median(reported),
            min(reported),
            f"{said} of {SEEDS}",
        )


def cars_time(scratch):
    recipe = recipe_for(data("corn m5"), "moisture", "cars")
    rows = load_dataset(recipe).train
    (scratch / "cars.toml").write_text(recipe_text(recipe))
    command = [sys.executable, "-m", "assayd", "train", scratch / "cars.toml", "-o", scratch / "cars"]
    runners = {
        "One selection": lambda: CARS().fit(rows.spectra, rows.references),
        "Training, with the selection repeated in 10 folds": lambda: trained(recipe),
        "`assayd train`, with start-up and the report": lambda: subprocess.run(
            command, check=True, capture_output=True
        ),
    }
    return race(runners, rounds=3).items()


def main():
    header = [
        "Data",
        "Selection",
        "Wavelengths",
        "Its own RMSECV",
        "Reported RMSECV",
        "RMSEP",
        "Verdict",
        "CPU, s",
    ]
    print_table(header, comparison())
    print("Corn m5 moisture, over seeds\n")
    print_table(["Selection", "Median RMSEP", "Worst RMSEP", "Exactly 1908 and 2108 nm"], by_seed())
    with tempfile.TemporaryDirectory() as scratch:
        print("Pure noise, 60 rows and 500 channels; errors as fractions of that of predicting the mean\n")
        header = ["Selection", "Its own, median", "Reported, median", "Reported, least", "Said to overfit"]
        print_table(header, on_noise(Path(scratch)))
        print_table(["CARS on corn", "Seconds"], cars_time(Path(scratch)))


if __name__ == "__main__":
    main()
