"""Bands, the order of layers, `--optimize` and `--ram-limit`."""

import json
import re

import numpy as np
import pytest
import tflite_builder
from firmware import SANITIZE, STRICT, assert_exact, onnx_model, unpack
from tflite_builder import VALID


def mobile(model):
    x = model.conv(model.input([1, 41, 22, 3]), 8, stride=(2, 2))
    for stride in (1, 2):
        wide = model.conv(model.conv(x, 32, (1, 1)), 32, stride=(stride, stride), groups="depthwise")
        narrow = model.conv(wide, 8, (1, 1))
        x = model.arithmetic("ADD", narrow, x) if stride == 1 else narrow
    return model.reduce("MEAN", model.conv(x, 40, (1, 1)), [1, 2])


def residual(model):
    x = model.conv(model.input([1, 30, 13, 2]), 12)
    trunk = model.conv(model.conv(x, 10, stride=(2, 2)), 10, dilation=(2, 1))
    x = model.arithmetic("ADD", trunk, model.conv(x, 10, (1, 1), stride=(2, 2)))
    x = model.conv(model.pool("MAX_POOL_2D", x, (3, 3), (1, 1)), 3, padding=VALID)
    return model.pool("AVERAGE_POOL_2D", x, (3, 3), (1, 1))


def temporal(model):
    x = model.input([1, 1, 150, 3])
    for size, dilation in [(5, 1), (3, 4)]:
        x = model.conv(model.conv(x, 46, (1, 1)), 46, (1, size), dilation=(1, dilation), groups="depthwise")
    return model.pool("AVERAGE_POOL_2D", x, (1, 7), (1, 5))


def flattened(model):
    return model.dense(model.conv(model.input([1, 37, 18, 1]), 7, (6, 4), stride=(2, 1)), 5)


class Network:
    def __init__(self, folder, layers):
        self.model = tflite_builder.Model(3)
        self.model.outputs = [layers(self.model)]
        self.path = folder / "network.tflite"
        self.path.write_bytes(self.model.to_bytes())
        self.inputs = self.model.sample()
        self.expected = tflite_builder.run_micro(self.model, self.inputs)


@pytest.fixture
def workspace(ingot, tmp_path):
    """workspace(path, *flags) compiles for C, and returns the workspace's bytes."""

    def call(path, *flags):
        ingot("compile", path, "--target=c", *flags)
        return unpack(tmp_path)["default"]["memory"]["functions"]["main"][0]["workspace_size_bytes"]

    return call


@pytest.mark.parametrize("layers", [mobile, residual, temporal, flattened])
def test_bands_are_exact_in_half_the_workspace(workspace, run_package, tmp_path, monkeypatch, layers):
    monkeypatch.setenv("CFLAGS", " ".join(["-O0", *STRICT, *SANITIZE]))
    network = Network(tmp_path, layers)
    whole, balanced, least = (
        workspace(network.path, "--optimize", goal) for goal in ["speed", "balanced", "ram"]
    )
    assert least <= balanced < whole
    assert 2 * least < whole
    assert_exact(run_package("module.tar", network.inputs), network.expected)


@pytest.mark.parametrize(
    ("core", "goal"), [("m0", "ram"), ("m4", "balanced"), ("m55", "balanced"), ("m55", "ram")]
)
@pytest.mark.parametrize("layers", [mobile, residual, temporal, flattened])
def test_bands_are_exact_on_boards(workspace, run_package, tmp_path, layers, core, goal):
    network = Network(tmp_path, layers)
    workspace(network.path, f"--target-c-mcpu=cortex-{core}", "--optimize", goal)
    assert_exact(run_package("module.tar", network.inputs, "--device", "qemu"), network.expected)


