"""Quantised ONNX models against the onnx package's reference, and the integer kernels that they become."""

import re

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_builder import MICROSOFT, Builder

TARGETS = ["llvm", "c"]
F32 = np.float32


def reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def optimized_graph(ingot, target):
    done = ingot("compile", "model.onnx", "--target", target, "--print-ir-after", "fold-constants")
    return done.stdout + done.stderr


def assert_within_a_step(found, expected, share):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    distances = abs(np.int32(found) - expected)
    assert distances.max() <= 1
    assert distances.mean() <= share
    assert len(np.unique(expected)) > 8, "the test's scales saturate"


def pair(b, x, scale, zero_point):
    return b.DequantizeLinear(b.QuantizeLinear(x, F32(scale), zero_point), F32(scale), zero_point)


def weights(b, *shape, axis=0):
    """Per channel, and of a size that keeps the variance. Returns them and their scales."""
    scales = F32(b.random.uniform(0.5, 1.5, shape[axis]) / 74 / np.sqrt(np.prod(shape) / shape[axis]))
    return b.DequantizeLinear(
        b.codes(np.int8, *shape), scales, np.zeros(len(scales), np.int8), axis=axis
    ), scales


def conv(b, x, scale, *shape, **attributes):
    w, scales = weights(b, *shape)
    bias = b.DequantizeLinear(
        np.int32(b.floats(shape[0]) * 0.3 / scale / scales), scales * F32(scale), axis=0
    )
    return b.Conv(x, w, bias, **attributes)


# Each takes a dequantised [1, 8, 10, 10] in steps of 0.03.
LAYERS = {
    "conv": lambda b, x: conv(b, x, 0.03, 20, 8, 3, 3, pads=[1] * 4),
    "conv_clip": lambda b, x: b.Clip(conv(b, x, 0.03, 20, 8, 1, 1), F32(-0.5), F32(2)),
    "depthwise": lambda b, x: b.Relu(conv(b, x, 0.03, 8, 1, 3, 3, group=8, pads=[1] * 4, strides=[2, 2])),
    "grouped": lambda b, x: conv(b, x, 0.03, 6, 4, 3, 3, group=2),
    "float_bias": lambda b, x: b.Conv(x, weights(b, 5, 8, 3, 3)[0], b.floats(5)),
    "transposed": lambda b, x: b.ConvTranspose(x, weights(b, 8, 5, 3, 3, axis=1)[0], strides=[2, 2]),
    "pad_conv": lambda b, x: conv(b, b.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1]), 0.03, 4, 8, 3, 3),
    "gemm": lambda b, x: b.Gemm(b.Reshape(x, [20, 40]), weights(b, 30, 40)[0], b.floats(30), transB=1),
    "matmul": lambda b, x: b.Mul(b.MatMul(x, b.Transpose(x, perm=[0, 1, 3, 2])), F32(0.11)),
    "add": lambda b, x: b.Add(x, pair(b, b.Transpose(x, perm=[0, 1, 3, 2]), 0.041, np.int8(7))),
    "subtract_constant": lambda b, x: b.Sub(b.floats(8, 1, 1), x),
    "mul": lambda b, x: b.Mul(x, pair(b, b.Sigmoid(x), 1 / 255, np.uint8(0))),
    "hard_swish": lambda b, x: b.HardSwish(x),
    "max_pool": lambda b, x: b.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
    "average_pool": lambda b, x: b.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
    "mean": lambda b, x: b.ReduceMean(x, [3]),
    "concat": lambda b, x: b.Concat(x, pair(b, b.Tanh(x), 0.01, np.int8(0)), axis=1),
    "shuffle": lambda b, x: b.Transpose(
        b.Reshape(b.Concat(x, pair(b, b.Tanh(x), 0.01, b.zero_point), axis=1), [1, 2, 8, 100]),
        perm=[0, 2, 1, 3],
    ),
    "resize": lambda b, x: b.Resize(x, None, F32([1, 1, 2, 2])),
}


