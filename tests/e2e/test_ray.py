"""--device ray, on a cluster of one node that keeps to loopback."""

import importlib.util
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import pytest
from onnx_text import assert_close, floats, parse
from ssh_server import processes_in, wait_until, write_script

MODEL = parse("(float[4,200] x) => (float[4,200] y) { y = Neg(x) }")
HEAD = """
import ray, sys
context = ray.init(
    address="local", num_cpus=2, num_gpus=0, resources={"board": 1}, include_dashboard=False,
    object_store_memory=80 << 20, logging_level="error",
)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cluster(monkeypatch):
    """Returns the node's temporary folder."""
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs Ray: pip install ray")
    with tempfile.TemporaryDirectory() as name:  # pytest's folders are too deep for Ray's sockets
        # Without this file Ray asks the clouds' metadata servers where it is, even with usage reporting off.
        Path(name, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        monkeypatch.setenv("HOME", name)
        monkeypatch.setenv("TMPDIR", name)
        monkeypatch.setenv("RAY_TMPDIR", name)
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: use loopback only
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", HEAD], **pipes) as head:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            monkeypatch.setenv("RAY_ADDRESS", address)
            yield Path(name)


def test_running_and_tuning_on_a_cluster(cluster, ingot, run_model):
    x = floats(4, 200)
    assert_close(run_model(MODEL, {"x": x}, run_flags=["--device=ray?resource=board"]), [-x])
    assert (
        "has the resource 'gpu'" in ingot("run", "module.tar", "--device=ray?resource=gpu", status=4).stderr
    )

    flags = ["--device=ray?cpus=1", "--parallel=2", "--threads=1", "--trials=2", "--repeat=1", "--json"]
    done = ingot("tune", "model.onnx", "-o", "records.json", *flags)
    result = json.loads(done.stdout)
    assert (result["trials"], result["failures"]) == (2, 0)
    assert "ignoring" not in done.stderr
    wait_until(lambda: not list(cluster.glob("ingot-*")) and not processes_in(cluster))


def test_without_ray_the_extra_is_named(ingot, tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")
    write_script(tmp_path / "bare/python3", f'exec {sys.executable} -I -S "$@"')
    done = ingot("verify", "model.onnx", "--device=ray", status=4, env={"PATH": tmp_path / "bare"})
    assert "pip install 'ingot[ray]'" in done.stderr
