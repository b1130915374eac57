"""Each executor with each runtime, and TVM's formats as another runtime sees them."""

import json

import numpy as np
import onnx
import pytest
from firmware import STRICT, Classifier, assert_exact, call, float_network, members, onnx_model, unpack
from graph_runtime import KernelError, Library, read_params, run_graph
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

GRAPH = "--executor graph"
LINKED = "--executor-graph-link-params 1"
CRT = "--runtime crt --runtime-crt-system-lib 1"


def assert_close(outputs, expected):
    for found, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4, strict=True)


def awkward_network():
    """Padding, a Concat, reshaped, repeated and empty outputs, and an input with a weight's name."""
    random = np.random.default_rng(3)
    inputs = {
        "p0": random.standard_normal((1, 24, 19, 23)).astype(np.float32),
        "none": np.zeros((0, 3), np.float32),
    }
    nodes = [
        ("Conv", ["p0", "w"], "a", {"pads": [2] * 4}),
        ("Relu", ["a"], "b"),
        ("Concat", ["b", "p0"], "joined", {"axis": 1}),
        ("Softmax", ["joined"], "shares"),
        ("Flatten", ["shares"], "flat"),
        ("Identity", ["flat"], "again"),
        ("Neg", ["none"], "empty"),
    ]
    weights = {"w": random.standard_normal((37, 24, 5, 5)).astype(np.float32) / 20}
    model = onnx_model(nodes, inputs, ["flat", "again", "empty", "p0", "w"], weights)
    return model, inputs, ReferenceEvaluator(model).run(None, inputs)


def build_library(folder):
    """The code of an unpacked archive, as a shared library."""
    code = sorted(folder.glob("codegen/host/src/*.c")) + sorted(folder.glob("codegen/host/lib/*.o"))
    call(folder, "gcc", *STRICT, "-O1", "-Icodegen/host/include", "-shared", "-fPIC", *code, "-o", "lib.so")
    return folder / "lib.so"


@pytest.mark.parametrize(
    "flags",
    [
        GRAPH,
        LINKED,
        f"{GRAPH} --runtime-cpp-system-lib 1",
        f"{GRAPH} --runtime crt",
        f"{LINKED} --runtime crt -f mlf",
        f"{GRAPH} --target c",
        f"{LINKED} --target c --runtime cpp",
        "--executor aot --executor-aot-link-params 1",
        "--executor aot --target c --runtime cpp",
        f"--executor aot {CRT}",
        f"--executor aot {CRT} --executor-aot-unpacked-api 1",
        "--executor aot --target c --executor-aot-link-params 0",
        "--executor vm",
    ],
)
def test_valid_choices_give_the_same_answers(ingot, run_package, tmp_path, flags):
    classifier = Classifier(tmp_path)
    ingot("compile", classifier.path, *flags.split())
    assert_exact(run_package("module.tar", classifier.inputs), classifier.expected)


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--runtime crt", "--runtime-crt-system-lib=1"),
        (f"{GRAPH} --runtime crt --runtime-crt-system-lib 0", "--runtime-crt-system-lib=1"),
        ("--executor vm --target c", "--executor aot"),
        (f"--executor vm {CRT}", "--runtime cpp"),
        ("--target c --runtime cpp --executor-aot-interface-api c", "--runtime crt"),
        (f"{CRT} --executor-aot-interface-api c", "only --target c"),
        (f"{CRT} --executor-aot-link-params 0", "--executor graph"),
        ("--runtime-cpp-system-lib 1", "-o NAME.a"),
        (f"{GRAPH} --target c --workspace-pools sram", "interface-api=c"),
    ],
)
def test_invalid_choices_name_one_that_works(ingot, tmp_path, flags, remedy):
    onnx.save(float_network()[0], tmp_path / "model.onnx")
    assert remedy in ingot("compile", "model.onnx", *flags.split(), status=4).stderr


