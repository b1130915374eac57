"""Small ONNX models written as text, and data for them."""

import numpy as np
import onnx

RANDOM = np.random.default_rng(0)


def at_opset(opset, text):
    return f'<ir_version: 9, opset_import: ["": {opset}]> model {text}'


def parse(text):
    """A graph in ONNX's text syntax, at opset 18 unless it starts with a header of its own."""
    return onnx.parser.parse_model(text if text.startswith("<") else at_opset(18, text))


def with_weights(text, **weights):
    model = parse(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def assert_close(outputs, expected):
    for output, value in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, value, rtol=1e-4, atol=1e-5, strict=True)
