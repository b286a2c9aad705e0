import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from assayd_trainer.methods.base import Trial
from assayd_trainer.methods.pls import PLS
from assayd_trainer.optimism import of_choosing
from assayd_trainer.report.verdicts import warnings
from tests.support import shared
from tests.trainer.tables import mixtures, training, usual_table, write_table


def test_the_luckiest_of_equal_trials_is_scaled_back_to_their_true_error():
    stated, scaled = [], []
    for seed in range(10):
        errors = np.random.default_rng(seed).normal(size=(100, 30, 1))
        trials = [Trial.of(PLS(), 1, own, np.zeros((30, 1))) for own in errors]
        best = min(trials, key=lambda trial: trial.error)
        stated.append(best.error)
        scaled.append(best.error * of_choosing(trials, best, np.arange(30), seed))
    assert np.mean(stated) < 0.75 and np.mean(scaled) == pytest.approx(1, abs=0.1)


def test_a_recipe_that_leaves_nothing_open_is_not_scaled(tmp_path):
    assert training(usual_table(tmp_path), model={"name": "pls", "components": 5}).recipe.optimism == {}


def test_a_network_is_never_said_to_predict_better_than_it_fits():
    model = {"name": "rbf", "centers": 5, "components": 5}
    metrics = training(shared("data/two_component/mixtures.csv"), model=model, folds=10).calibration.metrics[
        "a"
    ]
    assert metrics["rmsecv"] > 0.99 * metrics["rmsec"]


def test_curved_model_on_two_levels_gets_a_warning_and_a_linear_one_none():
    table, curved = shared("data/two_component/mixtures.csv"), {"name": "lwpls", "phi": 0.5, "components": 2}
    assert "only 2 levels" in warnings(training(table, targets=["b"], model=curved))[0]
    assert not warnings(training(table, targets=["b"]))


def test_wrapped_network_that_learned_the_training_rows_gets_intervals_that_hold(tmp_path):
    spectra, amounts = mixtures(300)
    weights = np.linalg.lstsq(spectra[:35], amounts[:35, :1])[0]
    entry, exit = (helper.make_tensor_value_info(name, TensorProto.DOUBLE, None) for name in "xy")
    node, constant = helper.make_node("MatMul", ["x", "w"], ["y"]), numpy_helper.from_array(weights, "w")
    graph = helper.make_graph([node], "test", [entry], [exit], [constant])
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "n.onnx").write_bytes(network.SerializeToString())

    def wrapped(sets):
        table = write_table(tmp_path, spectra[: len(sets)], a=amounts[: len(sets), 0], set=sets)
        trained = training(table, model={"name": "onnx", "path": tmp_path / "n.onnx"})
        values = [each.values["a"] for each in trained.calibration.predict_many(spectra[100:])]
        return trained, np.mean(
            [v.low < true < v.high for v, true in zip(values, amounts[100:, 0], strict=True)]
        )

    assert wrapped(["train"] * 35 + ["test"] * 30)[1] > 0.9
    blind, coverage = wrapped(["train"] * 35)
    assert coverage < 0.7 and "too narrow" in warnings(blind)[0]
