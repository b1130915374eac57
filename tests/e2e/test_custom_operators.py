"""Operators that --custom-op binds to C functions."""

import os

import numpy as np
import onnx
import pytest
import tflite_builder
from firmware import SANITIZE, STRICT, assert_exact, call, run_application, unpack
from onnx_text import assert_close, floats, parse

FUNCTIONS = """
#include <stdint.h>
#include <string.h>
#define FUNCTION(name) int32_t name(const void* const* in, void* const* to, const int64_t* const* shapes)

static int64_t count(const int64_t* shape) {
  int64_t total = 1;
  for (int64_t axis = 1; axis <= shape[0]; ++axis) total *= shape[axis];
  return total;
}

/* Fails for a first element over 100. */
FUNCTION(scale) {
  const float* x = in[0];
  const float factor = in[1] ? *(const float*)in[1] : 10;
  for (int64_t i = 0; i < count(shapes[2]); ++i) ((float*)to[0])[i] = x[i] * factor;
  return shapes[3] != 0 || (count(shapes[0]) > 0 && x[0] > 100) ? -256 : 0;
}

/* Generated C has a variable of this name. */
FUNCTION(out) {
  if (strcmp(in[1], "signs") != 0 || shapes[2][1] != 2) return 1;
  for (int64_t i = 0; i < count(shapes[0]); ++i) {
    const float x = ((const float*)in[0])[i];
    ((int8_t*)to[0])[i] = x < 0 ? -3 : 5;
    ((uint8_t*)to[1])[i] = x < 0;
    ((float*)to[3])[i] = -x;
  }
  *(int64_t*)to[2] = ((const int64_t*)in[2])[1] * shapes[0][1];
  return 0;
}

FUNCTION(shift) {
  for (int64_t i = 0; i < count(shapes[0]); ++i)
    ((int8_t*)to[0])[i] = (int8_t)(((const int8_t*)in[0])[i] ^ ((const int8_t*)in[1])[shapes[1][1] - 1]);
  return 0;
}
"""
SCALE = "(float[2,3] x) => (float[2,3] y) { s = acme.Scale<factor = 2.0>(x) y = Relu(s) }"
BIND_SCALE = ("--custom-op", "acme.Scale:scale(factor) -> input0")


def custom(text):
    return parse(f'<ir_version: 9, opset_import: ["": 18, "acme": 1]> model {text}')


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("functions")
    (folder / "functions.c").write_text(FUNCTIONS)
    call(folder, "gcc", *STRICT, "-fPIC", "-c", "functions.c")
    call(folder, "gcc", "-shared", "functions.o", "-o", "functions.so")
    return folder


@pytest.fixture(params=["functions.so", "functions.o", "c"])
def linking(request, built, monkeypatch):
    """The flags for each way in which a function reaches `ingot run`."""
    if request.param != "c":
        return ["--custom-op-library", built / request.param]
    monkeypatch.setenv("CFLAGS", f"{os.environ.get('CFLAGS', '')} {built / 'functions.o'}")
    return ["--target", "c"]


def test_a_function_runs_between_kernels_and_may_fail(run_model, failure, linking):
    x = floats(2, 3)
    assert_close(run_model(custom(SCALE), {"x": x}, [*BIND_SCALE, *linking]), [np.maximum(2 * x, 0)])
    assert "the function scale failed" in failure(x=x + 200)


def test_outputs_of_several_types(run_model, linking):
    text = """(float[3,1,3] x) => (int8[3,1,3] a, bool[3,1,3] b, int64 c, float[3,1,3] d) {
        a, b, c, d = acme.Split<sizes = [1, 5000000000], mode = "signs">(x) }"""
    x = floats(3, 1, 3)
    outputs = run_model(custom(text), {"x": x}, ["--custom-op", "acme.Split:out(mode, sizes)", *linking])
    assert_exact(outputs, [np.int8(np.where(x < 0, -3, 5)), x < 0, np.array(15_000_000_000), -x])


def test_tflite_options(ingot, run_package, linking, tmp_path):
    model = tflite_builder.Model()
    x = model.input([1, 7])
    model.outputs = [model.add("Shift", [x], model.like(x), bytes([9, 9, 5]))]
    (tmp_path / "model.tflite").write_bytes(model.to_bytes())
    assert "--custom-op" in ingot("compile", "model.tflite", status=4).stderr
    flags = ["compile", "model.tflite", "--custom-op", "Shift:shift", *linking]
    ingot(*flags)
    inputs = model.sample()
    assert_exact(run_package("module.tar", inputs), [inputs[x.name] ^ 5])
    assert "State the outputs" in ingot(*flags, "--input-shapes", f"{x.name}:[2,7]", status=4).stderr


