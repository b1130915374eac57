"""RNN, GRU and LSTM with the attributes that the onnx package's cases leave out, against a plain loop."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

INPUTS, HIDDEN = 5, 18
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "Softsign": lambda x: x / (1 + abs(x)),
    "HardSigmoid": lambda x: np.clip(0.25 * x + 0.375, 0, 1),
    "LeakyRelu": lambda x: np.where(x < 0, 0.125 * x, x),
}


def step(kind, options, projected, r, bias, peepholes, h, c):
    defaults = ["Tanh"] if kind == "RNN" else ["Sigmoid", "Tanh", "Tanh"]
    functions = [FUNCTIONS[name] for name in options.get("activations", defaults)]
    limit = options.get("clip", np.inf)

    def activate(role, x):
        return functions[role](np.clip(x, -limit, limit))

    given, recalled = np.split(projected, GATES[kind], 1), np.split(h @ r.T + bias, GATES[kind], 1)
    sums = np.add(given, recalled)
    if kind == "RNN":
        return activate(0, sums[0]), c
    if kind == "GRU":
        update, reset = activate(0, sums[:2])
        early = (reset * h) @ r[-HIDDEN:].T + bias[-HIDDEN:]
        new = activate(1, given[2] + (reset * recalled[2] if options.get("linear_before_reset") else early))
        return (1 - update) * new + update * h, c
    taken = activate(0, sums[0] + peepholes[0] * c)
    kept = 1 - taken if options.get("input_forget") else activate(0, sums[2] + peepholes[2] * c)
    c = kept * c + taken * activate(1, sums[3])
    return activate(0, sums[1] + peepholes[1] * c) * functions[2](c), c


def reference(kind, options, t):
    y, last_h, last_c = np.zeros((len(t["x"]), *t["h"].shape)), t["h"].copy(), t["c"].copy()
    for d in range(len(t["w"])):
        backwards = d == 1 or options.get("direction") == "reverse"
        input_bias, state_bias = np.split(t["b"][d], 2)
        for row, length in enumerate(t["lengths"]):
            h, c = t["h"][d, [row]], t["c"][d, [row]]
            for time in range(length)[:: -1 if backwards else 1]:
                projected = t["x"][time, [row]] @ t["w"][d].T + input_bias
                h, c = step(kind, options, projected, t["r"][d], state_bias, np.split(t["p"][d], 3), h, c)
                y[time, d, row] = h[0]
            last_h[d, row], last_c[d, row] = h[0], c[0]
    return [y, last_h, last_c][: 3 if kind == "LSTM" else 2]


CUSTOM = {
    "activations": ["HardSigmoid", "LeakyRelu", "Softsign"],
    "activation_alpha": [0.25, 0.125],
    "activation_beta": [0.375],
}


@pytest.mark.parametrize(
    ("kind", "options", "flags"),
    [
        ("RNN", {"direction": "reverse", "clip": 0.5}, []),
        ("GRU", {"direction": "bidirectional"}, []),
        ("GRU", {"linear_before_reset": 1, "clip": 0.5}, ["--input-shapes", "x:[<=6,<=3,5]"]),
        ("LSTM", {"direction": "bidirectional", "clip": 0.5}, []),
        ("LSTM", {"input_forget": 1, **CUSTOM}, []),
        ("LSTM", {}, ["--target", "c", "--input-shapes", "x:[6,3,5]"]),
    ],
)
def test_recurrent_layer(compile_model, run_package, kind, options, flags):
    random = np.random.default_rng(0)
    directions, width = 1 + (options.get("direction") == "bidirectional"), GATES[kind] * HIDDEN

    def floats(*shape):
        return np.float32(random.standard_normal(shape) / 3)

    shapes = {"w": (width, INPUTS), "r": (width, HIDDEN), "b": (2 * width,), "p": (3 * HIDDEN,)}
    weights = {name: floats(directions, *shape) for name, shape in shapes.items()}
    names = ["x", "w", "r", "b", "lengths", "h", "c", "p"][: 8 if kind == "LSTM" else 6]
    outputs = ["y", "last_h", "last_c"][: 3 if kind == "LSTM" else 2]
    state = [directions, "batch", HIDDEN]
    ports = {"x": ["steps", "batch", INPUTS], "h": state, "c": state}
    graph = helper.make_graph(
        [helper.make_node(kind, names, outputs, hidden_size=HIDDEN, **options)],
        "layer",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in ports.items()]
        + [helper.make_tensor_value_info("lengths", onnx.TensorProto.INT32, ["batch"])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    package = compile_model(model, *flags)
    for lengths in [[6, 2, 4]] if "c" in flags else [[6, 2, 4], [1]]:
        inputs = {name: floats(directions, len(lengths), HIDDEN) for name in "hc"}
        inputs |= {"x": floats(max(lengths), len(lengths), INPUTS), "lengths": np.int32(lengths)}
        expected = reference(kind, options, weights | inputs)
        for output, value in zip(run_package(package, inputs), expected, strict=True):
            np.testing.assert_allclose(output, np.float32(value), atol=1e-5, strict=True)
