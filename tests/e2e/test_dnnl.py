"""The composite target 'dnnl, llvm'."""

import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from firmware import members, onnx_model
from onnx.reference import ReferenceEvaluator
from onnx_text import assert_close, floats, parse

TARGET = ("--target", "dnnl, llvm")
PRODUCT = "(float[2,3] x, float[3,4] w) => (float[2,4] y) { y = MatMul(x, w) }"


@pytest.fixture(scope="module", autouse=True)
def needs_onednn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dnnl")
    onnx.save(parse(PRODUCT), folder / "model.onnx")
    done = subprocess.run([PROGRAM, "compile", "model.onnx", *TARGET], cwd=folder, capture_output=True)
    if b"built without oneDNN" in done.stderr:
        pytest.skip("ingot was built without oneDNN (libdnnl-dev)")


@pytest.fixture
def offload(compile_model, run_package, tmp_path):
    """offload(nodes, inputs, weights) checks the last node's output, and returns where each node went."""

    def call(nodes, inputs, weights, *flags):
        model = onnx_model(nodes, inputs, [nodes[-1][2]], weights)
        package = compile_model(model, *TARGET, "--dump-offloads", "offloads.txt", *flags)
        assert_close(run_package(package, inputs), ReferenceEvaluator(model).run(None, inputs))
        rows = re.findall(r"^(\w+) +(\w*) *<- (.*)$", (tmp_path / "offloads.txt").read_text(), re.MULTILINE)
        return {layer: pattern or back_end for back_end, pattern, layer in rows}

    return call


@pytest.mark.parametrize(
    ("image", "kernel", "attributes", "pattern"),
    [
        ((2, 16, 9, 8), (24, 16, 3, 3), {"pads": [1, 1, 1, 1]}, "convolution"),
        ((1, 3, 12, 11), (8, 3, 5, 3), {"pads": [2, 0, 1, 1], "strides": [2, 3]}, "convolution"),
        ((1, 16, 11, 9), (8, 16, 3, 2), {"dilations": [2, 3], "pads": [2, 1, 0, 3]}, "convolution"),
        ((2, 16, 7, 6), (8, 16, 3, 1), {"pads": [1, 0, 1, 0], "strides": [1, 2]}, "convolution"),
        ((2, 16, 7, 6), (8, 16, 1, 3), {}, "convolution"),
        ((1, 24, 7, 7), (12, 8, 3, 3), {"group": 3, "pads": [1, 1, 1, 1]}, "convolution"),
        ((2, 16, 20), (8, 16, 4), {"strides": [3]}, "convolution"),
        ((1, 8, 5, 4, 6), (8, 8, 2, 3, 3), {"pads": [0, 1, 1, 1, 1, 0]}, "convolution"),
        ((1, 16, 9, 9), (16, 1, 3, 3), {"group": 16, "pads": [1, 1, 1, 1], "strides": [2, 2]}, "depthwise"),
        ((1, 4, 6, 6), (8, 1, 3, 3), {"group": 4}, "depthwise"),
        ((2, 16, 6, 6), (8, 16, 1, 1), {"strides": [2, 2]}, "dense"),
    ],
)
def test_convolutions(offload, image, kernel, attributes, pattern):
    nodes = [("Conv", ["x", "w", "b"], "conv", attributes), ("Relu", ["conv"], "relu")]
    placed = offload(nodes, {"x": floats(*image)}, {"w": floats(*kernel) / 8, "b": floats(kernel[0])})
    assert placed["conv"] == pattern


@pytest.mark.parametrize(
    ("tail", "is_fused"),
    [
        ([("Relu", ["dense"], "y")], True),
        ([("Clip", ["dense", "low", "high"], "y")], True),
        ([("Sigmoid", ["dense"], "y")], True),
        ([("Tanh", ["dense"], "y")], True),
        ([("Sigmoid", ["dense"], "gate"), ("Mul", ["dense", "gate"], "y")], True),
        ([("Relu", ["dense"], "relu"), ("Sub", ["relu", "dense"], "y")], False),
        ([("Add", ["dense", "x"], "sum"), ("Relu", ["sum"], "y")], False),
    ],
)
def test_activations(offload, tail, is_fused):
    weights = {"w": floats(9, 9), "b": floats(9), "low": np.float32(-0.5), "high": np.float32(2)}
    nodes = [("Gemm", ["x", "w", "b"], "dense", {"transB": 1}), *tail]
    placed = offload(nodes, {"x": floats(5, 9)}, {name: np.array(x) for name, x in weights.items()})
    assert (placed["dense"], placed["y"]) == ("dense", "dense" if is_fused else "generic")


