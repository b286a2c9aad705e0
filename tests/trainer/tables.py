"""Small training tables with a known truth, and recipes for them."""

import csv
from pathlib import Path

import numpy as np

from assayd.settings import convert
from assayd_trainer.dataset import load_dataset
from assayd_trainer.recipe import Recipe
from assayd_trainer.training import train


def mixtures(rows=40, channels=30, seed=0):
    """Spectra of three overlapping bands, and the amounts of the three."""
    generator = np.random.default_rng(seed)
    bands = np.exp(-(((np.linspace(0, 1, channels) - np.array([[0.3], [0.5], [0.7]])) / 0.15) ** 2))
    amounts = generator.uniform(1, 2, (rows, 3))
    spectra = 0.2 + amounts @ bands + generator.normal(0, 0.002, (rows, channels))
    return spectra, amounts + generator.normal(0, 0.01, amounts.shape)


def write_table(folder, spectra, **columns):
    """A table with the axis 1000, 1002, ... and, unless they are given, the ids s0, s1, ..."""
    columns = {"sample": [f"s{row}" for row in range(len(spectra))]} | columns
    with (folder / "table.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*columns, *range(1000, 1000 + 2 * spectra.shape[1], 2)])
        for *cells, spectrum in zip(*columns.values(), spectra.tolist(), strict=True):
            writer.writerow(["" if cell != cell else cell for cell in cells] + spectrum)
    return folder / "table.csv"


def usual_table(folder, rows=40, **columns):
    """Mixtures with the targets a and b."""
    spectra, amounts = mixtures(rows)
    return write_table(folder, spectra, **{"a": amounts[:, 0], "b": amounts[:, 1]} | columns)


def recipe_for(table, **keys):
    """Unless the keys say otherwise: the target a, no steps, five folds."""
    usual = {"data": table, "targets": ["a"], "folds": 5} | ({} if "member" in keys else {"steps": []})
    return convert(
        {key: value for key, value in (usual | keys).items() if value is not None}, Recipe, "recipe.toml"
    )


def dataset(table, **keys):
    return load_dataset(recipe_for(table, **keys))


def training(table, **keys):
    recipe = recipe_for(table, **keys)
    return train(recipe, load_dataset(recipe), Path("recipe.toml"))