@pytest.mark.parametrize(
    ("declaration", "outputs"), [("<float[n,3] s>", ""), ("", "-> float32[input0.0,3]"), ("", "-> input0")]
)
def test_open_dimensions(compile_model, run_package, built, declaration, outputs):
    text = f"(float[n,3] x) => (float[n,3] y) {declaration} {{ s = acme.Scale(x) y = Add(s, x) }}"
    flags = [
        "--custom-op",
        f"acme.Scale:scale(factor) {outputs}",
        "--custom-op-library",
        built / "functions.o",
    ]
    package = compile_model(custom(text), *flags)
    for x in (floats(0, 3), floats(5, 3)):
        assert_close(run_package(package, {"x": x}), [11 * x])


def test_constant_inputs_are_not_folded(run_model, built, tmp_path):
    text = "(float[2] x) => (float[2] y) <float[2] c = {1, 2}> { s = acme.Scale(c) y = Add(s, x) }"
    flags = [*BIND_SCALE, "--custom-op-library", built / "functions.so", "--dump-offloads", "offloads.txt"]
    assert_close(run_model(custom(text), {"x": np.ones(2, np.float32)}, flags), [np.float32([11, 21])])
    assert "Total: 2\ncustom: 1\ngeneric: 1\n" in (tmp_path / "offloads.txt").read_text()


MAIN = """
int main(void) {
  float x[6] = {1, -2, 3, 4, 5, 6}, y[6];
  struct tvmgen_default_inputs inputs = {x};
  struct tvmgen_default_outputs outputs = {y};
  return tvmgen_default_run(&inputs, &outputs) != 0 || y[1] != 0 || y[5] != 12;
}"""


def test_firmware_links_the_function(compile_model, tmp_path):
    compile_model(custom(SCALE), *BIND_SCALE, "--target", "c")
    unpack(tmp_path)
    run_application(tmp_path, f'#include "tvmgen_default.h"\n{FUNCTIONS}{MAIN}', flags=SANITIZE)


def test_a_program_links_the_function_with_a_static_library(compile_model, built, tmp_path):
    compile_model(custom(SCALE), *BIND_SCALE, "-o", "model.a")
    (tmp_path / "main.c").write_text(f'#include "model.h"\n{MAIN}\n')
    call(tmp_path, "gcc", "main.c", "model.a", built / "functions.o", "-o", "main")
    call(tmp_path, "./main")


@pytest.mark.parametrize(
    ("binding", "flags", "message"),
    [
        ("acme.Other:scale", [], "--custom-op OPERATOR:FUNCTION binds"),
        ("scale", [], "takes OPERATOR:FUNCTION"),
        ("acme.Scale:f();evil", [], "not a name that a C function"),
        ("acme.Scale:int", [], "not a name that a C function"),
        ("acme.Scale:", [], "not a name that a C function"),
        ("acme.Scale:scale -> input0", [], "has the attribute 'factor'"),
        ("acme.Scale:scale(factor)", [], "does not give the type and shape of output 0"),
        ("acme.Scale:scale(factor) -> input0, input0", [], "it has 1 outputs, and --custom-op states 2"),
        ("acme.Scale:scale(factor) -> input7", [], "refers to input7"),
        ("acme.Scale:scale(factor) -> int8[input0.2]", [], "axis 2 of input0"),
        ("acme.Scale:scale(factor) -> int8[-1]", [], "'-1' is neither a size"),
        ("acme.Scale:scale(factor) -> real[1]", [], "'real[1]' is neither an input"),
        (BIND_SCALE[1], [], "no library exports the function scale"),
        (BIND_SCALE[1], ["--custom-op-library", "model.onnx"], "not a shared library or an object file"),
        (BIND_SCALE[1], ["--custom-op-library", "f.o", "--target", "c"], "link the functions into"),
        (BIND_SCALE[1], ["--executor", "graph"], "the graph executor cannot carry a custom operator"),
        (BIND_SCALE[1], ["-o", "model.so"], "a .so file depends on nothing"),
    ],
)
def test_refusals(ingot, tmp_path, binding, flags, message):
    onnx.save(custom(SCALE), tmp_path / "model.onnx")
    assert message in ingot("compile", "model.onnx", "--custom-op", binding, *flags, status=4).stderr


def test_verify_says_why_it_cannot_help(ingot, tmp_path):
    onnx.save(custom(SCALE), tmp_path / "model.onnx")
    assert "cannot call a custom operator" in ingot("verify", "model.onnx", *BIND_SCALE, status=4).stderr
