"""`ingot inspect`: its figures, and its page as a browser shows it."""

import itertools
import json
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from firmware import Classifier, onnx_model

HOSTILE = '</script><img src=x onerror="document.body.remove()">\x1b[2J{data}é'


def two_layers(name="x"):
    nodes = [("MatMul", [name, "v"], name + "1"), ("MatMul", [name + "1", "w"], name + "2")]
    weights = {"v": np.ones((5, 7), np.float32), "w": np.ones((7, 2), np.float32)}
    return onnx_model(nodes, {name: np.zeros((3, 5), np.float32)}, [name + "2"], weights)


@pytest.mark.parametrize("flags", ["", "--executor=vm", "--executor=graph", "--target=c"])
def test_a_package_says_what_its_model_does(ingot, compile_model, tmp_path, flags):
    package = compile_model(two_layers(), *flags.split())
    of_model = json.loads(ingot("inspect", "model.onnx", "--json", *flags.split()).stdout)
    (tmp_path / "model.onnx").unlink()
    described = json.loads(ingot("inspect", package, "--json").stdout)
    assert described == of_model | {"name": "module.tar"}
    first, second = described["steps"]
    assert (first["layers"], first["macs"], first["from_inputs"]) == (["x1"], 3 * 5 * 7, [0])
    assert (second["macs"], second["from_steps"], second["result"]["shape"]) == (3 * 7 * 2, [0], "[3, 2]")
    between = described["buffers"][first["result"]["storage_id"]]
    assert (between["space"], between["first_step"], between["last_step"]) == ("workspace", 0, 1)


def test_buffers_that_live_together_lie_apart(ingot, tmp_path):
    flags = [Classifier(tmp_path).path, "--target=c", "--workspace-pools=sram"]
    described = json.loads(ingot("inspect", *flags, "--json").stdout)
    held = [buffer for buffer in described["buffers"] if buffer["space"] == "workspace"]
    assert len(held) > 3
    for a, b in itertools.combinations(held, 2):
        if a["first_step"] <= b["last_step"] and b["first_step"] <= a["last_step"]:
            assert a["offset"] + a["bytes"] <= b["offset"] or b["offset"] + b["bytes"] <= a["offset"]
    text = ingot("inspect", *flags).stdout
    assert re.search(r"Input +image:0 +int8 +\[1, 13, 11, 3\] +scale [\d.]+, zero point", text)
    assert "pool sram" in text


def test_names_stay_text(ingot, tmp_path):
    onnx.save(two_layers(HOSTILE), tmp_path / "model.onnx")
    for command in ["inspect", "verify"]:
        text = ingot(command, "model.onnx").stdout
        assert "</script>" in text
        assert "\x1b" not in text
    ingot("inspect", "model.onnx", "--html", "page.html")
    assert "<img" not in (tmp_path / "page.html").read_text()
    if not shutil.which("chromium"):
        pytest.skip("showing the page needs chromium")
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--no-proxy-server",
    ]
    browser += [f"--user-data-dir={tmp_path}/profile", "--dump-dom", (tmp_path / "page.html").as_uri()]
    page = subprocess.run(browser, capture_output=True, text=True, timeout=120, check=True).stdout
    assert '<bdi>&lt;/script&gt;&lt;img src=x onerror="document.body.remove()"&gt;' in page
    assert re.findall(r'data-step="(\d+)"', page) == ["0", "1"]
    assert re.search(r'data-buffer="\d+"', page)


def test_a_damaged_plan_is_refused_but_runs(ingot, compile_model):
    package = compile_model(two_layers())
    package.write_bytes(package.read_bytes().replace(b'"live_bytes"', b'"dead_bytes"'))
    assert "missing or damaged" in ingot("inspect", package, status=4).stderr
    ingot("run", package)
