"""Compares TFLite operators, on seeded random shapes and scales, with the reference kernels.

INGOT_COMPILE_FLAGS adds flags to every compile, such as "--target c". INGOT_SEED draws other models.
"""

import ctypes
import os
import shlex

import numpy as np
import pytest
from tflite_builder import NONE, RELU, RELU6, RELU_N1_TO_1, Model, litert_stream, micro_stream

FLAGS = shlex.split(os.environ.get("INGOT_COMPILE_FLAGS", ""))
SEED = int(os.environ.get("INGOT_SEED", "0"))


class Cases:
    """Collects functions that add one random instance of an operator to a model, and return its outputs."""

    def __init__(self, draws=6, runs=1):
        """`draws` instances lie side by side in one model, which makes `runs` inferences."""
        self.cases, self.draws, self.runs = [], draws, runs

    def __call__(self, *arguments, micro="int8", litert="uint8 float32", draws=None, **tolerance):
        """Registers a function for each of its arguments and each type, under that type's oracle."""

        def register(build):
            for argument in arguments or [None]:
                for oracle, dtypes in (micro_stream, micro), (litert_stream, litert):
                    for dtype in dtypes.split():
                        add = (lambda m, argument=argument: build(m, argument)) if argument else build
                        name = "-".join(filter(None, [build.__name__, argument, dtype]))
                        self.cases.append(
                            pytest.param((add, dtype, oracle, draws or self.draws, tolerance), id=name)
                        )
            return build

        return register

    def as_test(self):
        @pytest.mark.parametrize("case", self.cases)
        def test(ingot, run_package, tmp_path, case):
            add, dtype, oracle, draws, tolerance = case
            model = Model(SEED, dtype)
            for _ in range(draws):
                result = add(model)
                model.outputs += result if isinstance(result, list) else [result]
            compare(ingot, run_package, tmp_path, model, oracle, self.runs, **tolerance)

        return test


class Library:
    """A .so file, whose outputs have the types and shapes of `examples`."""

    def __init__(self, path, examples):
        self.functions, self.examples = ctypes.CDLL(path), examples

    def __call__(self, inputs):
        outputs = [np.empty_like(y) for y in self.examples]
        structs = [
            (ctypes.c_void_p * len(part))(*(x.ctypes.data for x in part)) for part in (inputs, outputs)
        ]
        assert self.functions.tvmgen_default_run(*structs) == 0
        return outputs

    def reset(self):
        self.functions.tvmgen_default_reset()


def compare(ingot, run_package, folder, model, oracle, runs=1, steps=0, atol=2e-5):
    """Integers may differ by `steps`, and the floats of a float model by a little."""
    contents = model.to_bytes()
    (folder / "model.tflite").write_bytes(contents)
    samples = [model.sample() for _ in range(runs)]
    reference = oracle(contents)
    expected = [reference(list(inputs.values())) for inputs in samples]
    assert any(len(np.unique(y)) > 1 for y in expected[-1])
    if runs == 1:
        ingot("compile", "model.tflite", *FLAGS)
        found = [run_package("module.tar", samples[0])]
    else:
        ingot("compile", "model.tflite", "-o", "model.so", *FLAGS)
        library = Library(folder / "model.so", expected[0])
        found = [library(list(inputs.values())) for inputs in samples]
    for run in zip(found, expected, strict=True):
        for y, got, wanted in zip(model.outputs, *run, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), y.name
            if wanted.dtype.kind == "f" and model.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=atol, err_msg=y.name)
            else:
                np.testing.assert_allclose(np.float64(got), wanted, rtol=0, atol=steps, err_msg=y.name)


def any_shape(m, low=1, high=4):
    return [*(m.integer(1, 5) for _ in range(m.integer(low, high) - 1)), m.integer(2, 40)]


def image(m, channels=None):
    return m.input([m.choose(1, 1, 2), m.integer(7, 12), m.integer(7, 12), channels or m.integer(1, 35)])


def pair(m, low, high):
    return m.integer(low, high), m.integer(low, high)


def activation(m):
    return m.choose(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)
