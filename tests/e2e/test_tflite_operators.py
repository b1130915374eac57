"""Each TFLite operator, on seeded random shapes and scales, against the reference kernels.

INGOT_COMPILE_FLAGS adds flags to every compile, such as "--target c". INGOT_SEED draws other models.
"""

import os
import shlex

import numpy as np
import pytest
from tflite_builder import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Model,
    positions,
    run_litert,
    run_micro,
)

FLAGS = shlex.split(os.environ.get("INGOT_COMPILE_FLAGS", ""))
SEED = int(os.environ.get("INGOT_SEED", "0"))
DRAWS = 6  # of an operator, side by side in one model

CASES = []


def case(*arguments, micro="int8", litert="uint8 float32"):
    """Registers a function that adds one random instance to a model, for each type, under its oracle."""

    def register(build):
        for argument in arguments or [None]:
            for oracle, dtypes in (run_micro, micro), (run_litert, litert):
                for dtype in dtypes.split():
                    add = (lambda m, argument=argument: build(m, argument)) if argument else build
                    CASES.append(pytest.param(add, dtype, oracle, id=f"{argument or build.__name__}-{dtype}"))
        return build

    return register


@pytest.fixture
def compare(ingot, run_package, tmp_path):
    def call(model, oracle):
        inputs = model.sample()
        expected = oracle(model, inputs)
        assert any(len(np.unique(y)) > 1 for y in expected)
        (tmp_path / "model.tflite").write_bytes(model.to_bytes())
        ingot("compile", "model.tflite", *FLAGS)
        for y, got, wanted in zip(model.outputs, run_package("module.tar", inputs), expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), y.name
            if wanted.dtype.kind == "f" and model.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5, err_msg=y.name)
            else:
                np.testing.assert_array_equal(got, wanted, err_msg=y.name)

    return call


def any_shape(m, low=1, high=4):
    return [*(m.integer(1, 5) for _ in range(m.integer(low, high) - 1)), m.integer(2, 40)]


def image(m, channels=None):
    return m.input([m.choose(1, 1, 2), m.integer(7, 12), m.integer(7, 12), channels or m.integer(1, 35)])


def pair(m, low, high):
    return m.integer(low, high), m.integer(low, high)


def activation(m):
    return m.choose(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)


def window(m):
    return {
        "size": pair(m, 1, 4),
        "stride": pair(m, 1, 3),
        "padding": m.choose(SAME, VALID),
        "activation": activation(m),
    }


def weight_encoding(m):
    return {
        "per_channel": m.choose(True, True, False),
        "zero_point": m.choose(128, None) if m.dtype == np.uint8 else None,
    }


def operands(m):
    shape = any_shape(m)
    other = m.choose(shape, shape, shape[-1:], [m.choose(1, size) for size in shape])
    return m.choose(list, reversed)([m.input(shape), m.input(other)])


@case()
def conv(m):
    return m.conv(image(m), m.integer(1, 70), dilation=pair(m, 1, 2), **window(m), **weight_encoding(m))


@case()
def pointwise_conv(m):
    return m.conv(image(m, m.integer(1, 130)), m.integer(1, 130), size=(1, 1), **weight_encoding(m))


@case()
def grouped_conv(m):
    groups = m.integer(2, 4)
    return m.conv(image(m, groups * m.integer(1, 9)), groups * m.integer(1, 9), groups=groups, **window(m))


@case()
def depthwise_conv(m):
    x = image(m)
    channels = x.shape[3] * m.choose(1, 1, 2, 3)
    return m.conv(x, channels, groups="depthwise", dilation=pair(m, 1, 2), **window(m), **weight_encoding(m))


