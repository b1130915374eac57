"""The onnx package's node cases, under its own runner. Each passes, or is listed in onnx_refusals.txt."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

import ingot

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # the cases' references overflow on purpose
    CASES = {case.name.removeprefix("test_"): case for case in load_model_tests(kind="node")}
RUNNER = BackendTest(ingot.backend, __name__).test_cases["OnnxBackendNodeModelTest"]()
RUNNER.__test__ = False

LINES = Path(__file__).with_name("onnx_refusals.txt").read_text().splitlines()
REFUSALS = dict(line.split(maxsplit=1) for line in LINES if line and not line.startswith("#"))

# The inputs that give only sizes. The cases feed them at run time, and most models hold them as constants.
SIZE_INPUTS = {
    "ConstantOfShape": [0],
    **{name: [1] for name in ("Expand", "OneHot", "Pad", "Reshape", "Split", "Tile")},
    "Range": [0, 1, 2],
    "Slice": [1, 2],
}


def refusal_of(name):
    return next((pattern for pattern in REFUSALS if re.fullmatch(pattern, name)), None)


def evaluate(model, inputs):
    return ReferenceEvaluator(model).run(
        None, dict(zip((x.name for x in model.graph.input), inputs, strict=True))
    )


def as_the_graph_says(case, inputs, outputs):
    BackendTest.assert_similar_outputs(evaluate(case.model, inputs), outputs, case.rtol, case.atol)


def within_two_ulps(case, inputs, outputs):
    np.testing.assert_array_max_ulp(outputs[0], case.data_sets[0][1][0], maxulp=2)


def without_the_overhang(case, inputs, outputs):
    """The case has no padding, so there is nothing else to count."""
    twin = CASES[case.name.removeprefix("test_").replace("include_pad_is_1", "include_pad_is_0")]
    BackendTest.assert_similar_outputs(ingot.backend.run_model(twin.model, inputs), outputs, 0, 0)


def element_by_element(case, inputs, outputs):
    BackendTest.assert_similar_outputs(case.data_sets[0][1][0], outputs[0], case.rtol, case.atol)


def in_double_precision(case, inputs, outputs):
    exact = evaluate(case.model, [x.astype(np.float64) if x.dtype == np.float32 else x for x in inputs])
    np.testing.assert_allclose(outputs[0], exact[0], case.rtol, case.atol)


def as_often_as_likely(case, inputs, outputs):
    """The expansion gives 1 where a draw is greater than the input, which is the opposite of Bernoulli."""
    prepared = ingot.backend.prepare(case.model)
    rates = np.mean([prepared.run(inputs)[0] for _ in range(2000)], axis=0)
    np.testing.assert_allclose(rates, 1 - inputs[0] if "expanded" in case.name else inputs[0], atol=0.04)


def dropped_or_scaled(case, inputs, outputs):
    x, ratio, _ = inputs
    kept = outputs[-1] != 0
    np.testing.assert_allclose(outputs[0], x * kept / (1 - ratio), case.rtol)
    assert kept.mean() == pytest.approx(1 - ratio, abs=0.2)


OTHER_CHECKS = {
    check.__name__: check
    for check in (
        as_the_graph_says,
        as_often_as_likely,
        dropped_or_scaled,
        in_double_precision,
        within_two_ulps,
        without_the_overhang,
        element_by_element,
    )
}


@pytest.mark.parametrize("name", CASES)
def test_node_case(name):
    run = getattr(RUNNER, f"test_{name}_cpu")
    listed = REFUSALS.get(refusal_of(name))
    if listed is None:
        run()
    elif listed in OTHER_CHECKS:
        with pytest.raises((AssertionError, TypeError), match=r"Not equal to tolerance|Unable to compare"):
            run()
        inputs = CASES[name].data_sets[0][0]
        OTHER_CHECKS[listed](CASES[name], inputs, ingot.backend.run_model(CASES[name].model, inputs))
    else:
        with pytest.raises(ingot.Error, match=listed):
            run()


def test_each_listed_refusal_has_a_case():
    assert set(REFUSALS) - set(map(refusal_of, CASES)) == set()


def test_at_least_92_percent_pass():
    assert sum(refusal_of(name) is None for name in CASES) >= 0.92 * len(CASES)


def size_inputs(case):
    (node, *others) = case.model.graph.node
    positions = [] if others else SIZE_INPUTS.get(node.op_type, [])
    return {name for k, name in enumerate(node.input) if k in positions}


@pytest.mark.parametrize(
    "name", [name for name in CASES if size_inputs(CASES[name]) and not refusal_of(name)]
)
def test_sizes_may_be_data_or_constants(name):
    case = CASES[name]
    sizes = size_inputs(case)
    values, expected = case.data_sets[0]
    inputs = {port.name: value for port, value in zip(case.model.graph.input, values, strict=True)}
    for constants in (set(), sizes):
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        model.graph.initializer.extend(numpy_helper.from_array(inputs[size], size) for size in constants)
        prepared = ingot.backend.prepare(model)
        outputs = prepared.run({name: value for name, value in inputs.items() if name not in constants})
        BackendTest.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
        assert not prepared.fixed_inputs & sizes
