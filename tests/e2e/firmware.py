"""Small models, and the steps that a firmware engineer takes with an archive."""

import json
import subprocess
import tarfile

import numpy as np
import tflite_builder
from onnx import helper, numpy_helper

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZE = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


class Classifier:
    """An int8 network with a skip connection. Its scores are an output too, since a softmax hides errors."""

    def __init__(self, folder, seed=1):
        self.model = model = tflite_builder.Model(seed)
        self.input = model.input([1, 13, 11, 3])
        self.stem = model.conv(self.input, 8, stride=(2, 2), activation=tflite_builder.RELU)
        self.depthwise = model.conv(self.stem, 8, groups="depthwise")
        joined = model.arithmetic("ADD", model.conv(self.depthwise, 8), self.stem)
        scores = model.dense(model.pool("AVERAGE_POOL_2D", joined), 7)
        model.outputs = [scores, model.softmax(scores)]
        self.input.name, scores.name, model.outputs[1].name = "image:0", "scores", "net/Softmax"
        self.path = folder / f"classifier{seed}.tflite"
        self.path.write_bytes(model.to_bytes())
        self.inputs = model.sample()
        self.expected = tflite_builder.run_micro(model, self.inputs)

    def arrays(self, prefix=""):
        """C definitions of `image`, `scores` and `softmax`."""
        arrays = zip(["image", "scores", "softmax"], [*self.inputs.values(), *self.expected], strict=True)
        return "".join(
            f"static int8_t {prefix}{name}[] = {{{', '.join(map(str, x.ravel()))}}};\n" for name, x in arrays
        )


def onnx_model(nodes, inputs, outputs, constants=None):
    """`nodes` are (operator, inputs, output[, attributes]); `inputs` are sample arrays by name."""
    graph = helper.make_graph(
        [
            helper.make_node(op, ins, [out], name=out, **(rest[0] if rest else {}))
            for op, ins, out, *rest in nodes
        ],
        "model",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def float_network():
    """A model with what C would otherwise take from libm, its inputs, and the outputs that NumPy gives."""
    random = np.random.default_rng(2)
    x, w = (random.standard_normal(shape).astype(np.float32) for shape in [(3, 5), (5, 6)])
    rows = np.array([2, -3], np.int64)
    nodes = [
        ("MatMul", ["x", "w"], "product"),
        ("Softmax", ["product"], "shares"),
        ("Sqrt", ["shares"], "roots"),
        ("Floor", ["product"], "floors"),
        ("Tanh", ["floors"], "bounded"),
        ("Gather", ["bounded", "rows"], "picked"),
    ]
    inputs = {"x": x, "rows": rows}
    powers = np.exp(x @ w)
    expected = [np.sqrt(powers / powers.sum(1, keepdims=True)), np.tanh(np.floor(x @ w))[rows]]
    return onnx_model(nodes, inputs, ["roots", "picked"], {"w": w}), inputs, expected


def call(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def unpack(folder, archive="module.tar"):
    """Extracts the archive into the folder, and returns the metadata of its modules."""
    call(folder, "tar", "xf", archive)
    return json.loads((folder / "metadata.json").read_text())["modules"]


def members(archive):
    with tarfile.open(archive) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def model_sources(folder):
    return ["-Icodegen/host/include", *sorted(folder.glob("codegen/host/src/*.c"))]


def run_application(folder, text, compiler="gcc", flags=("-O2",)):
    """Builds `text` with the unpacked models alone, and expects it to return 0."""
    (folder / "main.c").write_text(f"#include <assert.h>\n#include <stdlib.h>\n#include <string.h>\n{text}\n")
    call(folder, compiler, *STRICT, *flags, "main.c", *model_sources(folder), "-o", "main")
    call(folder, "./main")


def assert_exact(outputs, expected):
    for found, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
