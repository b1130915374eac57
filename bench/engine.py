#!/usr/bin/env python3
"""Holds one model in one engine, and answers each line of JSON on stdin with one on stdout.

{"inputs": NPZ, "outputs": NPZ} takes those inputs, runs once and saves the outputs. The first such request
also opens the model. {"seconds": S} times inferences for about that long.
"""

import argparse
import importlib
import json
import os
import re
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Quicker inferences are timed in groups, so that reading the clock does not count.
LEAST_SAMPLE_SECONDS = 2e-4

Inputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Session:
    """A model with its inputs in place. `infer` is the thinnest call that the engine has."""

    infer: Callable[[], object]
    first_outputs: list[NDArray[Any]]


Binder = Callable[[Inputs], Session]


def open_ingot(ingot: Any, args: argparse.Namespace) -> Binder:
    model = ingot.load(args.model, threads=args.threads)

    def bind(inputs: Inputs) -> Session:
        infer = partial(model.run, [inputs[port.name] for port in model.inputs])
        return Session(infer, infer())

    return bind


def open_onnxruntime(onnxruntime: Any, args: argparse.Namespace) -> Binder:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(args.model, options, providers=["CPUExecutionProvider"])

    def bind(inputs: Inputs) -> Session:
        binding = session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for output in session.get_outputs():
            binding.bind_output(output.name)  # Allocated by the first run, and reused afterwards.
        session.run_with_iobinding(binding)
        return Session(partial(session.run_with_iobinding, binding), binding.copy_outputs_to_cpu())

    return bind


def open_openvino(openvino: Any, args: argparse.Namespace) -> Binder:
    # Left alone, OpenVINO picks bf16 on a CPU that has it.
    config = {
        "INFERENCE_PRECISION_HINT": args.precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": args.threads,
    }
    request = openvino.Core().compile_model(args.model, "CPU", config).create_infer_request()
    native: Any = super(openvino.InferRequest, request)  # The subclass spends microseconds in Python.

    def bind(inputs: Inputs) -> Session:
        for name, array in inputs.items():
            request.set_tensor(name, openvino.Tensor(array))
        infer = partial(native.infer, {}, True, False)
        infer()
        return Session(infer, [tensor.data for tensor in request.output_tensors])

    return bind


def open_litert(litert: Any, args: argparse.Namespace) -> Binder:
    interpreter = litert.Interpreter(str(args.model), num_threads=args.threads)  # XNNPACK is the default.
    interpreter.allocate_tensors()

    def bind(inputs: Inputs) -> Session:
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], inputs[port["name"]])
        interpreter.invoke()
        outputs = [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
        return Session(interpreter.invoke, outputs)

    return bind


ENGINES = {
    "ingot": ("ingot", open_ingot),
    "onnxruntime": ("onnxruntime", open_onnxruntime),
    "openvino": ("openvino", open_openvino),
    "ai-edge-litert": ("ai_edge_litert.interpreter", open_litert),
}


def megabytes(key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def times_ms(infer: Callable[[], object], seconds: float) -> list[float]:
    """The first samples find the caches cold, which a low percentile passes over."""
    timer, number, times = timeit.Timer(infer), 1, list[float]()
    end = time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < end:
        sample = timer.timeit(number)
        if sample < LEAST_SAMPLE_SECONDS:
            number *= 2
        else:
            times.append(sample / number * 1e3)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--precision", default="f32", help="for OpenVINO")
    args = parser.parse_args()

    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Engines print.
    module, open_model = ENGINES[args.engine]
    library = importlib.import_module(module)
    bind = None
    answer: dict[str, Any]
    for request in map(json.loads, sys.stdin):
        if "inputs" in request:
            inputs = dict(np.load(request["inputs"]))
            resident, start = megabytes("VmRSS"), time.perf_counter()
            bind = bind or open_model(library, args)
            session = bind(inputs)
            answer = {"ms": (time.perf_counter() - start) * 1e3, "megabytes": megabytes("VmHWM") - resident}
            outputs: dict[str, Any] = {f"output_{i}": array for i, array in enumerate(session.first_outputs)}
            np.savez(request["outputs"], **outputs)
        else:
            answer = {"times_ms": times_ms(session.infer, request["seconds"])}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
