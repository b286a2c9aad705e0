import numpy as np
import pytest

from assayd.errors import AssaydError
from assayd_trainer.chains import candidate_chains, describe
from assayd_trainer.recipe import MemberRecipe
from tests.support import shared, trained


def chains(**member):
    return candidate_chains(MemberRecipe(**member), 100)


def test_open_order_runs_in_tenths_up_to_the_polynomial_degree():
    found = chains(steps=[{"name": "savgol", "polyorder": 1, "Deriv": "Auto"}])
    assert [steps[0].deriv for steps in found] == pytest.approx(np.linspace(0, 1, 11))


def test_open_step_order_leaves_a_leading_cut_in_place():
    steps = [{"name": "range", "low": 900}, {"name": "snv"}, {"name": "detrend"}]
    assert list(map(describe, chains(steps=steps, step_order="auto"))) == [
        "range (low 900), then snv, then detrend (degree 2)",
        "range (low 900), then detrend (degree 2), then snv",
    ]


def test_wrapped_network_gets_no_steps_that_the_recipe_does_not_give():
    assert chains(model={"name": "onnx"}) == [()]


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ({"steps": [{"name": "snv"}] * 8, "step_order": "auto"}, "at most 500"),
        ({"steps": [{"name": "savgol", "window": []}]}, "step 1: give each setting a value"),
        ({"steps": [{"name": "snv"}, {"name": "savgoll"}]}, 'step 2: .*Did you mean "savgol"'),
        ({"steps": [{"name": "transfer"}]}, 'unknown name "transfer"'),
    ],
)
def test_unusable_steps_are_refused(member, message):
    with pytest.raises(AssaydError, match=message):
        chains(**member)


def test_cross_validation_puts_the_derivative_before_snv_on_wheat(tmp_path):
    steps = [{"name": "snv"}, {"name": "savgol", "window": 11, "polyorder": 2, "deriv": 2}]
    data = shared("data/wheat_kernels/wheat_kernels.csv")
    training = trained(tmp_path / "c", data=data, targets=["protein"], steps=steps, step_order="auto")
    assert [step["name"] for step in training.recipe.steps] == ["savgol", "snv"]
    assert training.calibration.metrics["protein"]["rmsep"] < 0.45


def test_fractional_order_with_the_least_error_is_chosen(tmp_path):
    steps = [{"name": "savgol", "window": 15, "deriv": "auto"}]
    training = trained(
        tmp_path / "c", data=shared("data/diesel/diesel.csv.gz"), targets=["density"], steps=steps
    )
    errors = {steps[0].deriv: error for steps, error in training.choices[0].chains}
    assert len(errors) == 21
    assert training.recipe.steps[0]["deriv"] == min(errors, key=errors.get)
