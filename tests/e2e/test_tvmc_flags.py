"""What tvmc's users type: targets as JSON, config files, pass flags, and the lines of TVM's tutorials."""

import contextlib
import http.server
import json
import os
import shlex
import shutil
import threading

import numpy as np
import onnx
import pytest
from firmware import Classifier, members
from onnx import TensorProto, helper, numpy_helper

HASWELL = {"kind": "llvm", "mcpu": "haswell", "mattr": ["-fma", "-bmi2"]}
HASWELL_TEXT = "llvm -mcpu=haswell -mattr=-fma,-bmi2"
DIRECT = {**os.environ, "no_proxy": "*"}


def network(size=16):
    """Convolution, batch norm and ReLU, which fuse; the weights suit Winograd's algorithm."""
    random = np.random.default_rng(0)
    weights = {"w": random.normal(size=(64, 64, 3, 3)) / 24} | {k: random.uniform(1, 2, 64) for k in "sbmv"}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["data", "w"], ["c"], name="conv", pads=[1] * 4),
            helper.make_node("BatchNormalization", ["c", *"sbmv"], ["n"], name="norm"),
            helper.make_node("Relu", ["n"], ["y"], name="relu"),
        ],
        "model",
        [helper.make_tensor_value_info("data", TensorProto.FLOAT, [1, 64, size, size])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def pooling(shape=(1, 3, 4, 4)):
    graph = helper.make_graph(
        [helper.make_node("GlobalAveragePool", ["data"], ["y"])],
        "model",
        [helper.make_tensor_value_info("data", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


@pytest.fixture
def describe(ingot, tmp_path):
    """describe(*flags) compiles a small model, and returns its manifest."""
    onnx.save(pooling(), tmp_path / "model.onnx")
    return lambda *flags: json.loads(ingot("compile", "model.onnx", "--json", *flags, env=DIRECT).stdout)


@pytest.fixture
def refusal(ingot, describe, tmp_path):
    def call(*flags, status=4):
        message = ingot("compile", "model.onnx", *flags, status=status, env=DIRECT).stderr
        assert not (tmp_path / "module.tar").exists()
        return message

    return call


@pytest.fixture
def server(tmp_path):
    """The address of a server of this test's own, on loopback."""
    target = json.dumps(HASWELL).encode()
    (tmp_path / "local.json").write_bytes(target)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            moves = {
                "/moved": "/target.json",
                "/circle": "/circle",
                "/to-file": (tmp_path / "local.json").as_uri(),
                "/to-ftp": f"ftp://127.0.0.1:{self.server.server_port}/target.json",
            }
            pages = {"/target.json": target, "/huge": b" " * 2**20 + target, "/page": b"<html>"}
            self.send_response(302 if self.path in moves else 200 if self.path in pages else 404)
            if self.path in moves:
                self.send_header("Location", moves[self.path])
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(pages.get(self.path, b""))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{listener.server_port}"
        listener.shutdown()


def test_a_target_may_be_json_inline_in_a_file_or_at_a_url(describe, server, tmp_path):
    expected = describe("--target", HASWELL_TEXT)["target"]
    assert "-fma" in expected
    (tmp_path / "my cpu").write_text(json.dumps(HASWELL, indent=2), encoding="utf-8-sig", newline="\r\n")
    exported = {**HASWELL, "keys": ["cpu"], "tag": "", "features": {"a": True}, "host": {"kind": "llvm"}}
    for target in [
        json.dumps(HASWELL),
        json.dumps([exported]),
        "my cpu",
        f"{server}/target.json",
        f"{server}/moved",
    ]:
        assert describe("--target", target)["target"] == expected
    assert "skylake" in describe("--target", "my cpu", "--target-llvm-mcpu", "skylake")["target"]


def test_a_file_does_not_hide_a_kind_of_target(describe, tmp_path):
    (tmp_path / "c").write_text(json.dumps(HASWELL))
    assert describe("--target", "c")["runtime"] == "crt"


def test_downloads_have_limits(refusal, server, tmp_path):
    for path, message in [
        ("absent", "404"),
        ("huge", "larger than the limit"),
        ("page", "is not JSON"),
        ("circle", "redirects"),
        ("to-file", '"file"'),
        ("to-ftp", '"ftp"'),
    ]:
        assert message in refusal("--target", f"{server}/{path}")
    assert "http and https only" in refusal("--target", (tmp_path / "local.json").as_uri())


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--target", '{"kind": "llvm",}'], 4, "line 1, column 17"),
        (["--target", '{"mcpu": "haswell"}'], 4, "lacks a kind"),
        (["--target", '{"kind": "llvm", "mcpu": {}}'], 4, "'mcpu' in the target must be"),
        (["--target", '{"kind": "cuda", "host": "llvm"}'], 4, "no target 'cuda'"),
        (["--target", "[" * 10000], 4, "nested"),
        (["--target", "absent.json"], 4, "absent.json"),
        (["--target", "llvm -executor=aot"], 4, "use --executor"),
        (["--config", "absent"], 4, "absent.json"),
        (["--mixed-precision-acc-type", "int8"], 2, "--mixed-precision-acc-type"),
        (["--pass-config", "tir.add_lower_pass=1,f"], 4, "may change results"),
        (["--disabled-pass", "pack"], 4, "only fuse, fold-scales, prune, winograd, strips and bands"),
        (["--disabled-pass", "FuseOp"], 2, "did you mean 'FuseOps'?"),
        (["-O4"], 2, "--opt-level"),
    ],
)
def test_refusals(refusal, flags, status, message):
    assert message in refusal(*flags, status=status)


def test_a_config_gives_defaults(ingot, describe, tmp_path):
    config = {
        "targets": [{"kind": "cmsis-nn"}, {"mcpu": "cortex-m4", "kind": "c"}],
        "executor": {"kind": "aot", "interface-api": "c", "unpacked-api": True},
        "runtime": {"kind": "crt"},
        "pass-config": {"tir.disable_vectorize": "1"},
        "module_name": "wake",
        "output": "wake.tar",
        "trials": 10000,
    }
    (tmp_path / "boards/arm").mkdir(parents=True)
    path = tmp_path / "boards/arm/m4.json"
    path.write_text(json.dumps(config, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert describe("--config", "boards/arm/m4")["target"] == "c -mcpu=cortex-m4"
    assert "./codegen/host/include/tvmgen_wake.h" in members(tmp_path / "wake.tar")

    assert describe("--target", "c -mcpu=cortex-m7", "--conf", path)["target"] == "c -mcpu=cortex-m7"
    ingot(
        "--config=m4",
        "compile",
        "model.onnx",
        "-o",
        "mine.tar",
        env={**DIRECT, "TVM_CONFIGS_JSON_DIR": "boards"},
    )
    assert "./codegen/host/include/tvmgen_wake.h" in members(tmp_path / "mine.tar")
    assert describe("--config", "default")["runtime"] == "cpp"


def test_the_command_line_replaces_a_kind_with_its_options(describe, tmp_path):
    (tmp_path / "c.json").write_text('{"runtime": {"kind": "crt", "system-lib": true}}')
    assert describe("--config", "c.json", "--runtime", "cpp")["runtime"] == "cpp"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tagret": "c"}', "did you mean --target?"),
        ('{"executor": {"interface-api": "c"}}', "'executor' in c.json lacks a kind"),
        ("[]", "one object"),
        ('{\n"target": c}', "line 2"),
    ],
)
def test_a_bad_config_is_refused(refusal, tmp_path, text, message):
    (tmp_path / "c.json").write_text(text)
    assert message in refusal("--config", "c.json")


@pytest.mark.parametrize(
    "flags",
    [
        "--cross-compiler absent-gcc --cross-compiler-options=-static",
        "--desired-layout NHWC:HWIO NHWC --desired-layout-ops nn.conv2d qnn.conv2d",
        "--mixed-precision-ops nn.dense nn.conv2d --mixed-precision-acc-type float32",
        "--disabled-pass FoldConstant",
        "--print-ir-after InferType",
        "--target 'llvm -num-cores=4 --fast-math' --target-llvm-keys cpu,arm_cpu",
        "--pass-config tir.disable_assert=1 --pass-config relay.backend.use_auto_scheduler=True",
    ],
)
def test_a_flag_without_meaning_gets_one_line(ingot, describe, tmp_path, flags):
    describe("-o", "plain.tar")
    done = ingot("compile", *shlex.split(flags), "model.onnx")
    assert done.stderr.startswith("Note: ")
    assert done.stderr.count("\n") == 1
    assert (tmp_path / "module.tar").read_bytes() == (tmp_path / "plain.tar").read_bytes()


def test_passes_can_be_turned_off(ingot, run_package, tmp_path):
    onnx.save(network(), tmp_path / "model.onnx")
    inputs = {"data": np.random.default_rng(1).normal(size=(1, 64, 16, 16)).astype(np.float32)}

    def build(*flags):
        done = ingot("compile", "model.onnx", "--json", "--dump-code", "relay", *flags)
        layers = max(len(step["layers"]) for step in json.loads(done.stdout)["steps"])
        return layers, (tmp_path / "module.tar.relay").read_text(), run_package("module.tar", inputs)[0]

    choices = [[], ["--disabled-pass=AlterOpLayout"], ["-O2"], ["--opt-level", "0"]]
    layers, graphs, outputs = zip(*(build(*flags) for flags in choices), strict=True)
    assert layers == (3, 3, 3, 1)
    assert len(set(graphs)) == len(choices)
    assert build("--disabled-pass", "FuseOps,winograd", "--disabled-pass", "fold-scales")[1] == graphs[-1]
    for output in outputs[1:]:
        np.testing.assert_allclose(output, outputs[0], atol=1e-4)


def test_passes_can_be_watched(ingot, describe):
    flags = ["--print-ir-before", "FuseOps,legalize", "--print-ir-after=fuse", "--print-pass-times"]
    done = ingot("-vv", "compile", "model.onnx", *flags)
    lines = done.stdout.splitlines()
    assert [line for line in lines if line.startswith("// IR")] == [
        "// IR before fuse",
        "// IR after fuse",
        "// IR before legalize",
    ]
    assert any(line.startswith("optimising: fuse ") for line in lines)
    assert lines[-1].split()[::2] == ["Total", "100.0"]
    assert "Info: optimising: fuse\n" in done.stderr
    assert describe(*flags)["runtime"] == "cpp"  # stdout is still one JSON object


def test_the_lines_of_tvms_main_tutorial(ingot, tmp_path):
    onnx.save(pooling(("N", 3, 224, 224)), tmp_path / "resnet50-v2-7.onnx")
    cat = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
    np.savez(tmp_path / "imagenet_cat.npz", data=cat)
    for line in [
        'compile --target "llvm" --input-shapes "data:[1,3,224,224]" --output resnet50-v2-7-tvm.tar'
        " resnet50-v2-7.onnx",
        "run --inputs imagenet_cat.npz --output predictions.npz --print-time --repeat 100"
        " resnet50-v2-7-tvm.tar",
    ]:
        done = ingot(*shlex.split(line))
    assert done.stdout.startswith("Execution time summary:")
    scores = np.load(tmp_path / "predictions.npz")["output_0"]
    np.testing.assert_allclose(scores, cat.mean((2, 3), keepdims=True), rtol=1e-4)
    ingot("run", "--input", "imagenet_cat.npz", "resnet50-v2-7-tvm.tar")
    assert "--end-to-end changes nothing" in ingot("run", "resnet50-v2-7-tvm.tar", "--end-to-end").stderr


@pytest.mark.parametrize(
    "line",
    [
        "compile --target=cmsis-nn,c --target-cmsis-nn-mcpu=cortex-m55 --target-c-mcpu=cortex-m55"
        " --runtime=crt --executor=aot --executor-aot-interface-api=c --executor-aot-unpacked-api=1"
        " --pass-config tir.usmp.enable=1 --pass-config tir.usmp.algorithm=hill_climb"
        " --pass-config tir.disable_storage_rewrite=1 --pass-config tir.disable_vectorize=1"
        " ./person_detect.tflite --output-format=mlf --module-name=detection",
        'compile --target="cmsis-nn -mcpu=cortex-m55, c" --runtime=crt --executor=aot'
        " --executor-aot-unpacked-api=1 --executor-aot-interface-api=c --pass-config=tir.disable_vectorize=1"
        " --output-format=mlf cnn_s_quantized.tflite",
        "compile micro_speech.tflite --target='c -keys=cpu -model=host' --runtime=crt"
        " --runtime-crt-system-lib 1 --executor='aot' --output model.tar --output-format mlf"
        " --pass-config tir.disable_vectorize=1",
    ],
    ids=["person_detect", "cnn_s", "micro_speech"],
)
def test_the_lines_of_tvms_firmware_demos(ingot, run_package, tmp_path, line):
    classifier = Classifier(tmp_path)
    words = shlex.split(line)
    shutil.copy(classifier.path, tmp_path / next(word for word in words if word.endswith(".tflite")))
    ingot(*words)
    outputs = run_package("model.tar" if "model.tar" in words else "module.tar", classifier.inputs)
    np.testing.assert_equal(outputs, classifier.expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune --target llvm --rpc-key pi --rpc-tracker 127.0.0.1:9190 -o records.json model.onnx", "no RPC"),
        (
            'compile --cross-compiler aarch64-linux-android28-clang --target="opencl, llvm"'
            " --target-llvm-mtriple aarch64-linux-gnu --target-opencl-device adreno"
            " --tuning-records keras-resnet50.log -o keras-resnet50.tar resnet50.h5",
            "no target 'opencl'",
        ),
        ("run --device=cl keras-resnet50.tar --rpc-key android --print-time", "no RPC"),
    ],
)
def test_the_lines_for_what_ingot_lacks(ingot, line, message):
    assert message in ingot(*shlex.split(line), status=4).stderr
