"""Builds TFLite models with random weights, and runs them on the reference kernels.

    model = Model(seed=1)
    x = model.input([1, 8, 8, 3])
    model.outputs = [model.softmax(model.dense(model.conv(x, 4), 10))]
    expected = run_micro(model, inputs := model.sample())

Each layer's scale is chosen so that random inputs spread over its range.
"""

from dataclasses import dataclass

import flatbuffers
import numpy as np
import pytest

micro = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
schema = micro.schema_fb

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


@dataclass(eq=False)
class Tensor:
    name: str
    shape: list
    dtype: np.dtype
    scale: object = None  # a number, or an array along `axis`
    zero_point: int = 0
    axis: int = 0
    data: np.ndarray | None = None
    is_variable: bool = False
    stored: dict | None = None  # fields of the schema's tensor to replace


def positions(size, span, stride, padding):
    return -(-size // stride) if padding == SAME else (size - span) // stride + 1


class Model:
    def __init__(self, seed=0, dtype="int8"):
        self.random = np.random.default_rng(seed)
        self.dtype = np.dtype(dtype)
        self.fineness = 256 if dtype == "int16" else 1  # of its steps, compared with those of 8 bits
        self.subgraphs = []
        self.tensors, self.operators, self.inputs, self.outputs = [], [], [], []

    def integer(self, low, high):
        """From `low` to `high`, both included."""
        return int(self.random.integers(low, high + 1))

    def choose(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def values(self, shape, dtype):
        if np.dtype(dtype).kind == "f":
            return self.random.standard_normal(shape).astype(dtype)
        low, high = {"b": (0, 1), "i": (-128, 127), "u": (0, 255)}[np.dtype(dtype).kind]
        if dtype == np.dtype("int16"):
            low, high = -32768, 32767
        return self.random.integers(low, high + 1, shape).astype(dtype)

    def sample(self):
        return {x.name: self.values(x.shape, x.dtype) for x in self.inputs}

    def tensor(self, shape, dtype=None, scale=None, zero_point=None, **fields):
        """An 8-bit or int16 tensor gets a random scale and zero point, unless they are given."""
        dtype = np.dtype(dtype or self.dtype)
        if dtype.name in ("int8", "uint8"):
            scale = np.float32(2 ** self.random.uniform(-7, -3) if scale is None else scale)
            if zero_point is None:
                zero_point = np.iinfo(dtype).min + self.integer(64, 192)
        elif dtype == np.int16:
            scale = np.float32(2 ** self.random.uniform(-15, -11) if scale is None else scale)
        elif dtype.kind == "f":
            scale = None
        name = f"tensor{len(self.tensors)}"
        self.tensors.append(Tensor(name, list(shape), dtype, scale, zero_point or 0, **fields))
        return self.tensors[-1]

    def like(self, x, shape=None):
        return self.tensor(x.shape if shape is None else shape, x.dtype, x.scale, x.zero_point)

    def scaled(self, shape, *operands, gain=1.0):
        """A result of about `gain` times the product of the operands' scales."""
        scale = gain * self.random.uniform(0.6, 1.6) * np.prod([np.mean(x.scale or 1) for x in operands])
        return self.tensor(shape, operands[0].dtype, scale)

    def input(self, shape, dtype=None, **encoding):
        self.inputs.append(self.tensor(shape, dtype, **encoding))
        return self.inputs[-1]

    def variable(self, shape, dtype=None, **encoding):
        return self.tensor(shape, dtype, is_variable=True, **encoding)

    def handle(self, name):
        """That of a resource variable."""
        handle = self.tensor([], "int32", stored={"type": schema.TensorType.RESOURCE})
        return self.add("VAR_HANDLE", [], handle, "VarHandle", container="", sharedName=name)

    def subgraph(self, part):
        """Returns its number in the file."""
        self.subgraphs.append(part)
        return len(self.subgraphs)

    def constant(self, data, **encoding):
        return self.tensor(data.shape, data.dtype, data=data, **encoding)

    def add(self, operator, inputs, outputs, options=None, **fields):
        """Adds any operator. A number or a list among the inputs is an int32 constant; None is left out.

        `options` names a table of the schema, or is the bytes of a custom operator's options.
        """
        inputs = [self.constant(np.int32(x)) if isinstance(x, int | list) else x for x in inputs]
        listed = outputs if isinstance(outputs, list) else [outputs]
        self.operators.append((operator, inputs, listed, options, fields))
        return outputs

    def layers(self):
        return [y for _, _, outputs, _, _ in self.operators for y in outputs]

    def parameters(self, x, shape, axis, per_channel=True, zero_point=None, bias=None):
        """Weights, a bias and the output's scale, for a layer whose channels lie along `axis`."""
        channels = shape[axis]
        spread = np.sqrt(np.prod(shape) / channels)
        data = self.values(shape, "int8" if x.dtype == np.int16 else x.dtype)
        if x.dtype.kind == "f":
            weights = self.constant((data / spread).astype(x.dtype))
            return weights, self.constant(self.values([channels], x.dtype)), None
        count = channels if per_channel and x.dtype != np.uint8 else 1
        scales = self.random.uniform(0.3, 1.7, count) / (100 * spread)
        if x.dtype != np.uint8:
            data, zero_point = np.maximum(data, -127), zero_point or 0
        weights = self.constant(data, scale=scales, zero_point=zero_point, axis=axis)
        offsets = self.random.normal(0, 2000 * spread * self.fineness, channels)
        offsets = offsets.astype(bias or ("int64" if x.dtype == np.int16 else "int32"))
        bias = self.constant(offsets, scale=x.scale * weights.scale)
        return weights, bias, x.scale * self.random.uniform(0.7, 1.4)

    def conv(
        self,
        x,
        channels,
        size=(3, 3),
        stride=(1, 1),
        dilation=(1, 1),
        padding=SAME,
        activation=NONE,
        groups=1,
        **quantization,
    ):
        """`groups="depthwise"` gives a DEPTHWISE_CONV_2D."""
        spans = [(size[k] - 1) * dilation[k] + 1 for k in (0, 1)]
        shape = [
            x.shape[0],
            *(positions(x.shape[k + 1], spans[k], stride[k], padding) for k in (0, 1)),
            channels,
        ]
        fields = {
            "padding": padding,
            "strideH": stride[0],
            "strideW": stride[1],
            "dilationHFactor": dilation[0],
            "dilationWFactor": dilation[1],
            "fusedActivationFunction": activation,
        }
        if groups == "depthwise":
            operator, options, weights, axis = "DEPTHWISE_CONV_2D", "DepthwiseConv2D", [1, *size, channels], 3
            fields["depthMultiplier"] = channels // x.shape[3]
        else:
            operator, options, weights, axis = "CONV_2D", "Conv2D", [channels, *size, x.shape[3] // groups], 0
        *parameters, scale = self.parameters(x, weights, axis, **quantization)
        return self.add(operator, [x, *parameters], self.tensor(shape, x.dtype, scale), options, **fields)

    def dense(self, x, channels, activation=NONE, keep_dims=False, has_bias=True, **quantization):
        """Takes the last axis with `keep_dims`, and otherwise all but the first."""
        rows = x.shape[:-1] if keep_dims else x.shape[:1]
        depth = int(np.prod(x.shape[len(rows) :]))
        weights, offsets, scale = self.parameters(x, [channels, depth], 0, **quantization)
        y = self.tensor([*rows, channels], x.dtype, scale)
        fields = {"fusedActivationFunction": activation, "keepNumDims": keep_dims}
        return self.add(
            "FULLY_CONNECTED", [x, weights, offsets if has_bias else None], y, "FullyConnected", **fields
        )

    def pool(self, operator, x, size=(2, 2), stride=(2, 2), padding=SAME, activation=NONE):
        sizes = [positions(x.shape[k + 1], size[k], stride[k], padding) for k in (0, 1)]
        fields = {
            "padding": padding,
            "strideH": stride[0],
            "strideW": stride[1],
            "filterHeight": size[0],
            "filterWidth": size[1],
            "fusedActivationFunction": activation,
        }
        return self.add(operator, [x], self.like(x, [x.shape[0], *sizes, x.shape[3]]), "Pool2D", **fields)

    def arithmetic(self, operator, a, b, activation=NONE):
        """ADD, SUB or MUL."""
        shape = np.broadcast_shapes(a.shape, b.shape)
        larger = max(a, b, key=lambda x: x.scale or 1)
        y = (
            self.scaled(shape, a, b, gain=80 * self.fineness)
            if operator == "MUL"
            else self.scaled(shape, larger, gain=1.5)
        )
        return self.add(operator, [a, b], y, operator.title(), fusedActivationFunction=activation)

    def reduce(self, operator, x, axes, keep_dims=False):
        shape = np.zeros(x.shape).sum(tuple(axes), keepdims=keep_dims).shape
        count = np.prod(x.shape) / np.prod(shape)
        gain = {"MEAN": 0.8, "SUM": 0.8 * count}.get(operator)
        y = self.scaled(shape, x, gain=gain) if gain else self.like(x, shape)
        return self.add(operator, [x, list(axes)], y, "Reducer", keepDims=keep_dims)

    def probabilities(self, x):
        if x.dtype == np.int16:
            return self.tensor(x.shape, x.dtype, 2**-15)
        return self.tensor(x.shape, x.dtype, 1 / 256, -128 if x.dtype == np.int8 else 0)

    def softmax(self, x, beta=1.0):
        return self.add("SOFTMAX", [x], self.probabilities(x), "Softmax", beta=beta)

    def to_schema(self):
        """The model as objects of TFLite's own schema, for a test to alter before `pack`."""
        model, graph = schema.ModelT(), schema.SubGraphT()
        model.version, model.subgraphs, model.buffers, model.operatorCodes = (
            3,
            [graph],
            [schema.BufferT()],
            [],
        )
        graph.tensors = [stored_tensor(x, model.buffers) for x in self.tensors]
        numbers = {None: -1} | {x: number for number, x in enumerate(self.tensors)}
        graph.inputs, graph.outputs = [numbers[x] for x in self.inputs], [numbers[y] for y in self.outputs]
        graph.operators = []
        for operator, inputs, outputs, options, fields in self.operators:
            code, stored = schema.OperatorCodeT(), schema.OperatorT()
            code.builtinCode = getattr(schema.BuiltinOperator, operator, schema.BuiltinOperator.CUSTOM)
            code.version = 2 if operator == "BROADCAST_TO" else 1  # which has no version 1
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            code.customCode = operator if code.builtinCode == schema.BuiltinOperator.CUSTOM else None
            stored.opcodeIndex = len(model.operatorCodes)
            stored.inputs, stored.outputs = [numbers[x] for x in inputs], [numbers[y] for y in outputs]
            if isinstance(options, bytes):
                stored.customOptions = list(options)
            elif options:
                stored.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
                stored.builtinOptions = getattr(schema, f"{options}OptionsT")()
                assert fields.keys() <= vars(stored.builtinOptions).keys()
                vars(stored.builtinOptions).update(fields)
            model.operatorCodes.append(code)
            graph.operators.append(stored)
        for part in self.subgraphs:
            append_subgraph(model, part.to_schema())
        return model

    def to_bytes(self):
        return pack(self.to_schema())


def append_subgraph(whole, other):
    (graph,) = other.subgraphs
    for tensor in graph.tensors:
        tensor.buffer += len(whole.buffers) if tensor.buffer else 0
    for operator in graph.operators:
        operator.opcodeIndex += len(whole.operatorCodes)
    whole.buffers += other.buffers
    whole.operatorCodes += other.operatorCodes
    whole.subgraphs.append(graph)


def stored_tensor(x, buffers):
    stored = schema.TensorT()
    stored.name, stored.shape, stored.type = x.name, x.shape, getattr(schema.TensorType, x.dtype.name.upper())
    if x.scale is not None:
        stored.quantization = schema.QuantizationParametersT()
        stored.quantization.scale = np.ravel(x.scale).tolist()
        stored.quantization.zeroPoint = [x.zero_point] * np.size(x.scale)
        stored.quantization.quantizedDimension = x.axis
    if x.data is not None:
        stored.buffer = len(buffers)
        buffers.append(schema.BufferT())
        buffers[-1].data = np.frombuffer(x.data.tobytes(), np.uint8)
    stored.isVariable = x.is_variable
    vars(stored).update(x.stored or {})
    return stored


def pack(stored_model):
    builder = flatbuffers.Builder()
    builder.Finish(stored_model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def micro_stream(contents):
    """A function from each inference's inputs to its outputs, on TFLite Micro's reference kernels."""
    interpreter = micro.Interpreter.from_bytes(contents, arena_size=1 << 23)
    count = schema.Model.GetRootAs(contents).Subgraphs(0).OutputsLength()

    def step(inputs):
        for position, x in enumerate(inputs):
            interpreter.set_input(x, position)
        interpreter.invoke()
        return [np.array(interpreter.get_output(position)) for position in range(count)]

    return step


def litert_stream(contents):
    """The same on TFLite's own reference kernels, for what TFLite Micro lacks."""
    litert = pytest.importorskip("ai_edge_litert.interpreter", reason="needs tests/requirements-litert.txt")
    interpreter = litert.Interpreter(
        model_content=contents, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()

    def step(inputs):
        for details, x in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]

    return step


def run_micro(model, inputs):
    return micro_stream(model.to_bytes())([inputs[x.name] for x in model.inputs])
