"""When the backend compiles. What it computes is for test_onnx_nodes.py."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx_text import floats, parse

import ingot
from ingot import _package, backend

X = floats(2, 3)
SUM = """(float[n,3] x, int64[1] given, int64[1] repeats) => (float[?,?] y) {
  axes = Abs(given)
  total = ReduceSum(x, axes)
  y = Expand(total, repeats)
}"""


@pytest.fixture
def compilations(monkeypatch):
    done = []
    original = _package.compile
    monkeypatch.setattr(_package, "compile", lambda *a, **k: done.append(original(*a, **k)) or done[-1])
    return done


def test_an_ordinary_model_is_compiled_once(compilations):
    prepared = backend.prepare(parse("(float[n,3] x) => (float[n,3] y) { y = Neg(x) }"), threads=1)
    assert_array_equal(prepared.run(X)["y"], -X)
    assert_array_equal(prepared.run({"x": X[:1]})[0], -X[:1])
    assert len(compilations) == 1


def test_each_value_of_an_axis_is_compiled_once(compilations):
    prepared = backend.prepare(parse(SUM))
    for axis, scale in [(0, 1), (1, 1), (0, 2), (1, 4)]:
        (y,) = prepared.run([X * scale, np.array([axis]), np.array([1])])
        np.testing.assert_allclose(y, (X * scale).sum(axis, keepdims=True), rtol=1e-6)
    assert prepared.fixed_inputs == {"given"}
    assert len(compilations) == 2


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([X, np.array([0], np.int32), np.array([1])], "'given' is int32"),
        ([X.T, np.array([0]), np.array([1])], r"'x' has shape \[3, 2\]"),
        ([X, np.array([2]), np.array([1])], "axis"),
        ([X], "3 inputs"),
        ({"x": X}, "has the inputs"),
    ],
)
def test_wrong_inputs_are_refused(inputs, message):
    with pytest.raises(ingot.Error, match=message):
        backend.run_model(parse(SUM), inputs)


def test_what_no_input_can_mend_is_refused_at_once():
    with pytest.raises(ingot.Error, match=r"local\.Frobnicate"):
        backend.prepare(parse("(float[n] x) => (float[n] y) { y = local.Frobnicate(x) }"))
    with pytest.raises(ingot.Error, match="CUDA"):
        backend.prepare(parse(SUM), "CUDA")


def test_one_node():
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert_array_equal(backend.run_node(node, [X, np.float32(0)])[0], np.minimum(X, 0))


def test_empty_sequences_and_optionals():
    prepared = backend.prepare(
        parse("(optional(seq(float[2,3])) x) => (optional(seq(float[2,3])) y) { y = Identity(x) }")
    )
    assert prepared.run([None])[0] is None
    assert prepared.run([[]])[0] == []
    assert_array_equal(prepared.run([[X, -X]])[0], [X, -X])
