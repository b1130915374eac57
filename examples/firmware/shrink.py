"""Writes shrink.onnx, which thickens a pen's trace and averages it down to the classifier's 8 x 8 pixels."""

from pathlib import Path

import onnx

MODEL = """
<ir_version: 9, opset_import: ["": 18]>
shrink (uint8[1, 1, 32, 32] trace) => (float[1, 1, 8, 8] image) {
  thick = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (trace)
  ink = Cast <to = 1> (thick)
  image = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (ink)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_suffix(".onnx"))
