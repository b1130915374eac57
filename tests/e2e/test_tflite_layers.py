"""TFLite's operators that combine many elements, and small networks of them."""

import struct

import numpy as np
import pytest
from tflite_builder import RELU, RELU6, SAME, VALID, Model, litert_stream, micro_stream, positions, schema
from tflite_cases import SEED, Cases, activation, any_shape, compare, image, pair

case = Cases()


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


@case(micro="int8 int16")
def conv(m):
    return m.conv(image(m), m.integer(1, 70), dilation=pair(m, 1, 2), **window(m), **weight_encoding(m))


@case(micro="int8 int16")
def pointwise_conv(m):
    return m.conv(image(m, m.integer(1, 130)), m.integer(1, 130), size=(1, 1), **weight_encoding(m))


@case(micro="int8 int16")
def grouped_conv(m):
    groups = m.integer(2, 4)
    return m.conv(image(m, groups * m.integer(1, 9)), groups * m.integer(1, 9), groups=groups, **window(m))


@case(micro="int8 int16")
def depthwise_conv(m):
    x = image(m)
    channels = x.shape[3] * m.choose(1, 1, 2, 3)
    return m.conv(x, channels, groups="depthwise", dilation=pair(m, 1, 2), **window(m), **weight_encoding(m))


@case(micro="int8 int16")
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


@case(micro="int8 int16")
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


@case(litert="float32", micro="int8 int16")
def batch_matmul(m):
    rows, depth, columns, batch = m.integer(1, 9), m.integer(1, 40), m.integer(1, 40), m.integer(1, 3)
    flip_a, flip_b = m.choose(True, False), m.choose(True, False)
    a = m.input([batch, *((depth, rows) if flip_a else (rows, depth))])
    shape = [m.choose(1, batch), *((columns, depth) if flip_b else (depth, columns))]
    b = m.input(shape) if m.choose(True, False) else m.constant(m.values(shape, m.dtype))
    y = m.scaled([batch, rows, columns], a, b, gain=120 * m.fineness * depth**0.5)
    return m.add("BATCH_MATMUL", [a, b], y, "BatchMatMul", adjX=flip_a, adjY=flip_b)


@case("AVERAGE_POOL_2D", "MAX_POOL_2D", micro="int8 int16")
def pool(m, operator):
    return m.pool(operator, image(m), **window(m))


@case(micro="", litert="float32", draws=2)
def large_average_pool(m):
    x = m.input([1, *pair(m, 20, 30), 5])
    return m.pool("AVERAGE_POOL_2D", x, pair(m, 17, 20), pair(m, 2, 20), m.choose(SAME, VALID))


@case("MEAN", "SUM", micro="int8 int16")
@case("REDUCE_MAX", "REDUCE_MIN", litert="uint8 int16 float32")
def reduction(m, operator):
    return m.reduce(operator, image(m), m.choose([1, 2], [1, 2], [-1], [2, 0], [1]), m.choose(True, False))


@case("ARG_MAX", "ARG_MIN")
def position(m, operator):
    x = m.input(any_shape(m, low=2))
    axis = m.integer(-1, len(x.shape) - 1)
    y = m.tensor(np.zeros(x.shape).sum(axis).shape, "int32")
    return m.add(operator, [x, [axis]], y, operator.title().replace("_", ""), outputType=2)


@case(micro="int8 int16")
def softmax(m):
    x = m.input(
        [m.integer(20, 40), m.choose(2, 3, 10, 12, 100, 400)], scale=2 ** m.random.uniform(-8, 0) / m.fineness
    )
    return m.softmax(x, beta=m.choose(1.0, 1.0, 0.37))


def resize(m, operator, options):
    x = image(m, m.integer(1, 9))
    size = list(m.choose(pair(m, 1, 30), (2 * x.shape[1], 3 * x.shape[2])))
    corners, centers = m.choose((False, False), (True, False), (False, True))
    y = m.like(x, [x.shape[0], *size, x.shape[3]])
    return m.add(operator, [x, size], y, options, alignCorners=corners, halfPixelCenters=centers)


@case(litert="uint8 int16 float32")
def resize_bilinear(m):
    return resize(m, "RESIZE_BILINEAR", "ResizeBilinear")


