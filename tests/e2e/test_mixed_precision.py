"""--mixed-precision, on whole numbers: their float32 sums are exact, so results show what was rounded."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx_text import RANDOM, with_weights

BFLOAT16 = ["--target", "llvm -mcpu=cooperlake", "--mixed-precision"]
needs_bfloat16 = pytest.mark.skipif(
    "avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="this CPU has no AVX-512 BF16"
)


def whole(*shape):
    return RANDOM.integers(-600, 600, shape).astype(np.float32)


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


X, W = whole(7, 21), whole(21, 40)
IMAGE, FILTERS = whole(1, 5, 5, 16), whole(24, 16, 1, 1)
BOTH = with_weights(
    """(float[7, 21] x, float[1, 5, 5, 16] image) => (float[7, 40] y, float[1, 24, 5, 5] z) {
        y = MatMul(x, w)  planes = Transpose<perm = [0, 3, 1, 2]>(image)  z = Conv(planes, filters) }""",
    w=W,
    filters=FILTERS,
)


@needs_bfloat16
@pytest.mark.parametrize(
    ("flags", "dense", "convolution"),
    [
        ([], np.asarray, np.asarray),
        (BFLOAT16, rounded, rounded),
        ([*BFLOAT16, "--mixed-precision-ops", "nn.dense"], rounded, np.asarray),
        ([*BFLOAT16, "--mixed-precision-ops", "nn.conv2d"], np.asarray, rounded),
        ([*BFLOAT16, "--mixed-precision-calculation-type", "float32"], np.asarray, np.asarray),
    ],
)
def test_operands_are_rounded_and_sums_are_not(run_model, flags, dense, convolution):
    y, z = run_model(BOTH, {"x": X, "image": IMAGE}, flags)
    np.testing.assert_array_equal(y, dense(X) @ dense(W), strict=True)
    expected = np.einsum("nhwc,fc->nfhw", convolution(IMAGE), convolution(FILTERS)[:, :, 0, 0])
    np.testing.assert_array_equal(z, expected, strict=True)


@needs_bfloat16
@pytest.mark.parametrize(("order", "shape"), [("0, 1", (21, 40)), ("1, 0", (40, 21))])
def test_a_matmul_without_weights_is_converted_too(run_model, order, shape):
    text = f"""(float[50, 21] x, float{list(shape)} k) => (float[50, 40] y) {{
        keys = Transpose<perm = [{order}]>(k)  y = MatMul(x, keys) }}"""
    x, k = whole(50, 21), whole(*shape)
    [y] = run_model(with_weights(text), {"x": x, "k": k}, BFLOAT16)
    np.testing.assert_array_equal(y, rounded(x) @ rounded(k if order == "0, 1" else k.T))


@needs_bfloat16
def test_an_output_that_a_layer_reads_keeps_its_digits(run_model):
    text = "(float[7, 21] x) => (float[7, 21] h, float[7, 40] y) { h = Abs(x)  y = MatMul(h, w) }"
    h, y = run_model(with_weights(text, w=W), {"x": X}, BFLOAT16)
    np.testing.assert_array_equal(h, abs(X))
    np.testing.assert_array_equal(y, rounded(abs(X)) @ rounded(W))


def test_a_layer_stores_bfloat16_for_the_next(compile_model, tmp_path):
    text = "(float[7, 21] x) => (float[7, 21] y) { h = MatMul(x, w)  r = Relu(h)  y = MatMul(r, v) }"
    compile_model(with_weights(text, w=W, v=W.T), *BFLOAT16, "--dump-code", "relay,asm")
    graph = (tmp_path / "module.tar.relay").read_text()
    assert "bfloat16[7, 40]" in graph
    assert "float32[7, 40]" not in graph
    assert "vcvtneps2bf16" in (tmp_path / "module.tar.asm").read_text()


@pytest.mark.parametrize("target", ["llvm -mcpu=skylake-avx512", "c -mcpu=cortex-m4"])
def test_other_targets_get_a_notice_and_full_precision(compile_model, ingot, target):
    package = compile_model(BOTH, "--target", target)
    full = package.read_bytes()
    assert "AVX-512 BF16" in ingot("compile", "model.onnx", "--target", target, "--mixed-precision").stderr
    assert package.read_bytes() == full
