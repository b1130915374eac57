"""`ingot run` on a C package: under QEMU on each board, and when things go wrong."""

import io
import json
import os
import shutil
import tarfile

import numpy as np
import pytest
from firmware import Classifier, assert_exact, float_network, members, onnx_model, unpack

TARGETS = [
    *(f"c -mcpu=cortex-m{number}" for number in (0, 3, 4, 7, 33, 55)),
    "c -march=rv32imc",
    "c -march=rv32imafc_zicsr",
]


@pytest.fixture
def classifier(tmp_path):
    return Classifier(tmp_path)


@pytest.fixture
def with_statement(ingot, classifier, tmp_path):
    """with_statement(target, text) writes a module.tar whose inference starts with that C."""

    def call(target, text):
        ingot("compile", classifier.path, "--target", target)
        files = members(tmp_path / "module.tar")
        source = "./codegen/host/src/default_lib0.c"
        files[source] = files[source].replace(b"return run_model(", text.encode() + b" return run_model(")
        with tarfile.open(tmp_path / "module.tar", "w", format=tarfile.GNU_FORMAT) as tar:
            for name, data in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))

    return call


def usage(ingot, *flags):
    return json.loads(ingot("run", "module.tar", "--device", "qemu", "--json", "--repeat", 2, *flags).stdout)


@pytest.mark.parametrize("target", TARGETS)
def test_integers_are_exact(ingot, classifier, run_package, target):
    ingot("compile", classifier.path, "--target", target)
    assert_exact(run_package("module.tar", classifier.inputs, "--device", "qemu"), classifier.expected)


@pytest.mark.parametrize("target", TARGETS)
def test_floats_are_close(run_model, target):
    model, inputs, expected = float_network()
    outputs = run_model(model, inputs, ["--target", target], ["--device", "qemu"])
    for found, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5)


@pytest.mark.parametrize(
    "target", ["c -mcpu=cortex-m4", "c -mcpu=cortex-m33", "c -mcpu=cortex-m55", "c -march=rv32imc"]
)
def test_known_work_is_counted(ingot, with_statement, tmp_path, target):
    with_statement(target, "")
    plain = usage(ingot)
    [main] = unpack(tmp_path)["default"]["memory"]["functions"]["main"]
    assert plain["ram_bytes"] == main["workspace_size_bytes"] + main["io_size_bytes"] + plain["stack_bytes"]
    assert 0 < plain["flash_bytes"] - main["constants_size_bytes"] < 20_000
    assert plain["times_ms"] == pytest.approx([plain["instructions"] / 1e6] * 2, abs=2e-4)

    with_statement(target, r'volatile char stack[4000]; stack[0] = 0; __asm__(".rept 50000\n nop\n .endr");')
    heavier = usage(ingot)
    assert heavier["instructions"] - plain["instructions"] == pytest.approx(50_000, abs=200)
    assert heavier["stack_bytes"] - plain["stack_bytes"] == pytest.approx(4000, abs=32)
    assert heavier["flash_bytes"] - plain["flash_bytes"] == pytest.approx(100_000, abs=200)


@pytest.mark.parametrize("target", ["c -mcpu=cortex-m4", "c -mcpu=cortex-m55", "c -march=rv32imc"])
def test_a_profile_divides_the_instructions_among_the_steps(ingot, classifier, target):
    ingot("compile", classifier.path, "--target", target)
    plain, profiled = usage(ingot), usage(ingot, "--profile")
    steps = profiled.pop("profile")
    assert profiled | {"load_ms": 0} == plain | {"load_ms": 0}
    assert sum(step["instructions"] for step in steps) == pytest.approx(plain["instructions"], rel=0.01)
    heaviest = max(steps, key=lambda step: step["macs"] * step["count"])
    assert heaviest["percent"] > 20 and heaviest["layers"]
    macs = heaviest["macs"] * heaviest["count"]
    assert heaviest["instructions_per_mac"] == pytest.approx(heaviest["instructions"] / macs, rel=1e-3)
    assert "Instructions under QEMU" in ingot("run", "module.tar", "--device", "qemu", "--profile").stdout


@pytest.mark.parametrize("device", ["cpu", "qemu"])
def test_a_profile_sums_the_calls_in_a_loop(ingot, compile_model, device):
    x, w = np.ones((300, 1, 16), np.float32), np.ones((1, 64, 16), np.float32)
    nodes = [("LSTM", ["x", "w", "w"], "); /* step 99 */", {"hidden_size": 16})]
    package = compile_model(onnx_model(nodes, {"x": x}, [nodes[0][2]], {"w": w}), "--target", "c")
    report = json.loads(
        ingot("run", package, "--device", device, "--profile", "--json", "--number", 2).stdout
    )
    assert max(step["count"] for step in report["profile"]) == 300
    assert sum(step["percent"] for step in report["profile"]) == pytest.approx(100)
    if device == "qemu":
        total = sum(step["instructions"] for step in report["profile"])
        assert total == pytest.approx(report["instructions"], rel=0.01)