@case()
def transpose_conv(m):
    size, stride, padding = pair(m, 1, 4), pair(m, 1, 3), m.choose(SAME, VALID)
    shape = [1, *pair(m, 5, 12), m.integer(1, 20)]
    x = m.input(
        [1, *(positions(shape[k + 1], size[k], stride[k], padding) for k in (0, 1)), m.integer(1, 20)]
    )
    weights, bias, scale = m.parameters(x, [shape[3], *size, x.shape[3]], 0)
    fields = {
        "padding": padding,
        "strideH": stride[0],
        "strideW": stride[1],
        "fusedActivationFunction": activation(m),
    }
    inputs = [shape, weights, x, bias][: m.choose(3, 4)]
    return m.add("TRANSPOSE_CONV", inputs, m.tensor(shape, scale=scale), "TransposeConv", **fields)


@case()
def dense(m):
    x = m.input(any_shape(m, low=2))
    return m.dense(
        x, m.integer(1, 70), activation(m), m.choose(True, False), m.choose(True, False), **weight_encoding(m)
    )


@case(litert="")
def dense_with_asymmetric_weights(m):
    return m.dense(
        m.input(any_shape(m, low=2)), m.integer(1, 40), per_channel=False, zero_point=m.integer(-20, 20)
    )


@case(litert="float32")
def batch_matmul(m):
    rows, depth, columns, batch = m.integer(1, 9), m.integer(1, 40), m.integer(1, 40), m.integer(1, 3)
    flip_a, flip_b = m.choose(True, False), m.choose(True, False)
    a = m.input([batch, *((depth, rows) if flip_a else (rows, depth))])
    shape = [m.choose(1, batch), *((columns, depth) if flip_b else (depth, columns))]
    b = m.input(shape) if m.choose(True, False) else m.constant(m.values(shape, m.dtype))
    y = m.scaled([batch, rows, columns], a, b, gain=120 * depth**0.5)
    return m.add("BATCH_MATMUL", [a, b], y, "BatchMatMul", adjX=flip_a, adjY=flip_b)


