#!/usr/bin/env python3
"""Runs and times an ONNX model on a peer engine, with the flags and the JSON of `ingot run`."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

WARM_UP_RUNS = 3

Inputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Session:
    """A loaded model whose inputs and outputs are in place, so that `infer` copies neither."""

    infer: Callable[[], None]
    outputs: Callable[[], list[NDArray[Any]]]


def open_onnxruntime(model: Path, inputs: Inputs, threads: int) -> Session:
    import onnxruntime  # Here, so that a process loads one engine only.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)  # Allocated by the first run, and reused afterwards.
    return Session(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)


def open_openvino(model: Path, inputs: Inputs, threads: int) -> Session:
    import openvino

    # Left alone, OpenVINO picks bf16 on a CPU that has it.
    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(model, "CPU", config).create_infer_request()
    for name, array in inputs.items():
        request.get_tensor(name).data[...] = array
    return Session(
        lambda: request.infer(share_outputs=True), lambda: [tensor.data for tensor in request.output_tensors]
    )


ENGINES = {"onnxruntime": open_onnxruntime, "openvino": open_openvino}


def time_ms(infer: Callable[[], None]) -> float:
    start = time.perf_counter()
    infer()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("model", type=Path)
    parser.add_argument("--inputs", type=Path, required=True)
    parser.add_argument("--outputs", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--repeat", type=int, required=True)
    args = parser.parse_args()

    inputs = dict(np.load(args.inputs))
    session = ENGINES[args.engine](args.model, inputs, args.threads)
    for _ in range(WARM_UP_RUNS):
        session.infer()
    if args.outputs:
        outputs: dict[str, Any] = {f"output_{index}": array for index, array in enumerate(session.outputs())}
        np.savez(args.outputs, **outputs)
    print(json.dumps({"times_ms": [time_ms(session.infer) for _ in range(args.repeat)]}))


if __name__ == "__main__":
    main()
