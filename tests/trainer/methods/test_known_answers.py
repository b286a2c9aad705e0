"""Published answers, to their printed digits."""

import json

import numpy as np
import pytest

from assayd.spectra import read_table
from assayd_trainer import CLS, ILS, PCR, PLS
from tests.support import assayd, shared, trained

MIXTURES = {
    "pcr": (PCR(5, center=False), [[2.0518, 0.29404], [6.1337, 0.84443]]),
    "ils": (ILS(center=False), [[2.0724, 0.23984], [6.1401, 0.88049]]),
}
GASOLINE = {1: 1.1696, 2: 0.2445, 3: 0.2341, 4: 0.3287}


def five_digits(numbers):
    return [[float(f"{number:.5g}") for number in row] for row in numbers]


@pytest.fixture
def mixtures():
    table = read_table(shared("data/two_component/mixtures.csv"))
    return table.spectra, np.column_stack([table.numbers("a"), table.numbers("b")])


@pytest.mark.parametrize("name", MIXTURES)
def test_two_components_from_the_estimator(mixtures, name):
    (spectra, references), (estimator, expected) = mixtures, MIXTURES[name]
    assert five_digits(estimator.fit(spectra[:10], references[:10]).predict(spectra[10:])) == expected


@pytest.mark.parametrize(("name", "more"), [("pcr", "components = 5"), ("ils", "")])
def test_two_components_from_the_command_line(tmp_path, name, more):
    data = shared("data/two_component/mixtures.csv")
    recipe = f"data = '{data}'\ntargets = ['a', 'b']\n[model]\nname = '{name}'\ncenter = false\n{more}\n"
    (tmp_path / "recipe.toml").write_text(recipe)
    assayd("train", tmp_path / "recipe.toml", "-o", tmp_path / "c")
    results = map(json.loads, assayd("predict", tmp_path / "c", data, "--json").stdout.splitlines()[10:])
    values = [[result["values"][target]["value"] for target in "ab"] for result in results]
    assert five_digits(values) == MIXTURES[name][1]


def test_cls_finds_the_known_pure_spectra_and_exports_their_inverse(mixtures, tmp_path):
    spectra, references = mixtures
    found = CLS(center=False).sensitivities(spectra[:10], references[:10])
    assert five_digits(found[:, :1]) == [[0.062962], [0.17678]]
    data = shared("data/two_component/mixtures.csv")
    trained(tmp_path / "c", data=data, targets=["a", "b"], model={"name": "cls", "center": False})
    table = np.loadtxt(tmp_path / "c/coefficients.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert not table[0].any()
    assert five_digits(np.linalg.pinv(table[1:])[:, :1]) == [[0.062962], [0.17678]]


@pytest.mark.parametrize("components", GASOLINE)
def test_gasoline_errors_are_those_of_r(tmp_path, components):
    data, model = shared("data/gasoline/gasoline.csv"), {"name": "pls", "components": components}
    training = trained(tmp_path / "c", data=data, targets=["octane"], steps=[], model=model)
    assert round(training.calibration.metrics["octane"]["rmsep"], 4) == GASOLINE[components]
    train, test = training.data.train, training.data.test
    errors = PLS(components).fit(train.spectra, train.references).predict(test.spectra) - test.references
    assert round(np.sqrt(np.mean(errors**2)), 4) == GASOLINE[components]


def test_pc_ann_reaches_the_published_error_on_tecator_fat(tmp_path):
    data = shared("data/tecator/tecator.csv")
    training = trained(tmp_path / "c", data=data, targets=["fat"], model={"name": "pc-ann"})
    assert training.calibration.metrics["fat"]["rmsep"] <= 0.52
    (sweep,) = training.choices[0].findings
    assert [size for size, _ in sweep.rows] == [1, 2, 3, 5, 8]
