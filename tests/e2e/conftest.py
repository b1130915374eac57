"""Fixtures that drive the built command line. The environment variable INGOT names another build."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_text import assert_close, parse

PROGRAM = Path(os.environ.get("INGOT", Path(__file__).parents[2] / "build/bin/ingot")).resolve()


@pytest.fixture
def ingot(tmp_path):
    """ingot(*arguments, status=0) runs the program in tmp_path, checks its status and returns the process."""

    def call(*arguments, status=0, **options):
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == status, done.stderr
        return done

    return call


@pytest.fixture
def compile_model(ingot, tmp_path):
    """compile_model(model, *flags) returns the path of the package."""

    def call(model, *flags):
        onnx.save(model, tmp_path / "model.onnx")
        ingot("compile", "model.onnx", *flags)
        return tmp_path / "module.tar"

    return call


@pytest.fixture
def run_package(ingot, tmp_path):
    """run_package(package, {name: array}, *flags) returns the outputs, in model order."""

    def call(package, inputs, *flags):
        np.savez(tmp_path / "inputs.npz", **inputs)
        ingot("run", package, "--inputs", "inputs.npz", "--outputs", "outputs.npz", *flags)
        with np.load(tmp_path / "outputs.npz") as outputs:
            return [outputs[f"output_{i}"] for i in range(len(outputs))]

    return call


@pytest.fixture
def run_model(compile_model, run_package):
    """run_model(model, {name: array}, compile_flags=(), run_flags=()) compiles it, then runs it."""

    def call(model, inputs, compile_flags=(), run_flags=()):
        return run_package(compile_model(model, *compile_flags), inputs, *run_flags)

    return call


@pytest.fixture
def check(compile_model, run_package):
    """check(text, samples, *flags) compiles a model once, and compares each sample with a reference."""

    def call(text, samples, *flags, reference=None):
        model = parse(text)
        package = compile_model(model, *flags)
        for sample in samples:
            inputs = {port.name: np.asarray(x) for port, x in zip(model.graph.input, sample, strict=True)}
            expected = reference(*sample) if reference else ReferenceEvaluator(model).run(None, inputs)
            assert_close(run_package(package, inputs), expected)

    return call


@pytest.fixture
def failure(ingot, tmp_path):
    """failure(**inputs) runs the package that was compiled last, and returns its complaint."""

    def call(**inputs):
        np.savez(tmp_path / "bad.npz", **inputs)
        return ingot("run", "module.tar", "--inputs", "bad.npz", status=4).stderr

    return call