@case("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool(m, operator):
    return m.pool(operator, image(m), **window(m))


@case("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
def reduction(m, operator):
    return m.reduce(operator, image(m), m.choose([1, 2], [1, 2], [-1], [2, 0], [1]), m.choose(True, False))


@case("ARG_MAX", "ARG_MIN")
def position(m, operator):
    x = m.input(any_shape(m, low=2))
    axis = m.integer(-1, len(x.shape) - 1)
    y = m.tensor(np.zeros(x.shape).sum(axis).shape, "int32")
    return m.add(operator, [x, [axis]], y, operator.title().replace("_", ""), outputType=2)


@case()
def softmax(m):
    x = m.input([m.integer(20, 40), m.choose(2, 3, 10, 12, 100, 400)], scale=2 ** m.random.uniform(-8, 0))
    return m.softmax(x, beta=m.choose(1.0, 1.0, 0.37))


@case("ADD", "SUB", "MUL")
def arithmetic(m, operator):
    return m.arithmetic(operator, *operands(m), activation(m))


@case()
def divide(m):
    shape = any_shape(m, low=2)
    a, b = m.input(shape), m.constant(m.values(shape, m.dtype))
    b.data[b.data == b.zero_point] += 1
    # With a coarser result, the reference kernels shift by more bits than an int32 has.
    y = m.tensor(shape, scale=(a.scale or 1) / (b.scale or 1) / m.random.uniform(65, 140))
    return m.add("DIV", [a, b], y, "Div")


@case(litert="float32")
def squared_difference(m):
    a, b = operands(m)
    larger = max(a, b, key=lambda x: x.scale or 1)
    return m.add(
        "SQUARED_DIFFERENCE",
        [a, b],
        m.scaled(np.broadcast_shapes(a.shape, b.shape), larger, larger, gain=200),
    )


@case("MAXIMUM", "MINIMUM")
def extreme(m, operator):
    a, b = operands(m)
    b.scale, b.zero_point = a.scale, a.zero_point
    return m.add(operator, [a, b], m.like(a, np.broadcast_shapes(a.shape, b.shape)))


@case()
def prelu(m):
    x = image(m)
    return m.add(
        "PRELU", [x, m.constant(m.values([1, 1, x.shape[3]], m.dtype), scale=0.0071)], m.scaled(x.shape, x)
    )


def every_value(m, **encoding):
    """An input so long that each of the 256 values is all but sure to occur."""
    return m.input([3, 1000], **encoding)


@case("RELU", "HARD_SWISH")
@case("RELU_N1_TO_1", "RELU_0_TO_1", micro="", litert="int8 uint8 float32")
@case("ABS", "ELU", litert="float32")
@case("EXP", "GELU", micro="", litert="int8 float32")
@case("CEIL", "COS", "FLOOR", "LOG_SOFTMAX", "NEG", "ROUND", "SIN", "SQUARE", micro="", litert="float32")
def unary(m, operator):
    x = every_value(m)
    return m.add(operator, [x], m.scaled(x.shape, x), "Gelu" if operator == "GELU" else None)


@case(litert="")
def relu6(m):
    x = every_value(m)
    return m.add("RELU6", [x], m.like(x))


@case(micro="", litert="int8 uint8 float32")
def relu6_that_rescales(m):
    return unary(m, "RELU6")


@case()
def leaky_relu(m):
    x = every_value(m)
    return m.add("LEAKY_RELU", [x], m.scaled(x.shape, x), "LeakyRelu", alpha=m.random.uniform(0.01, 1.5))


@case()
def logistic(m):
    x = every_value(m, scale=2 ** m.random.uniform(-8, 0))
    return m.add("LOGISTIC", [x], m.probabilities(x))


@case()
def tanh(m):
    x = every_value(m, scale=2 ** m.random.uniform(-8, 0))
    return m.add("TANH", [x], m.tensor(x.shape, scale=1 / 128, zero_point=128 if m.dtype == np.uint8 else 0))


@case("RSQRT", litert="float32")
@case("LOG", "SQRT", micro="", litert="int8 float32")
def unary_of_positive(m, operator):
    x = every_value(m, zero_point=-128)
    if m.dtype.kind == "f":
        x = m.add("ABS", [x], m.like(x))
    return m.add(operator, [x], m.tensor(x.shape, scale=m.random.uniform(0.02, 0.05)))


@case(litert="uint8")
def quantize_and_dequantize(m):
    x = every_value(m, dtype="float32")
    steps = m.add("QUANTIZE", [x], m.tensor(x.shape))
    return m.add("DEQUANTIZE", [steps], m.tensor(x.shape, "float32"))


@case(litert="")
def quantize_halves(m):
    x = every_value(m, scale=1 / 16)
    real = m.add("DEQUANTIZE", [x], m.tensor(x.shape, "float32"))
    return m.add("QUANTIZE", [real], m.tensor(x.shape, scale=1 / 8))


@case(micro="int8 uint8", litert="")
def requantize(m):
    x = every_value(m)
    dtype = "int8" if m.dtype == np.uint8 else m.choose("int8", "uint8")
    return m.add("QUANTIZE", [x], m.tensor(x.shape, dtype, x.scale * m.choose(1, m.random.uniform(0.3, 3))))


@case("float16", "int8", micro="", litert="float32")
def stored_weights(m, dtype):
    x = image(m)
    stored = m.constant(m.values(x.shape[2:], dtype), scale=m.random.uniform(0.01, 0.02, x.shape[3]), axis=1)
    return m.arithmetic("MUL", x, m.add("DEQUANTIZE", [stored], m.tensor(stored.shape)))


@case("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL", micro="", litert="int32")
def comparison(m, operator):
    a, b = m.input([60, 1]), m.input([40])
    chosen = m.add(operator, [a, b], m.tensor([60, 40], "bool"))
    return m.add("SELECT_V2", [chosen, m.input([40]), b], m.tensor([60, 40]))


@case("FLOOR_DIV", "FLOOR_MOD", micro="", litert="int32 float32")
def floored(m, operator):
    divisors = m.constant(np.array([-7, -2, 1, 3, 8], m.dtype))
    return m.add(operator, [m.input([40, 1]), divisors], m.tensor([40, 5]))


@case(micro="", litert="uint8 int32")
def cast(m):
    x = m.input(any_shape(m))
    return m.add("CAST", [x], m.tensor(x.shape, m.choose("float32", "int64", "bool")))


def resize(m, operator, options):
    x = image(m, m.integer(1, 9))
    size = list(m.choose(pair(m, 1, 30), (2 * x.shape[1], 3 * x.shape[2])))
    corners, centers = m.choose((False, False), (True, False), (False, True))
    y = m.like(x, [x.shape[0], *size, x.shape[3]])
    return m.add(operator, [x, size], y, options, alignCorners=corners, halfPixelCenters=centers)


@case()
def resize_bilinear(m):
    return resize(m, "RESIZE_BILINEAR", "ResizeBilinear")


@case(micro="", litert="int8 float32")
def resize_nearest(m):
    return resize(m, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")


@case()
def concatenation(m):
    x = image(m)
    axis = m.integer(-1, 3)
    other = m.input([m.integer(1, 9) if k == axis % 4 else size for k, size in enumerate(x.shape)])
    if m.dtype == np.int8:  # only uint8 parts may differ
        other.scale, other.zero_point = x.scale, x.zero_point
    y = m.like(x, np.concatenate([np.zeros(x.shape), np.zeros(other.shape)], axis).shape)
    return m.add("CONCATENATION", [x, other], y, "Concatenation", axis=axis)


@case("PAD", "PADV2", "MIRROR_PAD", litert="float32")
def pad(m, operator):
    x = image(m)
    margins = [[0, 0], list(pair(m, 0, 3)), list(pair(m, 0, 3)), [0, min(x.shape[3] - 1, 2)]]
    y = m.like(x, np.pad(np.zeros(x.shape), margins).shape)
    if operator == "MIRROR_PAD":
        return m.add(operator, [x, margins], y, "MirrorPad", mode=m.integer(0, 1))
    value = m.constant(m.values([1], m.dtype), scale=x.scale, zero_point=x.zero_point)
    return m.add(operator, [x, margins, value][: 3 if operator == "PADV2" else 2], y)


@case(micro="", litert="int8")
def strided_slice(m):
    x = m.input([5, 6, 7, 8])
    count = m.integer(1, 4)
    begins, ends = ([m.integer(*limits) for _ in range(count)] for limits in ((-5, 1), (-1, 9)))
    steps = [m.choose(1, 1, 2, -1, -3) for _ in range(count)]
    masks = dict.fromkeys(["beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask"], 0)
    for k in range(count):
        kind = m.choose("endMask", "endMask", "beginMask", "newAxisMask", "shrinkAxisMask", "ellipsisMask")
        if kind != "ellipsisMask" or not masks[kind]:
            masks[kind] |= 1 << k
        if kind != "endMask":
            begins[k], ends[k], steps[k] = m.integer(-5, -2), m.choose(-1, 9), 1
    return m.add("STRIDED_SLICE", [x, begins, ends, steps], m.like(x, []), "StridedSlice", **masks)


@case(micro="", litert="int8")
def rearrangements(m):
    """TFLite works out the shapes of these itself."""
    x = m.input([2, 4, 6, 4 * m.integer(1, 3)])

    def step(operator, inputs, options=None, count=1, **fields):
        outputs = m.add(operator, inputs, [m.like(x, []) for _ in range(count)], options, **fields)
        m.outputs += outputs
        return outputs

    axis = m.integer(-4, 3)
    halves = step("SPLIT", [axis, x], "Split", 2, numSplits=2)
    (packed,) = step("PACK", halves[::-1], "Pack", valuesCount=2, axis=axis)
    step("UNPACK", [packed], "Unpack", 2, num=2, axis=axis)
    step("SPLIT_V", [x, [1, -1, 2], 2], "SplitV", 3, numSplits=3)
    step("TRANSPOSE", [x, m.random.permutation(4).tolist()])
    step("SLICE", [x, [1, 0, m.integer(0, 3), 1], [1, -1, 2, -1]])
    step("SQUEEZE", step("EXPAND_DIMS", [x, axis]), "Squeeze", squeezeDims=m.choose([axis], []))
    step("GATHER", [x, [[1, 0, 0], [0, 1, 1]]], "Gather", axis=axis)
    step("GATHER_ND", [x, [[1, 3], [0, 2]]])
    step("REVERSE_V2", [x, [axis % 4]])
    step("TILE", [x, [1, 2, 1, 3]])
    step("BROADCAST_TO", [x, [2, *x.shape]])
    step("SPACE_TO_DEPTH", [x], "SpaceToDepth", blockSize=2)
    step("DEPTH_TO_SPACE", [x], "DepthToSpace", blockSize=2)
    (batched,) = step("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [2, 1]]])
    step("BATCH_TO_SPACE_ND", [batched, [3, 2], [[2, 0], [1, 1]]])
    shape = m.add("SHAPE", [x], m.tensor([4], "int32"), "Shape", outType=2)
    backwards = m.add("REVERSE_V2", [shape, [0]], m.like(shape))
    step("RESHAPE", [x, backwards])
    return m.add("RESHAPE", [x], m.like(x, []), "Reshape", newShape=[3, -1])


@pytest.mark.parametrize(("add", "dtype", "oracle"), CASES)
def test_operator(compare, add, dtype, oracle):
    model = Model(SEED, dtype)
    for _ in range(2 if add is rearrangements else DRAWS):
        result = add(model)
        model.outputs.append(result)
    compare(model, oracle)


def small_network(m):
    """Two inverted residual blocks, one of them gated, and a classifier."""
    x = m.conv(m.input([1, 21, 18, 3]), 8, stride=(2, 2), activation=RELU6)
    for gated in False, True:
        wide = m.conv(x, 24, size=(1, 1), activation=RELU)
        wide = m.conv(wide, 24, groups="depthwise")
        wide = m.add("HARD_SWISH", [wide], m.scaled(wide.shape, wide))
        wide = m.add("LEAKY_RELU", [wide], m.scaled(wide.shape, wide), "LeakyRelu", alpha=0.3)
        if gated:
            gate = m.conv(m.reduce("MEAN", wide, [1, 2], keep_dims=True), 24, size=(1, 1))
            wide = m.arithmetic("MUL", wide, m.add("LOGISTIC", [gate], m.probabilities(gate)))
        x = m.arithmetic("ADD", x, m.conv(wide, 8, size=(1, 1)))
    x = m.add("PAD", [x, [[0, 0], [1, 1], [0, 1], [0, 0]]], m.like(x, [1, 13, 10, 8]))
    x = m.pool("MAX_POOL_2D", m.conv(x, 17, padding=VALID))
    return m.softmax(m.dense(m.pool("AVERAGE_POOL_2D", x, size=(3, 3)), 10))


@pytest.mark.parametrize(
    ("dtype", "oracle"), [("int8", run_micro), ("uint8", run_litert), ("float32", run_micro)]
)
def test_every_layer_of_a_network(compare, dtype, oracle):
    model = Model(SEED, dtype)
    small_network(model)
    model.outputs = model.layers()
    compare(model, oracle)


@pytest.mark.parametrize("depth", range(2, 22, 2))
def test_network_cut_short(compare, depth):
    """Layers that are not outputs may be fused."""
    model = Model(SEED + 1)
    small_network(model)
    del model.operators[depth:]
    model.outputs = model.layers()[-1:]
    compare(model, run_micro)
