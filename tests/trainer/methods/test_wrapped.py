import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from sklearn.utils.estimator_checks import check_estimator

from assayd.errors import AssaydError
from assayd_trainer import ONNX, PLS, SNV, simulator
from tests.support import assayd

GENERATOR = np.random.default_rng(0)
SPECTRA, WEIGHTS = GENERATOR.normal(size=(300, 6)), GENERATOR.normal(size=(6, 2))


def save(path, nodes, shape=("rows", 6), dtype=np.float32, outputs=("y",), opset=17, **constants):
    """A graph from (operator, inputs, result[, attributes]), at onnx's own, too new, IR version."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    tensors = [
        numpy_helper.from_array(
            np.asarray(value, dtype if np.asarray(value).dtype.kind == "f" else None), name
        )
        for name, value in constants.items()
    ]
    graph = helper.make_graph(
        [helper.make_node(op, ins.split(), out.split(), **dict(*more)) for op, ins, out, *more in nodes],
        "test",
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        tensors,
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path


def linear(path, **options):
    return save(path, [("Reshape", "x s", "f"), ("MatMul", "f w", "y")], s=[-1, 6], w=WEIGHTS, **options)


def wrapped(path, targets=2, **settings):
    return ONNX(path, **settings).fit(SPECTRA, np.zeros((len(SPECTRA), targets))).predict(SPECTRA)


@pytest.mark.parametrize(
    "shape",
    [
        ("n", 6),
        ("n", 1, 6),
        ("n", 6, 1),
        ("n", 1, 1, 6),
        ("n", 1, "c"),
        ("n", "c"),
        (1, 6),
        (1, 1, 6),
        (7, 6),
        (6,),
        None,
    ],
)
def test_usual_input_shapes_are_fed(tmp_path, shape):
    np.testing.assert_allclose(
        wrapped(linear(tmp_path / "n.onnx", shape=shape)), SPECTRA @ WEIGHTS, atol=1e-5
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float16, 0.02)])
def test_input_is_given_in_the_networks_number_type(tmp_path, dtype, tolerance):
    np.testing.assert_allclose(
        wrapped(linear(tmp_path / "n.onnx", dtype=dtype)), SPECTRA @ WEIGHTS, atol=tolerance
    )


def test_several_outputs_are_joined_or_one_is_picked(tmp_path):
    nodes = [("MatMul", "x v", "first"), ("MatMul", "x w", "second")]
    path = save(tmp_path / "n.onnx", nodes, outputs=("first", "second"), v=WEIGHTS[:, 0], w=WEIGHTS[:, 1:])
    np.testing.assert_allclose(wrapped(path), SPECTRA @ WEIGHTS, atol=1e-5)
    np.testing.assert_allclose(wrapped(path, 1, output="second"), SPECTRA @ WEIGHTS[:, 1:], atol=1e-5)
    with pytest.raises(AssaydError, match="Choose from: first, second"):
        wrapped(path, output="third")


def external(path, in_attribute=False):
    model = onnx.load(linear(path))
    if in_attribute:
        model.graph.node.insert(
            0, helper.make_node("Constant", [], ["w"], value=model.graph.initializer.pop())
        )
        model.graph.initializer[0].CopyFrom(helper.make_tensor("s", onnx.TensorProto.INT64, [2], [-1, 6]))
    options = {"location": "weights.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **options)


BAD = {
    "cannot be opened": lambda path: None,
    "not an ONNX model": lambda path: path.write_bytes(b"PK\x03\x04 a PyTorch checkpoint"),
    "is not an ONNX": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(linear(path).read_bytes()[:90]),
    "external file": external,
    "weights in an external": lambda path: external(path, in_attribute=True),
    "opset 20": lambda path: linear(path, opset=99),
    "standard operators": lambda path: save(path, [("Invented", "x", "y")]),
    r"shape \(any, 1, 9\), but spectra have 6": lambda path: linear(path, shape=("n", 1, 9)),
    "floating-point": lambda path: linear(path, dtype=np.int64),
    "gives 6 numbers for a spectrum, but `targets` names 2": lambda path: save(path, [("Abs", "x", "y")]),
    "fails on spectra of 6": lambda path: save(path, [("MatMul", "x w", "y")], ("n", "c"), w=np.ones((9, 2))),
    "not finite": lambda path: save(path, [("MatMul", "x w", "y")], w=WEIGHTS * np.nan),
    "evaluation mode": lambda path: save(
        path, [("MatMul", "x w", "f"), ("Softmax", "f", "y", {"axis": 0})], w=WEIGHTS
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_file_is_refused_by_name(tmp_path, message):
    BAD[message](tmp_path / "n.onnx")
    with pytest.raises(AssaydError, match=rf"(?s)n\.onnx: .*{message}"):
        wrapped(tmp_path / "n.onnx")


@pytest.mark.filterwarnings("ignore")
def test_wrapper_passes_scikit_learns_checks_where_its_network_suits_the_data(tmp_path):
    path = save(tmp_path / "n.onnx", [("ReduceMean", "x", "y", {"axes": [1]})], ("n", "c"), np.float64)
    check_estimator(ONNX(path), expected_failed_checks={"check_regressor_multioutput": "it has one output"})


def test_convolutional_network_gets_the_steps_the_domain_and_intervals(tmp_path):
    generator = np.random.default_rng(1)
    amounts = generator.uniform(simulator.LOWEST, simulator.HIGHEST, (100, 3))
    prepared = SNV().fit_transform(simulator.measure(amounts, generator))
    fitted = PLS(6).fit(prepared, amounts[:, 0])
    nodes = [("Conv", "x k b", "c"), ("Flatten", "c", "y")]
    weights = {"k": fitted.coef_[None, None], "b": [fitted.intercept_]}
    network = save(tmp_path / "cnn.onnx", nodes, ("n", 1, len(simulator.AXIS)), **weights)
    simulator.write_standards(tmp_path / "table.csv")
    (tmp_path / "recipe.toml").write_text(
        'data = "table.csv"\ntargets = ["Co"]\nsteps = [{name = "snv"}]\n'
        'model = {name = "onnx", path = "cnn.onnx"}'
    )
    assayd("train", tmp_path / "recipe.toml", "-o", tmp_path / "c")
    network.unlink()
    spectrum = simulator.measure(np.array([[4.0, 4, 1]]), generator)[0]
    table = [simulator.AXIS, spectrum, simulator.with_bubble(spectrum)]
    np.savetxt(tmp_path / "new.csv", table, "%.8g", ",")
    lines = assayd("predict", tmp_path / "c", tmp_path / "new.csv", "--json").stdout.splitlines()
    usual, bubble = map(json.loads, lines)
    value = usual["values"]["Co"]
    assert value["value"] == pytest.approx(fitted.predict(SNV().fit_transform(spectrum[None]))[0], abs=1e-4)
    assert value["low"] < 4 < value["high"]
    assert (usual["quality"], bubble["quality"]) == ("good", "uncertain")
