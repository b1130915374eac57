"""The command line as users meet it: flags, files, messages and exit statuses."""

import json
import os
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
X = np.array([[1, 2, 3], [-4, 5, 0]], np.float32)


def dense(shape=(2, 3), name="x"):
    graph = helper.make_graph(
        [helper.make_node("MatMul", [name, "w"], ["y"], name="dense")],
        "model",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(WEIGHTS, "w")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


@pytest.fixture
def model(tmp_path):
    onnx.save(dense(), tmp_path / "model.onnx")
    return "model.onnx"


@pytest.fixture
def package(compile_model):
    return compile_model(dense())


def test_version_and_help(ingot):
    assert ingot("--version").stdout.startswith("ingot 0.")
    assert "--print-top" in ingot("run", "--help").stdout
    assert "compile" in ingot(status=2).stderr


def test_every_listed_option_is_a_flag(ingot):
    usage = ingot("compile", "--help").stdout
    for topic, name in [("targets", "llvm"), ("executors", "aot"), ("runtimes", "cpp")]:
        kind = json.loads(ingot("list", topic, "--json").stdout)[topic][0]
        text = ingot("list", topic).stdout
        assert kind["name"] == name
        assert all(option["flag"] in usage and option["flag"] in text for option in kind["options"])
    assert "Conv" in ingot("list", "operators").stdout.split()
    assert "relay.FuseOps.max_depth" in ingot("list", "passes").stdout


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("compil model.onnx", 2, "did you mean 'compile'?"),
        ("compile", 2, "MODEL is required"),
        ("compile model.onnx --tagret llvm", 2, "did you mean '--target'?"),
        ("compile model.onnx --input-shapes x", 2, "--input-shapes"),
        ("compile model.onnx --dump-code tor", 2, "did you mean 'tir'?"),
        ("compile model.onnx --print-ir-after nothing", 2, "nothing"),
        ("run module.tar --print", 2, "--print-top or --print-time"),
        ("run module.tar --threads 0", 2, "--threads"),
        ("run module.tar --fill-mode twos", 2, "zeros"),
        ("list colours", 2, "targets"),
        ("compile absent.onnx", 4, "absent.onnx"),
        ("compile model.onnx --target cuda", 4, "use --target llvm"),
        ("compile model.onnx --target-opencl-device adreno", 4, "no target 'opencl'"),
        ("compile model.onnx --executor-aot-unpacked-api=1", 4, "unpacked-api=false"),
        ("compile model.onnx --model-format pytorch", 4, "torch.onnx.export"),
        ("compile model.onnx --input-shapes y:[1]", 4, "'y'"),
        ("compile model.onnx -o model.onnx", 4, "would destroy"),
        ("compile model.onnx -o absent/module.tar", 4, "absent/module.tar"),
        ("run model.onnx", 4, "ingot compile"),
        ("run module.tar --device vulkan", 4, "--device cpu"),
    ],
)
def test_a_failure_says_why_and_writes_nothing(ingot, model, tmp_path, line, status, message):
    done = ingot(*line.split(), status=status)
    assert message in done.stderr
    assert done.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == [model]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.onnx", dense().SerializeToString()[:60], "m.onnx"),
        ("m.bin", dense().SerializeToString(), "--model-format onnx"),
    ],
    ids=["pointer", "truncated", "suffix"],
)
def test_a_wrong_file_leaves_the_old_package(ingot, tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    (tmp_path / "module.tar").write_text("old")
    assert message in ingot("compile", name, status=4).stderr
    assert (tmp_path / "module.tar").read_text() == "old"


def test_packages_are_reproducible_tar_files(ingot, model, tmp_path):
    assert ingot("compile", model).stdout == ""
    (tmp_path / model).rename(tmp_path / "Mon modèle.ONNX")
    described = json.loads(ingot("compile", "--output=é b.tar", "Mon modèle.ONNX", "--json").stdout)
    assert (tmp_path / "module.tar").read_bytes() == (tmp_path / "é b.tar").read_bytes()
    with tarfile.open(tmp_path / "module.tar") as archive:
        manifest = json.load(archive.extractfile("manifest.json"))
    assert manifest["inputs"] == [{"name": "x", "dtype": "float32", "shape": [2, 3], "bytes": 24}]
    assert manifest.items() <= described.items()


def test_dumps_and_printed_ir(ingot, model, tmp_path):
    last_pass = json.loads(ingot("list", "passes", "--json").stdout)["names"][-1]
    flags = ["--dump-code", "relay,tir", "--dump-code", "ll,asm", "--print-ir-after", last_pass]
    assert f"IR after {last_pass}" in ingot("compile", *flags, model).stdout
    assert all((tmp_path / f"module.tar.{kind}").read_text() for kind in ["relay", "tir", "ll", "asm"])
    assert len(json.loads(ingot("compile", *flags, model, "--json").stdout)["dumps"]) == 4


def test_open_dimensions(ingot, run_model, tmp_path):
    flags = ["--input-shapes", "x:[2,3]"]
    np.testing.assert_array_equal(run_model(dense(["batch", 3]), {"x": X}, flags)[0], X @ WEIGHTS)
    assert "batch size of 1" in ingot("compile", "model.onnx", "--target", "c").stderr
    onnx.save(dense([1, "tokens", 3]), tmp_path / "model.onnx")
    assert '--input-shapes "x:[1,1,3]"' in ingot("compile", "model.onnx", "--target", "c", status=4).stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda file: np.savez_compressed(file, x=X),
        lambda file: np.savez(file, x=np.asfortranarray(X)),
        lambda file: np.savez(file, x=X.astype(">f4")),
        lambda file: np.savez(file, x=X.astype(np.float64)),
        lambda file: np.save(file, X),
    ],
    ids=["compressed", "fortran", "big-endian", "float64", "npy"],
)
def test_inputs_as_people_save_them(ingot, package, tmp_path, save):
    with (tmp_path / "in").open("wb") as file:
        save(file)
    assert ingot("run", package, "-i", "in", "--output", "out").stdout == ""
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["output_0"], X @ WEIGHTS, strict=True)