@pytest.mark.parametrize("flags", [GRAPH, LINKED])
def test_another_runtime_runs_the_graph(compile_model, run_package, tmp_path, flags):
    model, inputs, expected = awkward_network()
    package = compile_model(model, *flags.split())
    assert_close(run_package(package, inputs, "--threads", 3), expected)
    files = members(package)
    (tmp_path / "mod.so").write_bytes(files["mod.so"])
    for tasks in [0, 1, 3, 7, 200]:
        library = Library(tmp_path / "mod.so", tasks)
        assert_close(run_graph(library, files["mod.json"], files["mod.params"], inputs), expected)
        assert (library.launches > 0) == (tasks > 0)

    start = np.frombuffer(files["mod.params"], np.uint8).ctypes.data
    offsets = [weight.ctypes.data - start for weight in read_params(files["mod.params"]).values()]
    assert {offset % 64 for offset in offsets} == (set() if flags == LINKED else {0})


@pytest.mark.parametrize("target", ["c", "llvm"])
def test_the_c_runtime_finds_kernels_in_its_table(compile_model, tmp_path, target):
    model, inputs, expected = awkward_network()
    compile_model(
        model, "--target", target, "--executor", "graph", "--runtime", "crt", "--module-name", "net"
    )
    module = unpack(tmp_path)["net"]
    text = (tmp_path / "executor-config/graph/net.graph").read_text()
    params = (tmp_path / "parameters/net.params").read_bytes()
    library = Library(build_library(tmp_path), by_table=True)
    assert_close(run_graph(library, text, params, inputs), expected)

    assert module["executors"] == ["graph"]
    attrs = {key: value[1] for key, value in json.loads(text)["attrs"].items()}
    sizes = [0] * len(module["memory"]["sids"])
    for storage, shape, dtype in zip(attrs["storage_id"], attrs["shape"], attrs["dltype"], strict=True):
        sizes[storage] = max(sizes[storage], np.prod(shape) * np.dtype(dtype).itemsize)
    assert [sid["size_bytes"] for sid in module["memory"]["sids"]] == sizes
    assert len(sizes) < len(attrs["storage_id"])
    bindings = {sid["input_binding"] for sid in module["memory"]["sids"] if "input_binding" in sid}
    assert bindings == {*inputs, *read_params(params)}


def test_native_aot_has_a_packed_entry_for_the_c_runtime(compile_model, tmp_path):
    model, inputs, expected = float_network()
    compile_model(model, *CRT.split())
    unpack(tmp_path)
    outputs = [np.zeros_like(x) for x in expected]
    Library(build_library(tmp_path), by_table=True).call("tvmgen_default_run", [*inputs.values(), *outputs])
    assert_close(outputs, expected)


def test_the_cpp_system_lib_registers_itself(compile_model, tmp_path):
    compile_model(float_network()[0], "--executor", "graph", "--runtime-cpp-system-lib", 1)
    call(tmp_path, "tar", "xf", "module.tar")
    (tmp_path / "main.c").write_text(
        "#include <stdio.h>\n"
        "int TVMBackendRegisterSystemLibSymbol(const char* name, void* f) { return !f || puts(name) < 0; }\n"
        "int main(void) { return 0; }\n"
    )
    call(tmp_path, "gcc", "main.c", "-Wl,--no-as-needed", "./mod.so", "-o", "main")
    nodes = json.loads((tmp_path / "mod.json").read_text())["nodes"]
    assert call(tmp_path, "./main").split() == [
        node["attrs"]["func_name"] for node in nodes if "attrs" in node
    ]


@pytest.mark.parametrize("target", ["c", "llvm"])
def test_a_failed_check_sets_the_last_error(ingot, compile_model, tmp_path, target):
    inputs = {"x": np.ones((3, 2), np.float32), "rows": np.array([1, 3])}
    name = 'pick "%s" \\ ??/ é'
    model = onnx_model([("Gather", ["x", "rows"], name)], inputs, [name])
    compile_model(model, "--target", target, "--executor", "graph", "--runtime", "crt")
    unpack(tmp_path)
    text = (tmp_path / "executor-config/graph/default.graph").read_text()
    [message] = json.loads((tmp_path / "executor-config/graph/default.json").read_text())["errors"]
    assert name in message
    library = Library(build_library(tmp_path), by_table=True)
    with pytest.raises(KernelError) as failure:
        run_graph(library, text, (tmp_path / "parameters/default.params").read_bytes(), inputs)
    assert str(failure.value) == message
    with pytest.raises(KernelError, match="not given its tensors"):
        library.call(next(iter(library.table)), [])
    np.savez(tmp_path / "in.npz", **inputs)
    assert message in ingot("run", "module.tar", "--inputs", "in.npz", status=4).stderr


