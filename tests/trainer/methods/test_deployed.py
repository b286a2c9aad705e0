"""Each method from a recipe to a loaded calibration."""

from pathlib import Path

import numpy as np
import pytest

import assayd
from assayd_trainer import simulator
from assayd_trainer.dataset import load_dataset
from assayd_trainer.export import export
from assayd_trainer.recipe import read_recipe
from assayd_trainer.training import train
from tests.support import trained

FEW = {"hidden": 3, "committee": 2, "restarts": 1}
RECIPES = {
    "cls": {"model": {"name": "cls"}},
    "ils": {"model": {"name": "ils"}, "wavelengths": [394, 408, 465, 512, 575, 655, 722]},
    "pcr": {"model": {"name": "pcr", "count_by": "ind"}},
    "pls2": {"model": {"name": "pls", "joint": True}},
    "ann": {"model": {"name": "ann", "joint": True, "rank": 6, **FEW, "hidden": [4, 4]}},
    "pc-ann": {"model": {"name": "pc-ann", "components": 5, "relevance": False, **FEW}},
    "rbf": {"model": {"name": "rbf", "components": 5, "centers": 20}},
}
FINDINGS = {"cls": "Selectivity", "ils": "Residual outliers", "pcr": "Malinowski"}


def calibrate(folder, name, **more):
    simulator.write_standards(folder / "table.csv")
    recipe = {"data": folder / "table.csv", "targets": list(simulator.TARGETS), "steps": [], "folds": 4}
    return trained(folder / "c", **recipe, **RECIPES[name], **more)


@pytest.mark.parametrize("name", RECIPES)
def test_method_gives_quality_and_intervals_and_its_resolved_recipe_gives_it_again(tmp_path, name):
    export(calibrate(tmp_path, name), tmp_path / "c")
    linear = name in ("cls", "ils", "pcr", "pls2")
    assert (tmp_path / "c/coefficients.csv").exists() == linear != any((tmp_path / "c").glob("*.onnx"))
    assert FINDINGS.get(name, "RMSECV") in (tmp_path / "c/report.html").read_text(encoding="utf-8")

    calibration, generator = assayd.load(tmp_path / "c"), np.random.default_rng(5)
    amounts = generator.uniform(simulator.LOWEST, simulator.HIGHEST, (300, 3))
    spectra = simulator.measure(amounts, generator)
    results = calibration.predict_many(spectra)
    assert np.mean([result.quality == "good" for result in results]) > 0.85
    table = np.array([[(v.low, v.value, v.high) for v in result.values.values()] for result in results])
    assert np.mean((table[..., 0] <= amounts) & (amounts <= table[..., 2])) > 0.88
    assert ((table[..., 1] - amounts).std(axis=0) < 0.15 * amounts.std(axis=0)).all()
    assert calibration.predict(simulator.with_bubble(spectra[0])).quality == "uncertain"
    assert calibration.predict(spectra[0] * np.nan).quality == "bad"

    resolved = read_recipe(tmp_path / "c/recipe.toml")
    assert train(resolved, load_dataset(resolved), Path("recipe.toml")).calibration.id == calibration.id


def test_recipes_seed_reaches_the_network(tmp_path):
    first, again, other = (calibrate(tmp_path, "pc-ann", seed=seed).calibration for seed in (1, 1, 2))
    assert first.id == again.id
    assert first.definition.members[0].model.graph != other.definition.members[0].model.graph
