"""Tables are looked up in the cheapest way."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_text import floats, with_weights


@pytest.fixture
def graph_of(run_model, tmp_path):
    """graph_of(model, **inputs) compares the model with the reference, and returns its optimised graph."""

    def call(model, **inputs):
        [found] = run_model(model, inputs, ["--dump-code", "relay"])
        [expected] = ReferenceEvaluator(model).run(None, inputs)
        np.testing.assert_allclose(found, expected, atol=2e-5 * abs(expected).max(), strict=True)
        return (tmp_path / "module.tar.relay").read_text()

    return call


@pytest.mark.parametrize(("labels", "is_one_hot"), [(np.arange(9), True), (np.arange(9) // 2, False)])
def test_a_one_hot_matrix_times_a_table_is_a_gather(graph_of, labels, is_one_hot):
    text = """(int64[6, 1] x) => (float[6, 20] y) {
        same = Equal(x, labels)  hot = Cast<to = 1>(same)  y = MatMul(hot, w) }"""
    x = np.array([[0], [8], [3], [9], [-1], [2**40]])
    assert ("contract" not in graph_of(with_weights(text, labels=labels, w=floats(9, 20)), x=x)) == is_one_hot


def test_a_bias_at_constant_indices_is_gathered_when_compiling(graph_of):
    text = """(float[4, 30, 30] x) => (float[4, 30, 30] y) {
        bias = Gather<axis = 1>(table, at)  y = Add(x, bias) }"""
    at = abs(np.arange(30)[:, None] - np.arange(30))
    assert "index(" not in graph_of(with_weights(text, table=floats(4, 30), at=at), x=floats(4, 30, 30))