def test_weights_that_are_not_linked_are_in_the_params_file(compile_model, tmp_path):
    compile_model(float_network()[0], "--target", "c", "--executor-aot-link-params", 0)
    constants = unpack(tmp_path)["default"]["memory"]["functions"]["main"][0]["constants_size_bytes"]
    assert read_params((tmp_path / "parameters/default.params").read_bytes())["params"].size == constants > 0
    assert "POOL_DATA" not in (tmp_path / "codegen/host/include/tvmgen_default.h").read_text()


def open_model(width=3):
    """a + b, where both are [n, width]."""
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width]) for name in "abc"]
    return helper.make_model(
        helper.make_graph([helper.make_node("Add", "ab", "c")], "open", ports[:2], ports[2:])
    )


def looping_model():
    """Squares x, `trips` times."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in ["before", "after"])
    go, go_on = (helper.make_tensor_value_info(name, TensorProto.BOOL, []) for name in ["go", "go_on"])
    nodes = [
        helper.make_node("Mul", ["before", "before"], ["after"], name="square"),
        helper.make_node("Identity", ["go"], ["go_on"]),
    ]
    body = helper.make_graph(
        nodes, "body", [helper.make_tensor_value_info("i", TensorProto.INT64, []), go, x], [go_on, y]
    )
    inputs = {"trips": np.array(0), "x": np.ones(2, np.float32)}
    return onnx_model([("Loop", ["trips", "", "x"], "repeat", {"body": body})], inputs, ["repeat"])


@pytest.mark.parametrize(("model", "executor"), [(open_model("m"), "vm"), (looping_model(), "aot")])
def test_the_graph_executor_names_the_one_that_would_work(ingot, tmp_path, model, executor):
    onnx.save(model, tmp_path / "model.onnx")
    assert f"--executor {executor}" in ingot("compile", "model.onnx", "--executor", "graph", status=4).stderr
    ingot("compile", "model.onnx", "--executor", executor)


def test_open_dimensions_come_from_the_inputs_or_the_flag(ingot, compile_model, run_package, tmp_path):
    package = compile_model(open_model())

    def run(*flags):
        done = ingot("run", package, "--json", "--profile", *flags)
        result = json.loads(done.stdout)
        assert "gmacs_per_second" not in result["profile"][0]
        return result["outputs"][0]["shape"], done.stderr

    shape, notice = run()
    assert shape == [1, 3]
    assert "n = 1" in notice
    assert run("--input-shapes", "b:[5,3]") == ([5, 3], "")
    for n in [0, 9]:
        a = np.arange(3 * n, dtype=np.float32).reshape(n, 3)
        assert_exact(run_package(package, {"a": a}, "--fill-mode", "ones"), [a + 1])
    np.savez(tmp_path / "in.npz", a=a, b=a[:2])
    error = ingot("run", package, "--inputs", "in.npz", status=4).stderr
    assert "input 'b' has shape [2, 3], but the package takes [n, 3]: axis 0 is 'n', which is 9" in error


@pytest.mark.parametrize("trips", [0, 5])
def test_a_profile_and_a_trace_count_each_call(ingot, compile_model, tmp_path, trips):
    package = compile_model(looping_model())
    np.savez(tmp_path / "in.npz", trips=trips)
    done = ingot("run", package, "--inputs", "in.npz", "--profile", "--json", "--trace", "trace.json")
    profile = json.loads(done.stdout)["profile"]
    [step] = [i for i, row in enumerate(profile) if any("square" in layer for layer in row["layers"])][:1]
    assert profile[step]["count"] == trips
    assert (profile[step]["time_us"] > 0) == (trips > 0)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [sum(event["args"]["step"] == i for event in events) for i in range(len(profile))] == [
        row["count"] for row in profile
    ]
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)


def test_a_graph_is_profiled_by_its_nodes(ingot, compile_model):
    package = compile_model(float_network()[0], "--executor", "graph")
    profile = json.loads(ingot("run", package, "--profile", "--json").stdout)["profile"]
    nodes = json.loads(members(package)["mod.json"])["nodes"]
    assert [row["count"] for row in profile] == [1 for node in nodes if node["op"] == "tvm_op"]
