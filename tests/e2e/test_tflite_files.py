"""TFLite files as a whole: their layout, inputs and outputs, and what is refused."""

import json
import tarfile

import numpy as np
import pytest
from tflite_builder import Model, pack, run_micro, schema


def classifier():
    model = Model()
    model.outputs = [model.dense(model.conv(model.input([1, 6, 6, 3]), 4), 5, keep_dims=True)]
    return model


@pytest.fixture
def compile_bytes(ingot, tmp_path):
    """Returns the messages."""

    def call(contents, *flags, status=0):
        (tmp_path / "model.tflite").write_bytes(contents)
        messages = ingot("compile", "model.tflite", *flags, status=status).stderr
        assert (tmp_path / "module.tar").exists() == (status == 0)
        assert status == 0 or "model.tflite" in messages
        return messages

    return call


def test_operators_are_listed(ingot):
    assert "DEPTHWISE_CONV_2D" in ingot("list", "operators").stdout.split()


def test_package_holds_scales_and_zero_points(compile_bytes, tmp_path):
    model = classifier()
    compile_bytes(model.to_bytes())
    with tarfile.open(tmp_path / "module.tar") as package:
        manifest = json.load(package.extractfile("manifest.json"))
    for (port,), (tensor,) in (manifest["inputs"], model.inputs), (manifest["outputs"], model.outputs):
        assert port["name"] == tensor.name
        assert np.float32(port["quantization"]["scales"]) == [tensor.scale]
        assert port["quantization"]["zero_points"] == [tensor.zero_point]


def test_input_shapes_replace_the_stored_ones(compile_bytes, run_package):
    model = classifier()
    compile_bytes(model.to_bytes(), "--input-shapes", "tensor0:[2,6,6,3]")
    samples = [model.sample(), model.sample()]
    (got,) = run_package("module.tar", {"tensor0": np.concatenate([x["tensor0"] for x in samples])})
    np.testing.assert_array_equal(got, np.concatenate([run_micro(model, x)[0] for x in samples]))


@pytest.mark.parametrize(
    ("shapes", "text"), [("tensor:[1,6,6,3]", "did you mean 'tensor0'"), ("tensor0:[6]", "rank")]
)
def test_wrong_input_shapes(compile_bytes, shapes, text):
    assert text in compile_bytes(classifier().to_bytes(), "--input-shapes", shapes, status=4)


def test_data_after_the_flatbuffer(compile_bytes, run_package):
    model = classifier()
    stored, start, data = model.to_schema(), 4097, b""
    for buffer in stored.buffers[1:]:
        buffer.offset, buffer.size = start + len(data), len(buffer.data)
        data, buffer.data = data + buffer.data.tobytes(), None
    contents = pack(stored).ljust(start, b"\0") + data
    assert "ends before the data" in compile_bytes(contents[:-1], status=4)
    compile_bytes(contents)
    inputs = model.sample()
    np.testing.assert_array_equal(run_package("module.tar", inputs), run_micro(model, inputs))


def test_all_that_is_unsupported_is_named_at_once(compile_bytes):
    model = Model(dtype="float32")
    x = model.input([1, 4])
    for operator in "SKIP_GRAM", "HASHTABLE", "SKIP_GRAM", "Mystery":
        model.add(operator, [x], model.like(x))
    model.add("ADD", [x, x], model.tensor([1, 4], "complex64"))
    model.outputs = [model.add("CAST", [x], model.tensor([1, 4], stored={"type": schema.TensorType.STRING}))]
    message = compile_bytes(model.to_bytes(), status=4)
    assert "SKIP_GRAM (operator 0 and 1 more)" in message
    assert "HASHTABLE (operator 1)" in message
    assert "custom operator 'Mystery'" in message
    assert "ADD with complex64 tensors" in message
    assert "CAST with string tensors" in message


@pytest.mark.parametrize(
    ("part", "field", "value", "text"),
    [
        ("conv", "opcodeIndex", 9, "operator 0: there is no operator code 9"),
        ("conv", "inputs", [0], "operator 0 (CONV_2D): input 1 is missing"),
        ("conv", "inputs", [0, 99, 2], "there is no tensor 99"),
        ("conv", "inputs", [3, 1, 2], "'tensor3' has no data"),
        ("conv", "outputs", [0], "defined twice"),
        ("conv", "outputs", [], "output 0 is missing"),
        ("options", "strideW", 0, "must be positive"),
        ("options", "fusedActivationFunction", 4, "(TANH) is not supported"),
        ("weights", "shape", [5, 3, 3, 3], "holds 108 bytes"),
        ("weights", "shape", [4, 3, 3, 2], "the input has 3 channels"),
        ("weights", "shape", [4, 27], "needs rank 4"),
        ("weights", "shape", [-4, 3, 3, 3], "negative"),
        ("weights", "buffer", 99, "there is no buffer 99"),
        ("weights", "quantization", None, "no scale"),
        ("weights", "sparsity", schema.SparsityParametersT(), "its sparse elements"),
        ("encoding", "scale", [float("nan")], "a scale of nan"),
        ("encoding", "scale", [1e30], "too large"),
        ("encoding", "zeroPoint", [300], "a zero point of 300"),
    ],
)
def test_malformed_model(compile_bytes, part, field, value, text):
    stored = classifier().to_schema()
    (graph,) = stored.subgraphs
    conv = graph.operators[0]
    parts = {
        "conv": conv,
        "options": conv.builtinOptions,
        "weights": graph.tensors[1],
        "encoding": graph.tensors[0].quantization,
    }
    setattr(parts[part], field, value)
    assert text in compile_bytes(pack(stored), status=4)


def test_damaged_file(compile_bytes):
    contents = classifier().to_bytes()
    assert "cut short" in compile_bytes(contents[: len(contents) // 2], status=4)
    assert "not a TFLite model" in compile_bytes(b"\x08\x07 something else", status=4)