@case(micro="", litert="int8 float32")
def resize_nearest(m):
    return resize(m, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")


@case(micro="int16", litert="")
def sums_of_32_bits(m):
    x = image(m, m.integer(1, 9))
    y = m.dense(x, m.integer(1, 40), keep_dims=True, has_bias=False)
    m.operators[-1][-1]["quantizedBiasType"] = schema.TensorType.INT32
    return [y, m.conv(x, m.integer(1, 40), bias="int32")]


@case(litert="")
def softmax_to_16_bits(m):
    x = m.input([30, m.choose(2, 10, 900)], scale=2 ** m.random.uniform(-10, 0))
    return m.add("SOFTMAX", [x], m.tensor(x.shape, "int16", 2**-16, -32768), "Softmax", beta=1.0)


@case()
def log_softmax(m):
    x = m.input([100, m.choose(2, 3, 10, 400)], scale=2 ** m.random.uniform(-8, 0))
    return m.add(
        "LOG_SOFTMAX", [x], m.tensor(x.shape, scale=1 / 16, zero_point=255 if m.dtype == np.uint8 else 127)
    )


@case()
def l2_normalization(m):
    x = m.input([100, m.choose(1, 2, 10, 400)])
    y = m.tensor(x.shape, scale=1 / 128, zero_point=128 if m.dtype == np.uint8 else 0)
    return m.add("L2_NORMALIZATION", [x], y, "L2Norm")


@case(micro="float32", litert="")
def l2_pool(m):
    return m.pool("L2_POOL_2D", image(m), **window(m))


@case(micro="", litert="float32")
def volume_conv(m):
    x = m.input([1, 7, 8, 9, m.integer(1, 9)])
    weights, bias, _ = m.parameters(x, [m.integer(1, 3), *pair(m, 1, 3), x.shape[4], m.integer(1, 20)], 4)
    fields = {name: m.integer(1, 2) for axis in "DHW" for name in (f"stride{axis}", f"dilation{axis}Factor")}
    return m.add(
        "CONV_3D", [x, weights, bias], m.tensor([]), "Conv3D", padding=m.choose(SAME, VALID), **fields
    )


@case("REDUCE_ANY", "REDUCE_ALL", micro="", litert="bool")
def logical_reduction(m, operator):
    return m.reduce(operator, m.input([3, 20, 2]), m.choose([0], [-1], [0, 2]))


@case(litert="int32 float32")
def cumulative_sum(m):
    x = m.input([3, m.integer(1, 9), 5])
    fields = {"exclusive": m.choose(True, False), "reverse": m.choose(True, False)}
    return m.add("CUMSUM", [x, m.integer(-1, 2)], m.scaled(x.shape, x, gain=3), "Cumsum", **fields)


@case("COMPLEX_ABS", "REAL", "IMAG", micro="", litert="float32", draws=2, atol=1e-4)
def spectrum(m, operator):
    lengths = [m.choose(1, 4), m.choose(8, 32)]
    waves = m.add("RFFT2D", [m.input([2, *pair(m, 3, 20)]), lengths], m.tensor([], "complex64"))
    return m.add(operator, [m.add("RESHAPE", [waves, [2, -1]], m.like(waves))], m.tensor([]))


def quantize_weights(m, per_channel, axis=0):
    """Of the last operator."""
    weights = m.operators[-1][1][1]
    others = tuple(k for k in range(weights.data.ndim) if k != axis or not per_channel)
    scale = np.abs(weights.data).max(others, keepdims=True) / 127
    weights.data, weights.dtype = np.int8(np.round(weights.data / scale)), np.dtype("int8")
    weights.scale, weights.axis = scale.ravel(), axis


@case(micro="", litert="float32")
def dynamic_range_dense(m):
    y = m.dense(m.input(any_shape(m, low=2)), m.integer(1, 70), activation(m), keep_dims=True)
    quantize_weights(m, m.choose(True, False))
    m.operators[-1][-1]["asymmetricQuantizeInputs"] = m.choose(True, False)
    return y


@case(micro="", litert="float32", atol=0.05)  # TFLite rounds their inputs to 8 bits
def dynamic_range_conv(m):
    x = image(m)
    y = m.conv(x, m.integer(2, 20), **window(m))
    quantize_weights(m, True)
    depthwise = m.conv(x, x.shape[3], groups="depthwise")
    quantize_weights(m, True, axis=3)
    return [y, depthwise]


@case(litert="")
def weights_of_4_bits(m):
    y = m.conv(image(m), m.integer(1, 20))
    weights = m.operators[-1][1][1]
    halves = np.append(weights.data.ravel().view(np.uint8) >> 4, np.uint8([0] * (weights.data.size % 2)))
    weights.data, weights.stored = halves[::2] | halves[1::2] << 4, {"type": schema.TensorType.INT4}
    y.scale /= 16
    return y


def sparse(m, rows, columns, block):
    """A matrix in compressed rows of blocks, of which about half are left out."""
    kept = m.random.random((rows // block[0], columns // block[1])) < 0.5
    kept[0, 0] = True
    levels = [schema.DimensionMetadataT() for _ in range(4)]
    for level, size in zip(levels, [*kept.shape, *block], strict=True):
        level.denseSize = size
    levels[1].format = schema.DimensionType.SPARSE_CSR
    kind = m.choose("Int32Vector", "Uint16Vector", "Uint8Vector")
    for field, values in ("Segments", np.cumsum([0, *kept.sum(1)])), ("Indices", np.nonzero(kept)[1]):
        table = getattr(schema, f"{kind}T")()
        table.values = values.tolist()
        vars(levels[1]).update(
            {f"array{field}": table, f"array{field}Type": getattr(schema.SparseIndexVector, kind)}
        )
    sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [0, 1, 2, 3], [0, 1], levels
    return m.tensor(
        [rows, columns], data=m.values([kept.sum(), *block], m.dtype), stored={"sparsity": sparsity}
    )


@case(micro="", litert="int8 float32")
def sparse_weights(m):
    block = pair(m, 1, 4)
    weights = sparse(m, block[0] * m.integer(1, 6), block[1] * m.integer(1, 6), block)
    return m.arithmetic("ADD", m.input(weights.shape), m.add("DENSIFY", [weights], m.like(weights)))


test_operator = case.as_test()


def test_a_long_cumulative_sum_does_not_overflow(ingot, run_package, tmp_path):
    m = Model()
    x = m.input([200], scale=1, zero_point=0)
    m.outputs = [m.add("CUMSUM", [x, 0], m.tensor([200], scale=100, zero_point=-128), "Cumsum")]
    (tmp_path / "model.tflite").write_bytes(m.to_bytes())
    ingot("compile", "model.tflite")
    (y,) = run_package("module.tar", {x.name: np.full(200, 100, np.int8)})
    np.testing.assert_array_equal(y, np.arange(1, 201) - 128)


def test_local_response(ingot, run_package, tmp_path):
    """TFLite's reference kernel stops a channel short, unlike its usual one and TensorFlow."""
    m = Model(SEED, "float32")
    x = m.input([1, 2, 3, 9])
    fields = {"radius": 2, "bias": 1.5, "alpha": 0.2, "beta": 0.75}
    m.outputs = [
        m.add("LOCAL_RESPONSE_NORMALIZATION", [x], m.like(x), "LocalResponseNormalization", **fields)
    ]
    (tmp_path / "model.tflite").write_bytes(m.to_bytes())
    ingot("compile", "model.tflite")
    (pixels,) = (inputs := m.sample()).values()
    sums = np.apply_along_axis(np.convolve, 3, pixels**2, np.ones(5), "same")
    np.testing.assert_allclose(
        run_package("module.tar", inputs)[0], pixels / (1.5 + 0.2 * sums) ** 0.75, rtol=1e-5
    )


def test_mediapipe_operators(ingot, run_package, tmp_path):
    """The reference kernels have none of them."""
    m = Model(SEED, "float32")
    x = m.input([1, 6, 8, 5])
    pooling = struct.pack("10i", 1, 2, 3, 2, 3, *[0] * 5)
    pooled = m.add("MaxPoolingWithArgmax2D", [x], [m.like(x), m.like(x)], pooling)
    weights, bias, _ = m.parameters(x, [3, 4, 2, 5], 0)
    m.outputs = [
        pooled[0],
        m.add("MaxUnpooling2D", pooled, m.like(x), pooling),
        m.add("Convolution2DTransposeBias", [x, weights, bias], m.like(x), struct.pack("3i", 1, 2, 2)),
    ]
    (tmp_path / "model.tflite").write_bytes(m.to_bytes())
    ingot("compile", "model.tflite")
    inputs = m.sample()
    largest, unpooled, widened = run_package("module.tar", inputs)

    pixels = inputs[x.name]
    np.testing.assert_array_equal(largest, pixels.reshape(1, 2, 3, 4, 2, 5).max((2, 4)))
    np.testing.assert_array_equal(unpooled, np.where(largest.repeat(3, 1).repeat(2, 2) == pixels, pixels, 0))
    sums = np.zeros((1, 14, 16, 3))
    for row, column in np.ndindex(4, 2):
        sums[:, row : row + 12 : 2, column::2] += pixels @ weights.data[:, row, column].T
    np.testing.assert_allclose(widened, sums[:, 1:-1] + bias.data, atol=1e-5)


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
    ("dtype", "oracle"), [("int8", micro_stream), ("uint8", litert_stream), ("float32", micro_stream)]
)
def test_every_layer_of_a_network(ingot, run_package, tmp_path, dtype, oracle):
    model = Model(SEED, dtype)
    small_network(model)
    model.outputs = model.layers()
    compare(ingot, run_package, tmp_path, model, oracle)


@pytest.mark.parametrize("depth", range(2, 22, 2))
def test_network_cut_short(ingot, run_package, tmp_path, depth):
    """Layers that are not outputs may be fused."""
    model = Model(SEED + 1)
    small_network(model)
    del model.operators[depth:]
    model.outputs = model.layers()[-1:]
    compare(ingot, run_package, tmp_path, model, micro_stream)
