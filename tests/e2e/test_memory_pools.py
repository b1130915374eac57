"""Named pools, their limits, pinned tensors, and inputs and outputs inside the workspace."""

import re

import numpy as np
import pytest
from firmware import SANITIZE, STRICT, Classifier, assert_exact, onnx_model, run_application, unpack


@pytest.fixture
def classifier(tmp_path):
    return Classifier(tmp_path)


@pytest.fixture
def plan(ingot, classifier, run_package, tmp_path, monkeypatch):
    """plan(flags) checks the classifier's answers, and returns its metadata's "memory"."""
    monkeypatch.setenv("CFLAGS", " ".join(["-O0", *STRICT, *SANITIZE]))

    def call(flags):
        ingot("compile", classifier.path, "--target", "c", *flags.split())
        assert_exact(run_package("module.tar", classifier.inputs), classifier.expected)
        return unpack(tmp_path)["default"]["memory"]

    return call


def sizes(memory):
    return {pool["name"]: pool["size_bytes"] for pool in memory["pools"]}


def pool_of(memory, tensor):
    [pool] = [storage["pool"] for storage in memory["sids"] if tensor in storage["tensors"]]
    return pool


def test_pools_fill_in_order_within_their_limits(plan):
    memory = plan(
        """--workspace-pools=tcm,sram,dram --workspace-pools-targets=tcm:c
           --workspace-pools-size-hint-bytes=tcm:400 --workspace-pools-read-latency-cycles=dram:32
           --constant-pools=flash,qspi --constant-pools-size-hint-bytes=flash:500"""
    )
    used = sizes(memory)
    assert 300 < used["tcm"] <= 400
    assert 400 < used["flash"] <= 500
    assert used["dram"] == 0 < min(used["sram"], used["qspi"])
    [main] = memory["functions"]["main"]
    assert main["workspace_size_bytes"] == used["tcm"] + used["sram"]
    assert main["constants_size_bytes"] == used["flash"] + used["qspi"]


@pytest.mark.parametrize("kind", ["workspace", "constant"])
def test_a_refusal_gives_the_bytes_needed(ingot, classifier, plan, tmp_path, kind):
    flags = f"--{kind}-pools=only --{kind}-pools-size-hint-bytes=only:"
    refusal = ingot("compile", classifier.path, "--target=c", *f"{flags}100".split(), status=4).stderr
    assert not (tmp_path / "module.tar").exists()
    needed = int(re.search(r"needs (\d+) bytes in pool 'only'", refusal)[1])
    assert sizes(plan(f"{flags}{needed}"))["only"] == needed


@pytest.mark.parametrize(("asked", "given"), [(1, 4), (256, 256)])
def test_alignment_is_at_least_that_of_the_elements(plan, asked, given):
    memory = plan(
        f"--executor-aot-workspace-byte-alignment={asked} --executor-aot-constant-byte-alignment={asked}"
    )
    assert [pool["alignment"] for pool in memory["pools"]] == [given, given]
    assert {storage.get("offset", 0) % given for storage in memory["sids"]} == {0}


def test_pinning(plan, classifier):
    weights = classifier.model.operators[-2][1][1].name
    memory = plan(
        f"""--workspace-pools=sram,dram --pin-tensor={classifier.depthwise.name}:dram
            --constant-pools=flash,qspi --pin-tensor={weights}:qspi"""
    )
    assert pool_of(memory, classifier.depthwise.name) == "dram"
    assert pool_of(memory, classifier.stem.name) == "sram"
    assert sizes(memory)["dram"] == 7 * 6 * 8
    assert 7 * 96 <= sizes(memory)["qspi"] < 7 * 96 + 256


def test_a_pinned_tensor_survives_fusion_and_a_change_of_layout(compile_model, run_package, tmp_path):
    random = np.random.default_rng(0)
    x, w = (random.integers(-3, 4, shape).astype(np.float32) for shape in [(1, 4, 5, 5), (4, 4, 1, 1)])
    nodes = [("Conv", ["x", "w"], "a:0"), ("Relu", ["a:0"], "b"), ("Conv", ["b", "w"], "y")]
    flags = "--target=c --workspace-pools=p,q,r --pin-tensor=a:0:q --pin-tensor=b:r"
    package = compile_model(onnx_model(nodes, {"x": x}, ["y"], {"w": w}), *flags.split())
    memory = unpack(tmp_path)["default"]["memory"]
    assert (pool_of(memory, "a:0"), pool_of(memory, "b")) == ("q", "r")
    expected = np.einsum("oi,nihw->nohw", w[..., 0, 0], np.einsum("oi,nihw->nohw", w[..., 0, 0], x).clip(0))
    assert_exact(run_package(package, {"x": x}), [expected])


@pytest.mark.parametrize(
    ("pin", "message"),
    [
        ("scoers:sram", "did you mean 'scores'?"),
        ("scores:sram", "tir.usmp.use_workspace_io=1"),
        ("scores:flash", "--workspace-pools"),
        ("tensor1:sram", "--constant-pools"),
    ],
)
def test_pins_that_cannot_hold(ingot, classifier, pin, message):
    flags = f"--target=c --workspace-pools=sram --constant-pools=flash --pin-tensor={pin}"
    assert message in ingot("compile", classifier.path, *flags.split(), status=4).stderr


def test_inputs_and_outputs_in_the_workspace(plan, classifier, tmp_path):
    apart = plan("")["functions"]["main"][0]
    inside = plan("--pass-config=tir.usmp.use_workspace_io=1")["functions"]["main"][0]
    assert inside["workspace_size_bytes"] < apart["workspace_size_bytes"] + apart["io_size_bytes"]

    memory = plan(
        "--pass-config=tir.usmp.use_workspace_io=1 --workspace-pools=sram,dma --pin-tensor=image:0:dma"
    )
    assert pool_of(memory, "image:0") == "dma"
    application = f"""
        #include "tvmgen_default.h"
        {classifier.arrays()}
        int main(void) {{
          struct tvmgen_default_workspace_pools pools = {{
              .sram = malloc(TVMGEN_DEFAULT_SRAM_WORKSPACE_POOL_SIZE),
              .dma = malloc(TVMGEN_DEFAULT_DMA_WORKSPACE_POOL_SIZE)}};
          assert(tvmgen_default_map_inputs(&pools).image_0 == pools.dma);
          memcpy(pools.dma, image, sizeof image);
          assert(tvmgen_default_run(&pools) == 0);
          assert(memcmp(tvmgen_default_map_outputs(&pools).scores, scores, sizeof scores) == 0);
          assert(memcmp(tvmgen_default_map_outputs(&pools).net_Softmax, softmax, sizeof softmax) == 0);
          free(pools.sram);
          free(pools.dma);
        }}"""
    run_application(tmp_path, application, flags=SANITIZE)
