"""`ingot tune` and its records. tests/driver/tune_test.cpp has what depends on times."""

import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from onnx.reference import ReferenceEvaluator
from onnx_text import assert_close, floats, parse

# For x86-64, which any such machine runs: Winograd's F(2, 3), and a tile of 3 x 2 for its products.
VERSION_1 = Path(__file__).with_name("data") / "tuning_records_v1.json"
OLD_CPU = ["--target", "llvm -mcpu=x86-64"]
QUICK = ["--threads", "1", "--repeat", "1", "--min-repeat-ms", "0"]
AUTOTVM = (
    '{"input": ["llvm", "conv2d_NCHWc.x86", [], {}], "config": {"index": 7}, "result": [[0.1], 0, 1, 2]}\n'
)
ANSOR = '# a comment\n{"i": [["[\\"9\\"]", "llvm"], [[], []]], "r": [[0.1], 0, 1, 2], "v": "v0.6"}\n'
MODEL = parse("(float[1,8,8,8] x) => (float[1,8,6,6] y) { c = Conv(x, v) y = Conv(c, w) }")
MODEL.graph.initializer.append(onnx.numpy_helper.from_array(floats(8, 8, 1, 1) / 8, "v"))
MODEL.graph.initializer.append(onnx.numpy_helper.from_array(floats(8, 8, 3, 3) / 8, "w"))


@pytest.fixture(autouse=True)
def model_file(tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def trials(path):
    return [(line["kernel"], str(line["config"])) for line in lines(path) if line["verdict"] != "confirmed"]


@pytest.fixture
def compile_with(ingot, tmp_path):
    """compile_with(bytes of records, *flags) returns the package's bytes, and the messages."""

    def call(records, *flags, status=0):
        (tmp_path / "records.json").write_bytes(records)
        done = ingot(
            "compile", "model.onnx", *OLD_CPU, "--tuning-records=records.json", *flags, status=status
        )
        return b"" if status else (tmp_path / "module.tar").read_bytes(), done.stderr

    return call


def test_the_line_of_tvms_tutorial(ingot, run_package, tmp_path):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU is no match for Broadwell")
    (tmp_path / "model.onnx").rename(tmp_path / "resnet50-v2-7.onnx")
    target, records = '--target "llvm -mcpu=broadwell"', "resnet50-v2-7-autotuner_records.json"
    done = ingot(*shlex.split(f"tune {target} --output {records} resnet50-v2-7.onnx --trials 2"))
    assert "2 trials" in done.stdout
    assert "of which 0 failed" in done.stdout
    assert not ingot(*shlex.split(f"compile {target} --tuning-records {records} resnet50-v2-7.onnx")).stderr
    inputs = {"x": floats(1, 8, 8, 8)}
    assert_close(run_package("module.tar", inputs), ReferenceEvaluator(MODEL).run(None, inputs))


def test_version_1_records_change_the_code_and_not_the_result(compile_with, run_package):
    plain, _ = compile_with(b"")
    winograd, _ = compile_with(VERSION_1.read_bytes().splitlines()[1])
    tuned, messages = compile_with(VERSION_1.read_bytes())
    assert len({plain, winograd, tuned}) == 3
    assert not messages
    inputs = {"x": floats(1, 8, 8, 8)}
    assert_close(run_package("module.tar", inputs), ReferenceEvaluator(MODEL).run(None, inputs))


def test_records_survive_editors_and_torn_lines(compile_with):
    records = VERSION_1.read_bytes()
    tuned, _ = compile_with(records)
    assert compile_with(b"\xef\xbb\xbf" + records.replace(b"\n", b"\r\n\r\n")) == (tuned, "")
    for length in (3, 60):
        package, messages = compile_with(records + records[:length])
        assert package == tuned
        assert "cut off" in messages


@pytest.mark.parametrize(
    ("records", "notice"),
    [
        (AUTOTVM, "TVM tuning log"),
        (ANSOR, "TVM tuning log"),
        (VERSION_1.read_text().replace("x86-64", "haswell"), "tuned for 'llvm -mcpu=haswell"),
        (VERSION_1.read_text().replace('"kernel":"', '"kernel":"0'), "none of this model's kernels"),
        (VERSION_1.read_text().replace("confirmed", "faster"), ""),
    ],
    ids=["autotvm", "ansor", "target", "model", "unconfirmed"],
)
def test_records_that_are_not_used(compile_with, records, notice):
    package, messages = compile_with(records.encode())
    assert package == compile_with(b"")[0]
    assert notice in messages
    assert messages.count("\n") == bool(notice)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "has version 2"),
        ('"rows":3', '"rows":300', "rows must be a whole number from 1 to 16"),
        ('"rows"', '"unroll"', "no choice 'unroll'"),
        ('"kernel"', '"colonel"', "'kernel' not found"),
        ("}\n", "\n", "line 1 of records.json is not JSON"),
    ],
)
def test_bad_records_are_refused(compile_with, old, new, message):
    assert message in compile_with(VERSION_1.read_text().replace(old, new).encode(), status=4)[1]