@pytest.mark.parametrize(("target", "zero_point"), [("llvm", np.int8(-9)), ("c", np.uint8(121))])
@pytest.mark.parametrize("layer", LAYERS)
def test_qdq_layer(ingot, run_model, layer, target, zero_point):
    b = Builder()
    b.zero_point = zero_point
    x = b.DequantizeLinear(b.input(b.codes(zero_point.dtype, 1, 8, 10, 10)), F32(0.03), zero_point)
    model = b.model(b.QuantizeLinear(LAYERS[layer](b, x), F32(0.0471), zero_point))
    [found] = run_model(model, b.inputs, ["--target", target])
    assert_within_a_step(found, reference(model, b.inputs)[0], share=0.005)
    graph = optimized_graph(ingot, target)
    stored = re.findall(r"^%\d+: (\w+)\[.*\] = (?!constant)", graph, re.MULTILINE)
    assert set(stored) <= {"int8", "uint8", "int16", "int32"} and stored
    assert target != "c" or "float" not in graph


@pytest.mark.parametrize("target", TARGETS)
def test_requantising_rounds_as_float32_does(ingot, run_model, target):
    """Tries each sum up to 2^16, with factors that give ties, saturate at once, or leave nothing."""
    b = Builder()
    sums = np.arange(2**16, dtype=np.int32).reshape(1, 1, 256, 256)
    x = b.input(np.uint8(np.concatenate([sums % 256, *[sums // 256] * 4], 1)))
    groups = [[1 / 64, 3 / 1024, 0.3, 1e-8, 77], b.random.uniform(0.002, 0.008, 60), [0.00731, 0.0113]]
    outputs, expected = [], []
    for scales in map(F32, groups):
        w = np.tile(np.int8([1, 64, 64, 64, 64]), (len(scales), 1))[..., None, None]
        bias = np.full(len(scales), -20_000, np.int32)
        outputs.append(
            b.QLinearConv(x, F32(1), np.uint8(0), w, scales, np.int8(0), F32(1), np.uint8(71), bias)
        )
        expected.append(np.uint8(np.clip(np.rint(F32(sums - 20_000) * scales[:, None, None]) + 71, 0, 255)))
    for found, wanted in zip(
        run_model(b.model(outputs), b.inputs, ["--target", target]), expected, strict=True
    ):
        np.testing.assert_array_equal(found, wanted, strict=True)
    if target == "c":  # both of its formulas were tried
        assert re.search(r"\) >> 32\)", graph := optimized_graph(ingot, target))
        assert ">> 52" in graph


@pytest.mark.parametrize("target", TARGETS)
def test_sums_round_half_to_even(run_model, target):
    b = Builder()
    terms = [b.DequantizeLinear(b.input(b.codes(np.int8, 999)), F32(scale)) for scale in (0.25, 0.5)]
    model = b.model(b.QuantizeLinear(b.Add(*terms), F32(1), np.int8(3)))
    np.testing.assert_array_equal(
        run_model(model, b.inputs, ["--target", target])[0], reference(model, b.inputs)[0], strict=True
    )


@pytest.mark.parametrize("zero_point", [np.int8(0), np.int8(-5), np.uint8(128), np.uint8(101)])
def test_dynamic_quantisation_is_exact(ingot, run_model, zero_point):
    b = Builder()
    x, scale, zero = b.DynamicQuantizeLinear(b.input(b.floats(2, 16, 7, 9), ["batch", 16, 7, 9]), outputs=3)
    outputs = [
        b.MatMulInteger(x, b.codes(zero_point.dtype, 9, 33), zero, zero_point),
        b.ConvInteger(x, b.codes(zero_point.dtype, 24, 16, 3, 3), zero, zero_point, pads=[1, 0, 2, 1]),
        b.ConvInteger(x, b.codes(zero_point.dtype, 16, 1, 3, 3), zero, zero_point, pads=[1] * 4, group=16),
        scale,
    ]
    model = b.model(outputs)
    for found, expected in zip(run_model(model, b.inputs), reference(model, b.inputs), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("target", TARGETS)
def test_a_bias_at_the_end_of_its_range(run_model, target):
    b = Builder()
    x = b.DequantizeLinear(b.input(b.codes(np.int8, 50, 4)), F32(1))
    w, bias = (
        b.DequantizeLinear(c, F32(1e-8)) for c in (b.codes(np.int8, 4, 2), np.int32([2**31 - 1, -(2**31)]))
    )
    model = b.model(b.QuantizeLinear(b.Gemm(x, w, bias), F32(0.5), np.int8(0)))
    np.testing.assert_array_equal(run_model(model, b.inputs, ["--target", target])[0], [[43, -43]] * 50)


def test_fused_operators_without_onnx_runtime(run_model):
    b = Builder()
    x, skip, w, gain = b.floats(1, 5, 16), b.floats(1, 5, 16), b.floats(16, 48) / 4, b.floats(16)
    packed, scales = b.codes(np.uint8, 6, 1, 8), b.floats(6)
    y = b.Attention(b.input(x), w, np.zeros(48, F32), np.int32([3]), num_heads=2, domain=MICROSOFT)
    y = b.SkipLayerNormalization(y, skip, gain, domain=MICROSOFT)
    y = b.MatMulNBits(y, packed, scales, K=16, N=6, bits=4, block_size=16, domain=MICROSOFT)
    [found] = run_model(b.model(b.QuickGelu(y, domain=MICROSOFT)), b.inputs)

    q, k, v = (x[0] @ w).reshape(5, 3, 2, 8).transpose(1, 2, 0, 3)
    shares = np.exp(q @ k[:, :3].mT / np.sqrt(8))
    y = (shares / shares.sum(-1, keepdims=True) @ v[:, :3]).transpose(1, 0, 2).reshape(1, 5, 16) + skip
    y = (y - y.mean(-1, keepdims=True)) / y.std(-1, keepdims=True) * gain
    y = y @ (F32(np.stack([packed & 15, packed >> 4], -1)).reshape(6, 16) - 8).T * scales
    np.testing.assert_allclose(found, y / (1 + np.exp(-1.702 * y)), atol=1e-4)


def test_a_float_product_of_bytes_does_not_overflow(run_model):
    b = Builder()
    x = b.Cast(b.input(np.full((2, 40_000), 255, np.uint8)), to=TensorProto.FLOAT)
    [found] = run_model(b.model(b.MatMul(x, b.Transpose(x))), b.inputs)
    np.testing.assert_allclose(found, 255 * 255 * 40_000, rtol=1e-3)


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m4"])
def test_network_on_a_microcontroller(ingot, run_model, core):
    b = Builder()
    x = pair(b, b.input(b.floats(1, 3, 16, 16)), 0.03, np.int8(0))
    x = pair(b, b.Relu(conv(b, x, 0.03, 8, 3, 3, 3, pads=[1] * 4)), 0.02, np.int8(-128))
    y = pair(b, conv(b, x, 0.02, 8, 1, 3, 3, pads=[1] * 4, group=8), 0.03, np.int8(4))
    x = pair(
        b,
        b.MaxPool(pair(b, b.Add(x, y), 0.0417, np.int8(-50)), kernel_shape=[2, 2], strides=[2, 2]),
        0.0417,
        np.int8(-50),
    )
    x = b.Flatten(pair(b, b.GlobalAveragePool(x), 0.013, np.int8(-100)))
    model = b.model(b.QuantizeLinear(b.MatMul(x, weights(b, 8, 40, axis=1)[0]), F32(0.05), np.int8(0)))
    [on_host] = run_model(model, b.inputs)
    assert_within_a_step(on_host, reference(model, b.inputs)[0], share=0.1)
    assert "exactly" in ingot("verify", "model.onnx").stdout
    [on_board] = run_model(model, b.inputs, ["--target", f"c -mcpu={core}"], ["--device", "qemu"])
    np.testing.assert_array_equal(on_board, on_host)


NARROW_FLOATS = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float6_e2m3fn,
    ml_dtypes.float6_e3m2fn,
    ml_dtypes.float4_e2m1fn,
]


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@pytest.mark.parametrize("target", TARGETS)
def test_every_narrow_code_and_every_tie(run_model, target):
    b = Builder(opset=28)
    outputs, expected = [], []
    for dtype in [*NARROW_FLOATS, ml_dtypes.float8_e8m0fnu]:
        codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
        outputs += [b.Cast(x, to=TensorProto.FLOAT) for x in (b.input(codes), codes[1:])]
        expected += [F32(codes), F32(codes[1:])]
    for dtype in NARROW_FLOATS:
        values = F32(np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype))
        values = np.unique(values[np.isfinite(values)])
        ties = (values[1:] + values[:-1]) / 2
        x = np.concatenate(
            [values, values * F32(1.07), ties, np.nextafter(ties, 0), F32([np.inf, -np.inf, 1e-30])]
        )
        for saturate in (0, 1):
            outputs.append(b.Cast(b.input(x), to=code_of(dtype), saturate=saturate))
            expected.append(numpy_helper.saturate_cast(x, dtype) if saturate else x.astype(dtype))
    for found, wanted in zip(
        run_model(b.model(outputs), b.inputs, ["--target", target]), expected, strict=True
    ):
        np.testing.assert_array_equal(F32(found.view(wanted.dtype)), F32(wanted))


def test_narrow_integers_move_and_convert(run_model):
    b = Builder(opset=25)
    x = b.input(np.int8([[-8, -1, 0], [1, 6, 7]]).astype(ml_dtypes.int4))
    moved = b.Concat(b.Transpose(x), np.int8([[-3, 5]]).astype(ml_dtypes.int4), axis=0)
    model = b.model([moved, b.Cast(moved, to=TensorProto.UINT2)])
    for flags in ([], ["--target", "c"], ["--executor", "graph"]):
        for found, wanted in zip(run_model(model, b.inputs, flags), reference(model, b.inputs), strict=True):
            np.testing.assert_array_equal(np.int8(found.view(wanted.dtype)), np.int8(wanted))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float16, 2**-10), (ml_dtypes.bfloat16, 2**-7), (np.float64, 1e-13)]
)
def test_long_sums_keep_their_precision(run_model, dtype, tolerance, target):
    b = Builder(opset=22)
    x, w = (abs(b.floats(*shape)).astype(dtype) for shape in [(3, 4096), (4096, 5)])
    name = b.input(x)
    images, filters = b.Reshape(name, [3, 256, 4, 4]), w.T.reshape(5, 256, 4, 4)
    outputs = [b.MatMul(name, w), b.Flatten(b.Conv(images, filters)), b.ReduceMean(name, [1])]
    exact = np.float64(x) @ np.float64(w)
    expected = [exact, exact, np.float64(x).mean(1, keepdims=True)]
    for found, wanted in zip(
        run_model(b.model(outputs), b.inputs, ["--target", target]), expected, strict=True
    ):
        np.testing.assert_allclose(np.float64(found.view(dtype)), wanted, rtol=tolerance)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda b, x: b.DequantizeLinear(x, F32([1, 2, 3]), axis=1), "has shape [3], but needs [4]"),
        (lambda b, x: b.DequantizeLinear(x, F32(1), np.int8(0)), "the zero point is int8"),
        (lambda b, x: b.DequantizeLinear(x, b.floats(2, 3), block_size=2), "but needs [2, 2]"),
        (lambda b, x: b.BitCast(x, to=TensorProto.INT4), "differ in width"),
        (lambda b, x: b.ReorderInput(x, domain="com.microsoft.nchwc"), "ORT_ENABLE_EXTENDED"),
    ],
)
def test_refusals(ingot, tmp_path, build, message):
    b = Builder(opset=26)
    (tmp_path / "model.onnx").write_bytes(
        b.model(build(b, b.input(b.codes(np.uint8, 2, 4)))).SerializeToString()
    )
    assert message in ingot("compile", "model.onnx", status=4).stderr
