"""TFLite's operators that work on each element alone."""

import numpy as np
from tflite_cases import Cases, activation, any_shape, image

case = Cases()


def operands(m):
    shape = any_shape(m)
    other = m.choose(shape, shape, shape[-1:], [m.choose(1, size) for size in shape])
    return m.choose(list, reversed)([m.input(shape), m.input(other)])


@case("ADD", "SUB", "MUL", micro="int8 int16")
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


@case(litert="float32", micro="int8 int16")
def squared_difference(m):
    a, b = operands(m)
    larger = max(a, b, key=lambda x: x.scale or 1)
    return m.add(
        "SQUARED_DIFFERENCE",
        [a, b],
        m.scaled(np.broadcast_shapes(a.shape, b.shape), larger, larger, gain=200 * m.fineness),
    )


@case("MAXIMUM", "MINIMUM", micro="int8 int16")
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
    """An input so long that each 8-bit value is all but sure to occur."""
    return m.input([3, 1000], **encoding)


@case("RELU", "HARD_SWISH")
@case("RELU_N1_TO_1", "RELU_0_TO_1", micro="", litert="int8 uint8 float32")
@case("ABS", "ELU", litert="float32")
@case("EXP", "GELU", micro="", litert="int8 float32")
@case("EXP", micro="", litert="int16", steps=1)
@case("CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE", micro="", litert="float32")
def unary(m, operator):
    x = every_value(m)
    return m.add(operator, [x], m.scaled(x.shape, x), "Gelu" if operator == "GELU" else None)


@case(litert="", micro="int8 int16")
def relu6(m):
    x = every_value(m)
    return m.add("RELU6", [x], m.like(x))


@case(micro="", litert="int8 uint8 float32")
def relu6_that_rescales(m):
    return unary(m, "RELU6")


@case("ABS", "RELU", "LEAKY_RELU", micro="int16", litert="")
def rescaling_exactly(m, operator):
    """With other scales, versions of the reference kernels differ."""
    x = every_value(m)
    options = {"options": "LeakyRelu", "alpha": 0.25} if operator == "LEAKY_RELU" else {}
    return m.add(operator, [x], m.tensor(x.shape, scale=2**-13), **options)


@case()
def leaky_relu(m):
    x = every_value(m)
    return m.add("LEAKY_RELU", [x], m.scaled(x.shape, x), "LeakyRelu", alpha=m.random.uniform(0.01, 1.5))


def squashed_scale(m):
    """16-bit kernels have another path for scales that are nearly 2^-12 or 2^-11."""
    return m.choose(*2 ** m.random.uniform(-8, 0, 3), 16 / 255.9, 1 / 8) / m.fineness


@case(micro="int8 int16")
def logistic(m):
    x = every_value(m, scale=squashed_scale(m))
    return m.add("LOGISTIC", [x], m.probabilities(x))


@case(micro="int8 int16")
def tanh(m):
    x = every_value(m, scale=squashed_scale(m))
    return m.add(
        "TANH",
        [x],
        m.tensor(x.shape, scale=1 / 128 / m.fineness, zero_point=128 if m.dtype == np.uint8 else 0),
    )


@case("RSQRT", litert="float32")
@case("LOG", "SQRT", micro="", litert="int8 float32")
def unary_of_positive(m, operator):
    x = every_value(m, zero_point=-128)
    if m.dtype.kind == "f":
        x = m.add("ABS", [x], m.like(x))
    return m.add(operator, [x], m.tensor(x.shape, scale=m.random.uniform(0.02, 0.05)))


@case(litert="uint8", micro="int8 int16")
def quantize_and_dequantize(m):
    x = every_value(m, dtype="float32")
    steps = m.add("QUANTIZE", [x], m.tensor(x.shape))
    return m.add("DEQUANTIZE", [steps], m.tensor(x.shape, "float32"))


@case(litert="")
def quantize_halves(m):
    x = every_value(m, scale=1 / 16)
    real = m.add("DEQUANTIZE", [x], m.tensor(x.shape, "float32"))
    return m.add("QUANTIZE", [real], m.tensor(x.shape, scale=1 / 8))


@case(micro="int8 uint8 int16", litert="")
def requantize(m):
    x = every_value(m)
    dtype = (
        "int8"
        if m.dtype == np.uint8
        else m.choose("int8", "int16", "int32", *["uint8"] * (m.dtype == np.int8))
    )
    coarser = m.fineness if dtype == "int8" else 1
    return m.add(
        "QUANTIZE", [x], m.tensor(x.shape, dtype, x.scale * coarser * m.choose(1, m.random.uniform(0.3, 3)))
    )


@case("float16", "int8", micro="", litert="float32")
def stored_weights(m, dtype):
    x = image(m)
    stored = m.constant(m.values(x.shape[2:], dtype), scale=m.random.uniform(0.01, 0.02, x.shape[3]), axis=1)
    return m.arithmetic("MUL", x, m.add("DEQUANTIZE", [stored], m.tensor(stored.shape)))


@case("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL", litert="int32")
def comparison(m, operator):
    a, b = m.input([60, 1]), m.input([40])
    chosen = m.add(operator, [a, b], m.tensor([60, 40], "bool"))
    return m.add(
        "SELECT_V2", [chosen, m.input([40], scale=b.scale, zero_point=b.zero_point), b], m.like(b, [60, 40])
    )


@case("FLOOR_DIV", "FLOOR_MOD", micro="", litert="int32 float32")
def floored(m, operator):
    divisors = m.constant(np.array([-7, -2, 1, 3, 8], m.dtype))
    return m.add(operator, [m.input([40, 1]), divisors], m.tensor([40, 5]))


@case(micro="", litert="uint8 int32")
def cast(m):
    x = m.input(any_shape(m))
    return m.add("CAST", [x], m.tensor(x.shape, m.choose("float32", "int64", "bool")))


@case(litert="int32 float32")
def add_all(m):
    x = m.input(any_shape(m))
    others = [m.input(x.shape, scale=x.scale, zero_point=x.zero_point) for _ in range(m.integer(1, 4))]
    return m.add("ADD_N", [x, *others], m.scaled(x.shape, x, gain=3))


@case("BITWISE_XOR", "RIGHT_SHIFT", micro="", litert="int32")
@case("ATAN2", micro="", litert="float32")
def binary(m, operator):
    x = m.input([40, 8])
    return m.add(
        operator,
        [x, m.constant(np.tile(np.arange(8) - 3 * (m.dtype.kind == "f"), (40, 1)).astype(m.dtype))],
        m.like(x),
    )


@case(micro="", litert="float32")
def select_rows(m):
    a, b = m.input([9, 9, 2]), m.input([9, 9, 2])
    return m.add("SELECT", [m.input(m.choose([9], a.shape), "bool"), a, b], m.like(a))


@case(micro="", litert="float32")
def fake_quantize(m):
    x = every_value(m)
    fields = {"min": m.random.uniform(-2, 0.3), "max": m.random.uniform(0.5, 2), "numBits": m.integer(2, 8)}
    return m.add("FAKE_QUANT", [x], m.like(x), "FakeQuant", **fields)


test_operator = case.as_test()