@pytest.mark.parametrize("target", [*(f"c -mcpu=cortex-m{n}" for n in (0, 4, 55)), "c -march=rv32imc"])
def test_clang_builds_the_same_results(ingot, classifier, run_package, monkeypatch, target):
    ingot("compile", classifier.path, "--target", target)
    with_gcc = usage(ingot)
    monkeypatch.setenv("TARGET_CC", "clang-19")
    assert usage(ingot)["instructions"] != with_gcc["instructions"]
    assert_exact(run_package("module.tar", classifier.inputs, "--device", "qemu"), classifier.expected)


@pytest.mark.parametrize("compiler", ["", "clang-19"])
def test_flags_reach_the_compiler_and_the_linker(ingot, classifier, monkeypatch, compiler):
    ingot("compile", classifier.path, "--target", "c -mcpu=cortex-m4")
    monkeypatch.setenv("TARGET_CC", compiler)
    optimised = usage(ingot)
    monkeypatch.setenv("TARGET_CFLAGS", "-O0 -mfloat-abi=hard")
    assert usage(ingot)["instructions"] > 1.5 * optimised["instructions"]


def test_the_count_survives_systick_wrapping(ingot, with_statement):
    loop = r'"1: .rept 998\n nop\n .endr\n subs %0, #1\n bne 1b"'
    with_statement("c", f'int n = 700000; __asm__ volatile({loop} : "+l"(n) : : "cc");')
    report = ingot("run", "module.tar", "--device", "qemu").stdout
    assert "cortex-m4 on mps2-an386" in report
    assert int(report.split("Instructions:")[1].split()[0]) == pytest.approx(700e6, rel=2e-3)


@pytest.mark.parametrize(
    ("target", "device", "statement", "message"),
    [
        ("c -mcpu=cortex-m4", "qemu", "__builtin_trap();", "took a fault at 0x"),
        ("c -march=rv32imc", "qemu", '__asm__("unimp");', "took a fault at 0x"),
        (
            "c -mcpu=cortex-m0",
            "qemu",
            "*(volatile int*)((char*)workspace + (1 | *(char*)workspace)) = 0;",
            "0x01000000",
        ),
        ("c -mcpu=cortex-m4", "qemu", "for (;;) {}", "did not finish in 1 s"),
        ("c", "cpu", "for (;;) {}", "did not finish in 1 s"),
        ("c", "cpu", "__builtin_abort();", "Aborted"),
        ("c", "cpu", "not C;", "could not build it"),
    ],
)
def test_a_fault_or_hang_ends_with_a_message(
    ingot, with_statement, tmp_path, target, device, statement, message
):
    with_statement(target, statement)
    (tmp_path / "tmp").mkdir()
    flags = ["--device", device, "--timeout", 1 if "finish" in message else 60, "-o", "out.npz"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    assert message in ingot("run", "module.tar", *flags, status=4, env=environment).stderr
    assert not (tmp_path / "out.npz").exists()
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("target", "device", "present", "package"),
    [
        ("c", "cpu", None, "gcc"),
        ("c -mcpu=cortex-m4", "qemu", None, "gcc-arm-none-eabi"),
        ("c -mcpu=cortex-m4", "qemu", "arm-none-eabi-gcc", "qemu-system-arm"),
        ("c -march=rv32imc", "qemu", None, "gcc-riscv64-unknown-elf"),
        ("c -march=rv32imc", "qemu", "riscv64-unknown-elf-gcc", "qemu-system-misc"),
    ],
)
def test_a_missing_tool_is_named(ingot, classifier, tmp_path, target, device, present, package):
    ingot("compile", classifier.path, "--target", target)
    if present:
        (tmp_path / present).symlink_to(shutil.which(present))
    refusal = ingot("run", "module.tar", "--device", device, status=4, env={"PATH": str(tmp_path)}).stderr
    assert refusal.endswith(f"Debian package {package}\n")


def test_a_model_too_large_for_the_board(ingot, compile_model):
    x = np.broadcast_to(np.float32(0), (2048, 2048))
    package = compile_model(onnx_model([("Relu", ["x"], "y")], {"x": x}, ["y"]), "--target", "c")
    assert "does not fit in the memory" in ingot("run", package, "--device", "qemu", status=4).stderr


def test_native_code_does_not_run_on_a_board(ingot, classifier):
    ingot("compile", classifier.path)
    assert "--target c" in ingot("run", "module.tar", "--device", "qemu", status=4).stderr
