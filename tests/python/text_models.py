"""Models in ONNX's text form."""

import numpy as np
import onnx


def parse(text, opset=18):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> model {text}'
    )


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)