@pytest.mark.parametrize("executor", ["aot", "vm"])
def test_operands_that_change_and_lie_in_another_order(offload, executor):
    nodes = [
        ("Transpose", ["q"], "heads", {"perm": [1, 0, 2]}),
        ("Transpose", ["k"], "keys", {"perm": [1, 2, 0]}),
        ("MatMul", ["heads", "keys"], "scores"),
        ("Reshape", ["scores", "shape"], "image"),
        ("Conv", ["image", "w"], "conv"),
    ]
    inputs = {"q": floats(5, 3, 4), "k": floats(6, 3, 4), "w": floats(16, 3, 2, 2)}
    placed = offload(nodes, inputs, {"shape": np.array([1, 3, 5, 6])}, "--executor", executor)
    assert (placed["scores"], placed["conv"]) == ("matmul", "convolution")


@pytest.mark.parametrize("pads", [[1, 1, 1, 1], [0, 2, 2, 0], [0, 0, 0, 0]])
def test_padding_hides_what_a_slice_has_cut_off(offload, pads):
    nodes = [
        ("Conv", ["x", "v"], "first"),
        ("Slice", ["first", "starts", "ends", "axes"], "part"),
        ("Conv", ["part", "w"], "conv", {"pads": pads}),
    ]
    weights = {"v": floats(16, 4, 1, 1), "w": floats(8, 16, 3, 3) / 8}
    weights |= {"starts": np.array([2, 1]), "ends": np.array([7, 6]), "axes": np.array([2, 3])}
    assert offload(nodes, {"x": floats(1, 4, 9, 9)}, weights)["conv"] == "convolution"


def test_other_types_stay(offload):
    inputs = {"x": floats(2, 3).astype(np.float64)}
    assert offload([("MatMul", ["x", "w"], "y")], inputs, {"w": np.ones((3, 4))}) == {"y": "generic"}


def test_open_dimensions(check, ingot):
    text = """(float[n,16,h,v] x, float[8,16,3,3] w) => (float[n,8,?,?] y) {
        y = Conv<pads = [1,1,1,1], strides = [2,1]>(x, w) }"""
    check(text, [(floats(*s), floats(8, 16, 3, 3) / 8) for s in [(1, 16, 5, 4), (3, 16, 8, 7)]], *TARGET)
    assert "dnnl_convolution" in ingot("inspect", "module.tar").stdout


def test_primitives_and_weights_are_made_once(compile_model, ingot):
    inputs = {"x": floats(1, 16, 8, 8)}
    compile_model(
        onnx_model([("Conv", ["x", "w"], "y")], inputs, ["y"], {"w": floats(16, 16, 3, 3)}), *TARGET
    )
    environment = os.environ | {"DNNL_VERBOSE": "2"}
    log = ingot("run", "module.tar", "--print-time", "--repeat", 5, "--threads", 3, env=environment).stdout
    assert len(re.findall(r"create\S*,cpu,convolution", log)) == 1
    assert log.count("exec,cpu,reorder") == 1
    assert log.count("exec,cpu,convolution") > 5
    assert "nthr:3" in log


def test_a_machine_without_onednn_is_told_so(compile_model, ingot, tmp_path):
    compile_model(parse(PRODUCT), *TARGET)
    (name,) = set(re.findall(rb"libdnnl\.so\.\d+", members(tmp_path / "module.tar")["extern0.so"]))
    (tmp_path / name.decode()).write_text("not a library")
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    message = ingot("run", "module.tar", status=4, env=environment).stderr
    assert "it needs oneDNN" in message
    assert "--target llvm" in message

    compile_model(parse("(float[2] x) => (float[2] y) { y = Relu(x) }"), *TARGET)
    ingot("run", "module.tar", env=environment)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--executor", "graph"], "the graph executor cannot carry the target dnnl"),
        (
            ["--runtime", "crt", "--runtime-crt-system-lib", "1"],
            "the runtime crt cannot carry the target dnnl",
        ),
        (["-o", "model.so"], "a .so file depends on nothing"),
        (["-o", "model.a"], "a .a file depends on nothing"),
        (["--target-llvm-mtriple", "aarch64-linux-android"], "cannot be cross-compiled"),
    ],
)
def test_refusals(ingot, tmp_path, flags, message):
    onnx.save(parse(PRODUCT), tmp_path / "model.onnx")
    assert message in ingot("compile", "model.onnx", *TARGET, *flags, status=4).stderr