def test_a_limit_holds_on_the_board_and_a_refusal_gives_the_least(ingot, tmp_path):
    command = ["compile", Network(tmp_path, mobile).path, "--target", "c -mcpu=cortex-m4", "--ram-limit"]
    refusal = ingot(*command, 1000, status=4).stderr
    assert not (tmp_path / "module.tar").exists()
    least = int(re.search(r"needs (\d+) bytes of RAM", refusal)[1])
    ingot(*command, least - 1, status=4)

    def run(limit):
        ingot(*command, limit)
        return json.loads(ingot("run", "module.tar", "--device", "qemu", "--json").stdout)

    tight, middle, roomy = run(least), run(least * 3 // 2), run(least * 10)
    assert tight["ram_bytes"] <= least < middle["ram_bytes"] <= least * 3 // 2 < roomy["ram_bytes"]
    assert tight["instructions"] > roomy["instructions"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target=c --ram-limit=lots", "takes a number of bytes"),
        ("--ram-limit=9000", "use --target c"),
        ("--target=c --executor=graph --ram-limit=9000", "aot executor"),
    ],
)
def test_limits_that_cannot_be_held(ingot, tmp_path, flags, message):
    assert message in ingot("compile", Network(tmp_path, flattened).path, *flags.split(), status=4).stderr


def test_a_pool_limit_gets_bands_whatever_the_goal(workspace, tmp_path):
    path = Network(tmp_path, mobile).path
    limit = workspace(path, "--optimize=speed") * 2 // 3
    pool = ["--workspace-pools=sram", f"--workspace-pools-size-hint-bytes=sram:{limit}"]
    assert workspace(path, "--optimize=speed", *pool) <= limit


def test_a_pinned_tensor_stays_whole_in_a_band(workspace, run_package, tmp_path):
    network = Network(tmp_path, mobile)
    stem = network.model.layers()[0]
    workspace(network.path, "--optimize=ram", "--workspace-pools=sram,dram", f"--pin-tensor={stem.name}:dram")
    pools = unpack(tmp_path)["default"]["memory"]["pools"]
    assert [pool["size_bytes"] for pool in pools if pool["name"] == "dram"] == [np.prod(stem.shape)]
    assert_exact(run_package("module.tar", network.inputs), network.expected)


def test_inspect_and_profiles_count_the_work_of_all_iterations(ingot, workspace, tmp_path):
    def steps(goal):
        workspace(Network(tmp_path, residual).path, "--optimize", goal)
        plan = json.loads((tmp_path / "src/default.plan.json").read_text())
        assert not plan["has_estimates"]
        return plan["steps"]

    whole, banded = steps("speed"), steps("ram")
    assert sum(step["macs"] for step in banded) == sum(step["macs"] for step in whole)
    assert ["band 1"] in [step["regions"] for step in banded]
    profile = ingot("run", "module.tar", "--device=qemu", "--profile").stdout
    total = int(re.search(r"Sum +\S+ +\S+ +\S+ +(\d+)", profile)[1])
    assert total == pytest.approx(sum(step["macs"] for step in whole), rel=1e-3)


def test_a_channels_first_model_is_banded_from_its_input(compile_model, ingot, workspace, tmp_path):
    random = np.random.default_rng(0)
    x, a, b = (
        random.standard_normal(s).astype(np.float32) for s in [(1, 3, 48, 8), (4, 3, 3, 3), (4, 4, 3, 3)]
    )
    nodes = [
        ("Conv", ["x", "a"], "p", {"pads": [1, 1, 1, 1]}),
        ("Conv", ["p", "b"], "q", {"pads": [1, 1, 1, 1]}),
        ("Concat", ["p", "q"], "both", {"axis": 1}),
        ("GlobalMaxPool", ["both"], "y"),
    ]
    compile_model(onnx_model(nodes, {"x": x}, ["y"], {"a": a, "b": b}), "--target=c")
    assert workspace("model.onnx", "--optimize=ram") < x.nbytes // 2
    ingot("verify", "model.onnx", "--target=c", "--optimize=ram")


def test_the_branch_that_needs_most_runs_first(compile_model, workspace):
    random = np.random.default_rng(0)
    shapes = {"x": (1, 8), "kept": (8, 300), "wide": (8, 1000), "narrow": (1000, 4)}
    x, *weights = (random.standard_normal(shape).astype(np.float32) for shape in shapes.values())
    nodes = [
        ("MatMul", ["x", "kept"], "a"),
        ("MatMul", ["x", "wide"], "b"),
        ("MatMul", ["b", "narrow"], "c"),
        ("Einsum", ["a", "c"], "y", {"equation": "ni,nj->ij"}),
    ]
    compile_model(onnx_model(nodes, {"x": x}, ["y"], dict(zip(list(shapes)[1:], weights, strict=True))))
    assert workspace("model.onnx") < 4 * 1100
