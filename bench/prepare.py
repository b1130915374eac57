#!/usr/bin/env python3
"""Readies an ONNX model for timing, and prints as JSON its files, the origin of its weights and its MACs.

Inputs that are not given are seeded. A model with open dimensions is copied with the shapes of the inputs, so
that all engines get the same static model.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray


def seeded_input(value: onnx.ValueInfoProto, random: np.random.Generator) -> NDArray[Any]:
    tensor = value.type.tensor_type
    if any(dim.dim_value <= 0 for dim in tensor.shape.dim[1:]):
        sys.exit(f"input '{value.name}' has an open size besides the batch; put NAME.in.npz beside NAME.onnx")
    shape = [max(dim.dim_value, 1) for dim in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    # 0 and 1 are valid as tokens, masks and flags alike.
    values = random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 2, shape)
    return values.astype(dtype)


def node_macs(operator: str, inputs: list[list[int]], outputs: list[list[int]]) -> int:
    match operator:
        case "Conv":
            return math.prod(outputs[0]) * math.prod(inputs[1][1:])
        case "ConvTranspose":
            return math.prod(inputs[0]) * math.prod(inputs[1][1:])
        case "MatMul":
            return math.prod(outputs[0]) * inputs[0][-1]
        case "Gemm":
            return math.prod(inputs[0]) * outputs[0][1]
    return 0


def count_macs(model: Path, inputs: dict[str, NDArray[Any]], work: Path) -> int:
    """Takes shapes from the profile of a real run, since shape inference gives up on computed shapes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")  # Packed weights lose their shapes.
    options.enable_profiling = True
    options.profile_file_prefix = str(work / "profile")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session.run(None, inputs)
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if "input_type_shape" in event.get("args", {})]

    def shapes(tensors: list[dict[str, list[int]]]) -> list[list[int]]:
        return [shape for tensor in tensors for shape in tensor.values()]

    return sum(
        node_macs(node["op_name"], shapes(node["input_type_shape"]), shapes(node["output_type_shape"]))
        for node in nodes
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the files that are made")
    parser.add_argument("--inputs", type=Path)
    parser.add_argument("--macs", action="store_true", help="count them, which takes a run")
    args = parser.parse_args()

    model_path: Path = args.model
    model = onnx.load(model_path)
    constants = {tensor.name for tensor in model.graph.initializer}
    values = [value for value in model.graph.input if value.name not in constants]

    inputs_path = args.inputs
    if not inputs_path:
        random = np.random.default_rng(0)
        seeded: dict[str, Any] = {value.name: seeded_input(value, random) for value in values}
        inputs_path = args.work / "inputs.npz"
        np.savez(inputs_path, **seeded)
    inputs = dict(np.load(inputs_path))

    open_dims = [
        (dim, size)
        for value in values
        for dim, size in zip(value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=False)
        if dim.dim_value <= 0
    ]
    if open_dims:
        for dim, size in open_dims:
            dim.dim_value = size
        model_path = args.work / model_path.name
        onnx.save(model, model_path)

    weights = next((entry.value for entry in model.metadata_props if entry.key == "weights"), "own")
    macs = count_macs(model_path, inputs, args.work) if args.macs else 0
    print(
        json.dumps({"model": str(model_path), "inputs": str(inputs_path), "weights": weights, "macs": macs})
    )


if __name__ == "__main__":
    main()
