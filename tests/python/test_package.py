"""ingot.compile, ingot.load and what they return."""

import gc
import os
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx_text import floats, parse

import ingot

BUILD = Path(ingot.__file__).parents[2]


def difference(rows):
    return parse(f"(float[{rows},4] x, float[4] b) => (float[{rows},4] y) {{ y = Sub(x, b) }}")


@pytest.fixture(scope="module", params=[("3", "aot"), ("3", "graph"), ("3", "vm"), ("n", "vm")], ids="-".join)
def model(request):
    rows, executor = request.param
    return ingot.load(ingot.compile(difference(rows), executor=executor), threads=1)


class Foreign:
    """A tensor that offers only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def misaligned(array):
    copy = np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    assert not copy.flags.aligned
    return copy


X, B = floats(3, 4), floats(4)
LAYOUTS = {
    "dense": X,
    "transposed": np.asfortranarray(X),
    "strided": floats(6, 8)[::-2, ::2],
    "broadcast": np.broadcast_to(floats(3, 1), (3, 4)),
    "misaligned": misaligned(X),
}


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_goes_in(model, layout, wrap):
    assert_array_equal(model.run({"b": B, "x": wrap(LAYOUTS[layout])})[0], LAYOUTS[layout] - B)


def test_other_forms_of_inputs(model):
    for inputs in ([X, B], (X.astype(">f4"), B), MappingProxyType({"x": X, "b": B})):
        assert_array_equal(model.run(inputs)[0], X - B)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_dense_tensors_are_not_copied(wrap):
    total = ingot.load(ingot.compile(parse("(float[n] x) => (float[1] y) { y = ReduceSum(x) }")))
    x = np.ones(1 << 18, np.float32)
    peaks = []
    for tensor in (x, x[::-1]):
        tracemalloc.start()
        assert total.run([wrap(tensor)]) == [x.size]
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < x.nbytes // 16 < x.nbytes <= peaks[1]


def test_outputs_outlive_later_runs_and_the_model():
    model = ingot.load(ingot.compile(difference("n")))
    (first,) = model.run([X, B])
    (second,) = model.run([first, B])
    model.run([floats(5000, 4), B])
    del model
    gc.collect()
    assert_array_equal(first, X - B)
    assert_array_equal(second, X - B - B)


@pytest.mark.parametrize("rows", ["8192", "n"])
def test_the_memory_of_a_large_output_is_reused_only_when_no_view_is_left(rows):
    model = ingot.load(ingot.compile(difference(rows)))
    x = floats(8192, 4)
    (first,) = model.run([x, B])
    address, corner, exported = first.ctypes.data, first[:2].T, np.from_dlpack(model.run([x, B])[0])
    del first
    for _ in range(3):
        assert model.run([-x, B])[0].ctypes.data not in (address, exported.ctypes.data)
    assert_array_equal(corner.T, x[:2] - B)
    assert_array_equal(exported, x - B)
    block = weakref.ref(model.run([x, B])[0].base)
    assert model.run([x, B])[0].base is block()


def test_threads_may_share_a_model(model):
    def work(seed):
        return all(np.array_equal(model.run([X + seed, B])[0], X + seed - B) for _ in range(300))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_python_exits_cleanly_while_a_daemon_thread_runs():
    package = ingot.compile(difference("n"))
    script = """if True:
        import collections, itertools, sys, threading, ingot, numpy
        model = ingot.load(sys.argv[1])
        calls = map(model.run, itertools.repeat([numpy.ones(shape, "float32") for shape in ((3, 4), 4)]))
        threading.Thread(target=collections.deque, args=(calls, 0), daemon=True).start()"""
    done = subprocess.run([sys.executable, "-c", script, package], cwd=BUILD / "python", capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_python_goes_on_during_an_inference():
    """The inference counts until another thread, which needs the GIL, overwrites its input."""
    counter = parse(
        """(int64[1] limit, int64 most, bool go) => (int64[1] count)
            <int64[1] zero = {0}, int64[1] one = {1}> {
          count = Loop(most, go, zero) <body = b (int64 i, bool c, int64[1] n) => (bool more, int64[1] m) {
            m = Add(n, one)
            more = Less(m, limit)
          }>
        }"""
    )
    model = ingot.load(ingot.compile(counter), threads=1)
    most = 2**31 - 1
    limit = np.array([most])
    threading.Timer(0.05, limit.fill, [0]).start()
    assert model.run([limit, np.int64(most), np.True_])[0] < most


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({"x": X}, ingot.Error, "no value is given for the input 'b'"),
        ({"x": X, "b": B, "xx": X}, ingot.Error, "no input 'xx'"),
        ([X], ingot.Error, "has 2 inputs"),
        ([X.astype(np.float64), B], ingot.Error, "'x' is float64, but the model takes float32"),
        ([Foreign(X.astype(np.int32)), B], ingot.Error, "'x' is int32"),
        ([X[:, :3], B], ingot.Error, "axis 1 must be 4"),
        ([X[0], B], ingot.Error, "rank must be 2"),
        ([X.tolist(), B], TypeError, "'x' is a list"),
        (X, TypeError, "mapping"),
    ],
)
def test_wrong_inputs_are_named(model, inputs, error, message):
    with pytest.raises(error, match=message):
        model.run(inputs)
    assert_array_equal(model.run([X, B])[0], X - B)


def test_a_failed_check_is_an_exception():
    model = ingot.load(ingot.compile(parse("(float[4] x, int64 i) => (float y) { y = Gather(x, i) }")))
    with pytest.raises(ingot.Error, match="out of range"):
        model.run([B, np.int64(4)])
    assert model.run([B, np.int64(3)]) == [B[3]]


def test_types_that_numpy_lacks():
    model = ingot.load(ingot.compile(parse("(bfloat16[n] x) => (bfloat16[n] y) { y = Neg(x) }")))
    x = B.astype(ml_dtypes.bfloat16)
    (y,) = model.run([x])
    assert (y.dtype, y.tolist()) == (x.dtype, (-x).tolist())
    assert model.run([x[:0]])[0].shape == (0,)


def test_a_model_describes_itself():
    model = ingot.load(ingot.compile(difference("batch")))
    assert [
        (port.name, port.dtype, port.shape, port.quantization) for port in model.inputs + model.outputs
    ] == [
        ("x", np.float32, ("batch", 4), None),
        ("b", np.float32, (4,), None),
        ("y", np.float32, ("batch", 4), None),
    ]
    (call,) = model.profile([X, B])
    assert call.layers == ["Sub_0"]
    assert call.duration_us > 0


def test_each_form_of_model_gives_the_bytes_of_the_command(tmp_path):
    proto = difference("n")
    path = tmp_path / "-a model.onnx"
    onnx.save(proto, path)
    flags = [
        "--input-shapes",
        "x:[<=8,?]",
        "-O1",
        "--pass-config=ingot.winograd=0",
        "--executor-aot-link-params=1",
    ]
    subprocess.run([BUILD / "bin/ingot", "compile", path, *flags], cwd=tmp_path, check=True)
    for source in (path, str(path), proto, proto.SerializeToString()):
        package = ingot.compile(
            source,
            input_shapes={"x": ["<=8", None]},
            opt_level=1,
            pass_config={"ingot.winograd": False},
            executor_aot_link_params=True,
        )
        package.save(tmp_path / "saved.tar")
        assert (tmp_path / "saved.tar").read_bytes() == (tmp_path / "module.tar").read_bytes()
    assert_array_equal(ingot.load(tmp_path / "saved.tar").run([X, B])[0], X - B)


def test_the_bytes_of_a_quantised_tflite_model():
    builder = pytest.importorskip("tflite_builder")
    source = builder.Model(seed=1)
    x = source.input([1, 6])
    source.outputs = [source.dense(x, 5)]
    model = ingot.load(ingot.compile(bytes(source.to_bytes())))
    quantization = model.inputs[0].quantization
    assert (quantization.scales, quantization.zero_points) == ([pytest.approx(x.scale)], [x.zero_point])
    inputs = source.sample()
    assert_array_equal(model.run(inputs)[0], builder.run_micro(source, inputs)[0], strict=True)


def test_a_temporary_package_is_removed():
    package = ingot.compile(difference("3"))
    folder, model = package.path.parent, ingot.load(package)
    del package
    assert not folder.exists()
    assert_array_equal(model.run([X, B])[0], X - B)


def test_a_library_is_written_when_compiling(tmp_path):
    ingot.compile(difference("3"), output=tmp_path / "net.so", dump_code=["relay", "ll"])
    assert {path.name for path in tmp_path.iterdir()} == {"net.so", "net.h", "net.so.relay", "net.so.ll"}
    with pytest.raises(ingot.Error, match="output="):
        ingot.compile(difference("3")).save(tmp_path / "late.so")


def test_links_of_each_kind_may_follow_each_other(tmp_path):
    """With freed memory unmapped, the linker would crash if it kept a pointer from the link before."""
    onnx.save(difference("3"), tmp_path / "net.onnx")
    script = """if True:
        import sys, ingot
        for suffix in ["tar", "so", "o", "tar", "a"]:
            ingot.compile(sys.argv[1] + ".onnx", output=f"{sys.argv[1]}.{suffix}")"""
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "2048"}
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "net"], cwd=BUILD / "python", env=environment, check=True
    )


def test_threads_may_compile_at_once():
    with ThreadPoolExecutor(3) as pool:
        packages = list(pool.map(lambda _: ingot.compile(difference("n")), range(6)))
    assert len({package.path.read_bytes() for package in packages}) == 1


@pytest.mark.parametrize(
    ("source", "keywords", "error", "message"),
    [
        (difference("3"), {"taget": "c"}, ingot.UsageError, "--target"),
        (difference("3"), {"opt_level": 7}, ingot.UsageError, "7"),
        (difference("3"), {"target": "hexagon"}, ingot.Error, "hexagon"),
        (difference("3"), {"example_inputs": X}, ingot.UsageError, "PyTorch"),
        (b"\xff" * 20, {}, ingot.Error, "^this is not an ONNX model"),
        ("missing\udcff.onnx", {}, ingot.Error, "missing"),
        (42, {}, TypeError, "not int"),
    ],
)
def test_what_cannot_be_compiled(source, keywords, error, message):
    with pytest.raises(error, match=message):
        ingot.compile(source, **keywords)


def test_what_cannot_be_loaded():
    with pytest.raises(ingot.Error, match="not a usable package"):
        ingot.load(__file__)
    with pytest.raises(ingot.Error, match="firmware"):
        ingot.load(ingot.compile(difference("3"), target="c"))
    with pytest.raises(ingot.Error, match="threads"):
        ingot.load(ingot.compile(difference("3")), threads=0)


def test_a_pytorch_module_is_compiled_for_inference():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
    package = ingot.compile(module, torch.zeros(2, 4), export_options={"dynamic_shapes": [{0: "batch"}]})
    assert module.training
    model = ingot.load(package)
    for x in (torch.randn(4, 5, requires_grad=True).T, torch.randn(3, 4, dtype=torch.cfloat).conj().imag):
        assert_allclose(model.run([x])[0], module.eval()(x).detach(), atol=1e-5)