def test_input_names_are_only_text(ingot, compile_model, tmp_path):
    name = 'entrée/a\\b:0 "%s{}"'
    np.savez(tmp_path / "in.npz", **{name: X})
    ingot(
        "run", compile_model(dense(name=name)), "-i", "in.npz", "-o", "out", env=os.environ | {"LC_ALL": "C"}
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["output_0"], X @ WEIGHTS)


def test_reports(ingot, package):
    flags = [
        "--fill-mode",
        "ones",
        "--print-top",
        2,
        "--print-time",
        "--profile",
        "--repeat",
        3,
        "--threads",
        2,
    ]
    text = ingot("run", package, *flags).stdout
    assert text.index("dense") < text.index("Execution time summary:") < text.index("[[3 2]\n [6 3]]")
    report = json.loads(ingot("run", package, *flags, "--json").stdout)
    assert len(report["times_ms"]) == 3
    assert report["load_ms"] > 0
    assert report["threads"] == 2
    assert report["top"] == {"indices": [3, 2], "values": [6, 3]}
    assert sum(step["macs"] for step in report["profile"]) >= 24
    assert sum(step["percent"] for step in report["profile"]) == pytest.approx(100)


def test_threads_default_to_the_cores_allowed(ingot, package):
    one_core = {min(os.sched_getaffinity(0))}
    done = ingot("run", package, "--json", preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert json.loads(done.stdout)["threads"] == 1


def test_the_page_of_operators_is_current(ingot):
    page = Path(__file__).parents[2] / "docs/operators.md"
    assert page.read_text() == ingot("list", "operators").stdout, "run `make docs`"
