"""Models that keep state, through each way of running them.

INGOT_CASES names a folder of real models; without it, that is ../shared/cases beside the checkout.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from firmware import SANITIZE, call, run_application, unpack
from tflite_builder import RELU, VALID, Model, litert_stream, micro_stream, pack, schema
from tflite_cases import Library, compare

import ingot as python_package

CASES = Path(os.environ.get("INGOT_CASES", Path(__file__).parents[3] / "shared/cases"))


def streaming_model():
    """Two convolutions over the last few frames. One history starts as zeros, and the other as noise."""
    m, start = Model(seed=3), Model(seed=4)
    m.add("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=m.subgraph(start))
    x = m.input([1, 1, 1, 6])
    for name, frames in ("near", 2), ("far", 5):
        shape = [1, frames, 1, x.shape[3]]
        data = m.values(shape, "int8") if name == "far" else np.full(shape, x.zero_point, np.int8)
        start.add(
            "ASSIGN_VARIABLE",
            [start.handle(name), start.constant(data, scale=x.scale, zero_point=x.zero_point)],
            [],
        )
        handle = m.handle(name)
        old = m.add("READ_VARIABLE", [handle], m.like(x, shape))
        recent = m.add(
            "CONCATENATION", [old, x], m.like(x, [1, frames + 1, *shape[2:]]), "Concatenation", axis=1
        )
        m.add("ASSIGN_VARIABLE", [handle, m.add("SLICE", [recent, [0, 1, 0, 0], shape], m.like(old))], [])
        x = m.conv(recent, 9, size=(frames + 1, 1), padding=VALID, activation=RELU)
    m.outputs = [x]
    return m.to_bytes()


def c_array(rows):
    return str(rows.reshape(len(rows), -1).tolist()).replace("[", "{").replace("]", "}")


class Stream:
    """A model with one int8 input and one output, 100 inputs for it, and what TFLite Micro makes of them."""

    def __init__(self, folder, contents):
        (folder / "model.tflite").write_bytes(contents)
        graph = schema.Model.GetRootAs(contents).Subgraphs(0)
        port = graph.Tensors(graph.Inputs(0))
        self.name = port.Name().decode()
        self.inputs = np.random.default_rng(5).integers(-128, 128, [100, *port.ShapeAsNumpy()], np.int8)
        reference = micro_stream(contents)
        self.expected = np.array([reference([x])[0] for x in self.inputs])
        assert len(np.unique(self.expected)) > 2

    def check(self, run, reset):
        for _ in range(2):
            np.testing.assert_array_equal([run(x) for x in self.inputs], self.expected)
            reset()

    def in_c(self, entry):
        """Defines `agrees`, which makes all the inferences."""
        arrays = "".join(
            f"static int8_t {name}[100][{x[0].size}] = {c_array(x)};\n"
            for name, x in [("xs", self.inputs), ("ys", self.expected)]
        )
        return f"""#include "tvmgen_default.h"
            {arrays}
            static int agrees(int first, int end, void* memory, void* state) {{
              int8_t y[sizeof ys[0]];
              (void)memory, (void)state;
              for (int i = first; i < end; ++i) {{
                struct tvmgen_default_inputs inputs = {{xs[i]}};
                struct tvmgen_default_outputs outputs = {{y}};
                const int32_t status = state ? {entry} : tvmgen_default_run(&inputs, &outputs);
                if (status != 0 || memcmp(y, ys[i], sizeof y) != 0) return 0;
              }}
              return 1;
            }}"""


@pytest.fixture
def small(tmp_path):
    return Stream(tmp_path, streaming_model())


@pytest.fixture(params=["small", "wake_word"])
def stream(request, tmp_path):
    if request.param == "small":
        return request.getfixturevalue("small")
    path = CASES / "models/wake_word_stream/model.tflite"
    if not path.exists():
        pytest.skip("needs the model cases; set INGOT_CASES")
    # Noise never wakes it, so the test takes the features that it would judge by.
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    graph.outputs = graph.operators[-3].inputs[:1]
    return Stream(tmp_path, pack(model))


def test_firmware(ingot, stream, tmp_path):
    ingot("compile", "model.tflite", "--target", "c")
    unpack(tmp_path)
    main = """int main(void) {
      void* workspace = malloc(TVMGEN_DEFAULT_WORKSPACE_SIZE);
      void* state = calloc(TVMGEN_DEFAULT_STATE_SIZE, 1);
      assert(agrees(0, 100, 0, 0));
      tvmgen_default_reset();
      assert(agrees(0, 50, 0, 0) && agrees(0, 30, workspace, state));
      memset(workspace, 77, TVMGEN_DEFAULT_WORKSPACE_SIZE);
      assert(agrees(50, 100, 0, 0) && agrees(30, 100, workspace, state));
      memset(state, 0, TVMGEN_DEFAULT_STATE_SIZE);
      assert(agrees(0, 100, workspace, state));
      free(workspace), free(state);
      return 0;
    }"""
    entry = "tvmgen_default_run_with_workspace(&inputs, &outputs, memory, state)"
    run_application(tmp_path, stream.in_c(entry) + main, flags=SANITIZE)


@pytest.mark.parametrize("executor", ["aot", "vm"])
def test_the_runtime(ingot, stream, tmp_path, executor):
    ingot("compile", "model.tflite", "--executor", executor)
    model = python_package.load(tmp_path / "module.tar")
    stream.check(lambda x: model.run({stream.name: x})[0], model.reset)


def test_a_native_library(ingot, small, tmp_path):
    ingot("compile", "model.tflite", "-o", "model.so")
    library = Library(tmp_path / "model.so", small.expected[:1])
    small.check(lambda x: library([x])[0], library.reset)

    ingot("compile", "model.tflite", "-o", "tvmgen_default.a")
    main = """int main(void) {
      void* workspace = malloc(TVMGEN_DEFAULT_WORKSPACE_SIZE);
      void* state = calloc(TVMGEN_DEFAULT_STATE_SIZE, 1);
      return !(agrees(0, 50, workspace, state) && agrees(0, 100, 0, 0) && agrees(50, 100, workspace, state));
    }"""
    text = small.in_c("tvmgen_default_run_with_threads(&inputs, &outputs, memory, 0, state)")
    (tmp_path / "main.c").write_text(f"#include <stdlib.h>\n#include <string.h>\n{text}{main}")
    call(tmp_path, "gcc", "main.c", "tvmgen_default.a", "-o", "main")
    call(tmp_path, "./main")


@pytest.mark.parametrize(
    ("flags", "device"),
    [
        ([], "cpu"),
        (["--runtime", "crt", "--runtime-crt-system-lib=1"], "cpu"),
        (["--target", "llvm -mtriple=aarch64-linux-gnu"], "qemu"),
        (["--target", "c", "--workspace-pools", "ram"], "cpu"),
        (
            ["--target", "c", "--workspace-pools", "ram", "--pass-config", "tir.usmp.use_workspace_io=1"],
            "cpu",
        ),
    ],
)
def test_run_gives_the_first_inference(ingot, run_package, small, flags, device):
    ingot("compile", "model.tflite", *flags)
    (y,) = run_package(
        "module.tar", {small.name: small.inputs[0]}, "--device", device, "--print-time", "--repeat", 3
    )
    np.testing.assert_array_equal(y, small.expected[0])


def test_state_is_counted(ingot, small, tmp_path):
    ingot("compile", "model.tflite", "--target", "c", "--target-c-mcpu", "cortex-m4")
    (sizes,) = unpack(tmp_path)["default"]["memory"]["functions"]["main"]
    assert 2 * 6 + 5 * 9 < sizes["state_size_bytes"] <= 72
    assert (
        json.loads(ingot("inspect", "module.tar", "--json").stdout)["state_bytes"]
        == sizes["state_size_bytes"]
    )
    board = json.loads(ingot("run", "module.tar", "--device", "qemu", "--json").stdout)
    parts = [sizes[f"{part}_size_bytes"] for part in ("workspace", "io", "state")]
    assert board["ram_bytes"] == sum(parts) + board["stack_bytes"]


def test_verify(ingot, small):
    assert json.loads(ingot("verify", "model.tflite", "--json").stdout)["layers"]


@pytest.mark.parametrize("flags", [["--optimize", "ram"], ["--target-c-mcpu", "cortex-m4"]])
def test_layers_between_a_read_and_an_assignment(ingot, tmp_path, flags):
    """The state is an image, which goes through a chain of convolutions that may run in bands."""
    m = Model(seed=6)
    x = m.input([1, 24, 8, 4])
    handle = m.handle("image")
    old = m.add("READ_VARIABLE", [handle], m.like(x))
    new = m.conv(m.conv(m.conv(m.arithmetic("ADD", old, x), 16), 16), 4)
    new.scale, new.zero_point = old.scale, old.zero_point
    m.add("ASSIGN_VARIABLE", [handle, new], [])
    m.outputs = [m.pool("MAX_POOL_2D", m.arithmetic("SUB", new, old), size=(8, 8), stride=(8, 8))]
    start = Model()
    start.add("ASSIGN_VARIABLE", [start.handle("image"), start.constant(m.values(x.shape, "int8"))], [])
    m.operators.insert(0, ("CALL_ONCE", [], [], "CallOnce", {"initSubgraphIndex": m.subgraph(start)}))
    stream = Stream(tmp_path, m.to_bytes())
    ingot("compile", "model.tflite", "--target", "c", *flags)
    unpack(tmp_path)
    run_application(tmp_path, stream.in_c("1") + "int main(void) { return !agrees(0, 100, 0, 0); }")


def test_a_variable_cannot_change_its_shape(ingot, tmp_path):
    m = Model(dtype="float32")
    handle = m.handle("cache")
    m.outputs = [m.add("READ_VARIABLE", [handle], m.tensor([2]))]
    m.add("ASSIGN_VARIABLE", [handle, m.input([3])], [])
    (tmp_path / "model.tflite").write_bytes(m.to_bytes())
    assert "'cache' from float32[2] to float32[3]" in ingot("compile", "model.tflite", status=4).stderr


def test_branches_and_loops_assign_variables(ingot, run_package, tmp_path):
    """for _ in range(3): if x > 0: total += x"""
    m, start, condition, body, adding, skipping = (Model(seed, "float32") for seed in range(6))
    m.subgraphs = [start, condition, body, adding, skipping]
    start.add("ASSIGN_VARIABLE", [start.handle("total"), start.constant(np.float32([1, 2]))], [])

    def read(part):
        return part.add("READ_VARIABLE", [part.handle("total")], part.tensor([2]))

    count, _ = condition.input([], "int32"), condition.input([1])
    condition.outputs = [condition.add("LESS", [count, 3], condition.tensor([], "bool"))]
    count, x = body.input([], "int32"), body.input([1])
    positive = body.add("GREATER", [x, body.constant(np.float32(0))], body.tensor([1], "bool"))
    same = body.add("IF", [positive, x], body.like(x), "If", thenSubgraphIndex=4, elseSubgraphIndex=5)
    body.outputs = [body.add("ADD", [count, 1], body.like(count), "Add"), same]
    for part in adding, skipping:
        x = part.input([1])
        part.outputs = [part.add("RESHAPE", [x, [1]], part.like(x))]
    adding.add(
        "ASSIGN_VARIABLE",
        [adding.handle("total"), adding.arithmetic("ADD", read(adding), adding.inputs[0])],
        [],
    )

    m.add("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=1)
    before = read(m)
    m.add(
        "WHILE",
        [0, m.input([1])],
        [m.tensor([], "int32"), m.tensor([1])],
        "While",
        condSubgraphIndex=2,
        bodySubgraphIndex=3,
    )
    m.outputs = [before, read(m)]
    compare(ingot, run_package, tmp_path, m, litert_stream, runs=10)
