"""The onnx package's own node cases, for each operator that ingot lists, through the command line."""

import re
import subprocess
import warnings

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

# Every case that is refused, by a pattern for its name, with what the message must say.
KNOWN_REFUSALS = {
    r"cast(like)?_.*(FLOAT[468]|INT[24])": "the element type",
    r"equal_string": "the element type string",
    r"identity_(opt|sequence)": "not a tensor",
    r"batchnorm_.*training_mode": "training mode",
    r"training_dropout(_default)?(_mask)?$": "training mode",
    r"maxpool_with_argmax": "output 1",
    r"resize_tf_crop_and_resize": "tf_crop_and_resize",
    r"not_[234]d": "opset 1",
    r"if_(opt|seq)": "SequenceConstruct",
    r"loop1[36]_seq": "Sequence",
    r"scan_sum": "opset 9",
}

# This case counts the part of a window that overhangs the padding. PyTorch and ONNX Runtime do not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

# The inputs that fix a shape, an axis or a mode. The cases feed them at run time, and real models do not.
COMPILE_TIME_INPUTS = {
    "ConstantOfShape": [0],
    "CumProd|CumSum|Expand|OneHot|Reduce.*|Reshape|Split|Squeeze|Tile|Unsqueeze|Upsample": [1],
    "Dropout": [1, 2],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
}

# Of those, the ones that give only sizes, and so may also come from data.
SIZE_INPUTS = {
    "ConstantOfShape": [0],
    "Expand|OneHot|Pad|Reshape|Split|Tile": [1],
    "Range": [0, 1, 2],
    "Slice": [1, 2],
}


def positions_in(table, node):
    return {
        k for pattern, positions in table.items() if re.fullmatch(pattern, node.op_type) for k in positions
    }


def supported_cases():
    listing = subprocess.run([PROGRAM, "list", "operators"], capture_output=True, text=True, check=True)
    operators = set(re.findall(r"\w+", listing.stdout))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    # An expanded case repeats another one with simpler operators.
    return [
        pytest.param(
            case,
            sizes_are_data,
            id=case.name.removeprefix("test_") + "_from_data" * sizes_are_data,
            marks=pytest.mark.xfail(case.name == DISPUTED, reason="disputed", strict=True),
        )
        for case in cases
        if "_expanded" not in case.name and all(node.op_type in operators for node in case.model.graph.node)
        for sizes_are_data in (False, True)
        if not sizes_are_data or positions_in(SIZE_INPUTS, case.model.graph.node[0])
    ]


def to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def prepare(case, sizes_are_data):
    """Returns the case's model, with compile-time inputs as initialisers, and its other inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs = {port.name: value for port, value in zip(model.graph.input, case.data_sets[0][0], strict=True)}
    for node in model.graph.node:
        fixed = positions_in(COMPILE_TIME_INPUTS, node) - positions_in(
            SIZE_INPUTS if sizes_are_data else {}, node
        )
        for position, name in enumerate(node.input):
            if position in fixed and name in inputs:
                model.graph.initializer.append(numpy_helper.from_array(to_array(inputs.pop(name)), name))
    return model, inputs


def carry_bfloat16_as_float32(model):
    """NumPy's files cannot hold bfloat16, so the model converts such inputs and outputs itself."""
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    for port in [*graph.input, *graph.output]:
        if port.type.tensor_type.elem_type != onnx.TensorProto.BFLOAT16 or port.name in constants:
            continue
        inner, outer = port.name, f"{port.name}_float32"
        if port in graph.input:
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [outer], [inner], to=onnx.TensorProto.BFLOAT16)
            )
        else:
            graph.node.append(onnx.helper.make_node("Cast", [inner], [outer], to=onnx.TensorProto.FLOAT))
        port.name = outer
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT


def is_bfloat16(array):
    return array.dtype.name == "bfloat16"


def assert_matches(case, outputs):
    for output, value in zip(outputs, case.data_sets[0][1], strict=True):
        expected = to_array(value)
        rtol = case.rtol
        if is_bfloat16(expected):
            expected, rtol = expected.astype(np.float32), 2**-6  # as in onnx's own runner
        assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(output, expected, rtol=rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize(("case", "sizes_are_data"), supported_cases())
def test_node_case(case, sizes_are_data, ingot, run_model, tmp_path):
    model, inputs = prepare(case, sizes_are_data)
    for pattern, message in KNOWN_REFUSALS.items():
        if re.match(f"test_{pattern}", case.name):
            onnx.save(model, tmp_path / "model.onnx")
            assert message in ingot("compile", "model.onnx", status=4).stderr
            return
    carry_bfloat16_as_float32(model)
    arrays = {}
    for name, value in inputs.items():
        array = to_array(value)
        arrays |= {f"{name}_float32": array.astype(np.float32)} if is_bfloat16(array) else {name: array}
    assert_matches(case, run_model(model, arrays))