def test_an_interrupted_run_cleans_up_and_resumes(ingot, tmp_path):
    records, scratch = tmp_path / "records.json", tmp_path / "scratch"
    scratch.mkdir()
    command = ["tune", "model.onnx", "-o", records, *QUICK]
    with subprocess.Popen(
        [PROGRAM, *command], cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}
    ) as tuner:
        while tuner.poll() is None and not (records.exists() and records.stat().st_size):
            time.sleep(0.005)
        tuner.terminate()
    assert tuner.returncode == -signal.SIGTERM
    assert not list(scratch.iterdir())
    before = trials(records)
    records.write_text(records.read_text() + '{"version":1,"tar')
    report = json.loads(ingot(*command, "--trials", "2", "--json").stdout)
    assert report["tuned_ms"] <= report["untuned_ms"]
    assert len(set(trials(records))) == len(before) + 2


def test_tasks_are_listed_and_chosen(ingot, tmp_path):
    text = "(float[64] a, float[4,200] b) => (float[64] x, float[4,200] y) { x = Neg(a) y = Abs(b) }"
    onnx.save(parse(text), tmp_path / "model.onnx")
    assert "vectors=" in ingot("tune", "model.onnx", "--tasks", "list").stdout
    tasks = json.loads(ingot("tune", "model.onnx", "--tasks", "list", "--json").stdout)["tasks"]
    flags = ["--tasks", "1-", "--trials", "2", "--tuner", "xgb", "--enable-autoscheduler"]
    assert "--tuner" in ingot("tune", "model.onnx", "-o", "records.json", *flags, *QUICK).stderr
    assert {line["description"] for line in lines(tmp_path / "records.json")} == {tasks[1]["description"]}


def test_open_dimensions_need_inputs(ingot, tmp_path):
    onnx.save(parse("(float[n,64] x) => (float[n,64] y) { y = Neg(x) }"), tmp_path / "model.onnx")
    command = ["tune", "model.onnx", "-o", "records.json", "--trials", "1", *QUICK]
    assert "--inputs" in ingot(*command, status=4).stderr
    np.savez(tmp_path / "inputs.npz", x=floats(9, 64))
    assert "1 trial" in ingot(*command, "--inputs", "inputs.npz").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o new.json --target c", "does not tune target c"),
        ("-o new.json --device qemu", "emulator"),
        ("-o new.json --tasks 40", "--tasks list"),
        ("-o new.json --tuning-records absent.json", "absent.json"),
        ("-o tvm.log", "TVM tuning log"),
        ("-o notes.txt", "not JSON"),
        ("-o model.onnx", "model.onnx"),
    ],
)
def test_a_refusal_changes_no_file(ingot, tmp_path, flags, message):
    (tmp_path / "tvm.log").write_text(AUTOTVM)
    (tmp_path / "notes.txt").write_text("no newline")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in ingot("tune", "model.onnx", *flags.split(), status=4).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
