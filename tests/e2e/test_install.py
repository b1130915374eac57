"""The installed tree, as other projects use it. Their folders have spaces in their names."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from firmware import STRICT
from onnx_text import parse
from test_state import streaming_model

ROOT = Path(__file__).parents[2]
BUILD = PROGRAM.parents[1]
EXAMPLES = ROOT / "examples"
DIGITS = EXAMPLES / "digits/digits.onnx"
AARCH64 = ROOT / "cmake/aarch64-linux-gnu.cmake"
QEMU_AARCH64 = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def build(source, folder, prefix, *flags):
    run("cmake", "-GNinja", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    run("cmake", "--build", folder)
    return folder


def needed(library):
    return set(re.findall(r"NEEDED.*\[([^.]+)", run("readelf", "--dynamic", library)))


def check_runtime(prefix):
    (library,) = prefix.glob("lib*/libingot_runtime.so.1")
    assert library.stat().st_size < 300_000
    for path in library, prefix / "bin/ingot-run":
        # The loader is part of libc, and libgcc_s is how libstdc++ throws.
        assert {name for name in needed(path) if "ld-linux" not in name} <= {"libc", "libstdc++", "libgcc_s"}
    declared = set(
        re.findall(r"^\w.* \*?(ingot_\w+)\(", (prefix / "include/ingot/ingot.h").read_text(), re.M)
    )
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert set(exported) == {"INGOT_1", *(f"{name}@@INGOT_1" for name in declared)}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--strip", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved since")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "the build"


def test_the_runtime_is_small_and_exports_only_its_header(prefix):
    check_runtime(prefix)


@pytest.mark.parametrize("target", ["llvm", "llvm -mtriple=aarch64-linux-gnu", "c"])
def test_a_shared_model_needs_at_most_libc(ingot, tmp_path, target):
    ingot("compile", DIGITS, "--target", target, "-o", "digits.so")
    assert needed(tmp_path / "digits.so") <= {"libc"}


def test_the_c_example(prefix, out):
    build(EXAMPLES / "c", out, prefix)
    assert run(out / "linked") == "It is a 6\n"
    assert needed(out / "linked") == {"libc"}
    assert run(out / "loaded", out / "digits_package.tar") == "The image is a 6\n"
    assert "is not a usable package" in run(out / "loaded", DIGITS, status=1)


def test_the_cpp_example(prefix, out):
    build(EXAMPLES / "cpp", out, prefix, "-DCMAKE_CXX_FLAGS=-Wall -Wextra -pedantic -Werror")
    assert run(out / "threads", out / "digits.tar") == "400 of 400 images are sixes\n"


def test_the_python_example(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "TMPDIR": str(tmp_path)}
    text = run(sys.executable, EXAMPLES / "python/tour.py", env=environment)
    assert "It is a 6" in text and "cortex-m4.tar" in text


def test_the_firmware_example(prefix, out):
    build(EXAMPLES / "firmware", out, prefix, "--toolchain", "cortex-m4.cmake")
    assert "-mcpu=cortex-m4" in (out / "digits.model/metadata.json").read_text()
    board = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting"]
    text = run(*board, "-kernel", out / "firmware", stdin=subprocess.DEVNULL)
    digit, first, second, shared = map(int, re.findall(r"\d+", text))
    assert digit == 7
    assert min(first, second) > 0 and shared < max(first, second) + 16
    symbols = run("arm-none-eabi-nm", out / "firmware")
    assert len(re.findall(r" [bBdD] \w*workspace", symbols)) == 1


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config(prefix, ingot, tmp_path, static):
    ingot("compile", DIGITS)
    (libraries,) = prefix.glob("lib*")
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{libraries}/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "ingot", env=environment)
    if static:
        flags = flags.replace("-lingot_runtime", "-l:libingot_runtime.a")
    program = tmp_path / "loaded"
    run("cc", *STRICT, EXAMPLES / "c/loaded.c", "-o", program, *shlex.split(flags), f"-Wl,-rpath,{libraries}")
    assert run(program, tmp_path / "module.tar") == "The image is a 6\n"
    assert ("libingot_runtime" in needed(program)) != static


def test_the_c_interface_keeps_and_resets_state(prefix, ingot, tmp_path):
    (tmp_path / "stream.tflite").write_bytes(streaming_model())
    ingot("compile", "stream.tflite")
    (tmp_path / "main.c").write_text("""
        #include <ingot/ingot.h>
        #include <string.h>
        int main(void) {
          ingot_package* package;
          ingot_instance* instance;
          int8_t frame[6] = {90, -90, 60, -60, 30, -30}, results[3][9];
          if (ingot_package_open("module.tar", &package)) return 1;
          if (ingot_instance_create(package, 0, &instance)) return 1;
          for (int i = 0; i < 3; ++i) {
            const ingot_tensor input = {frame, sizeof frame, NULL, 0};
            const ingot_buffer output = {results[i], sizeof results[i]};
            if (i == 2) ingot_instance_reset(instance);
            if (ingot_instance_run_into(instance, &input, 1, &output, 1)) return 2;
          }
          return memcmp(results[0], results[1], 9) != 0 && memcmp(results[0], results[2], 9) == 0 ? 0 : 3;
        }""")
    (library,) = prefix.glob("lib*/libingot_runtime.a")
    run("cc", *STRICT, "-I", prefix / "include", "main.c", library, "-lstdc++", cwd=tmp_path)
    run("./a.out", cwd=tmp_path)


def write_project(folder, arguments=""):
    """A program that exits with its model's output for an input of 1."""
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(ingot 0.1 REQUIRED)
        ingot_add_model(My-Net "my net.onnx" INPUT_SHAPES "x:[1]" {arguments})
        add_executable(user main.c)
        target_link_libraries(user PRIVATE My-Net)""")
    (folder / "main.c").write_text("""
        #include "tvmgen_my_net.h"
        int main(void) {
          float x = 1, y = 0;
          struct tvmgen_my_net_inputs inputs = {&x};
          struct tvmgen_my_net_outputs outputs = {&y};
          return tvmgen_my_net_run(&inputs, &outputs) == 0 ? (int)y : 0;
        }""")
    write_model(folder, 10)
    return folder


def write_model(folder, offset):
    text = f"(float[n] x) => (float[n] y) <float[1] k = {{{offset}}}> {{ y = Add(x, k) }}"
    onnx.save(parse(text), folder / "my net.onnx")


@pytest.mark.parametrize(
    ("arguments", "generator"), [("", "Ninja"), ("TARGET c", "Ninja"), ("", "Unix Makefiles")]
)
def test_a_model_is_rebuilt_when_it_changes(prefix, tmp_path, out, arguments, generator):
    source = write_project(tmp_path / "the source", arguments)
    run("cmake", "-G", generator, "-S", source, "-B", out, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "Compiling the model" in run("cmake", "--build", out)
    run(out / "user", status=11)
    assert "Compiling the model" not in run("cmake", "--build", out)
    write_model(source, 20)
    run("cmake", "--build", out)
    run(out / "user", status=21)


def test_the_target_follows_the_toolchain(prefix, tmp_path, out):
    source = write_project(tmp_path / "the source")
    build(
        source,
        out,
        prefix,
        "--toolchain",
        AARCH64,
        "-DCMAKE_C_FLAGS=-mcpu=cortex-a53 -mcpu=cortex-a76+crypto",
    )
    assert "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76'" in (out / "build.ninja").read_text()
    run(*QEMU_AARCH64, out / "user", status=11)

    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", "--toolchain", AARCH64]
    assert "Its runtime is for Linux" in run(
        "cmake", "-S", EXAMPLES / "c", "-B", tmp_path / "c", *flags, status=1
    )


def test_the_runtime_builds_alone_for_aarch64(ingot, tmp_path, out):
    """The cross compiler has no library but libc and libstdc++. The build is kept, since it is slow."""
    board = tmp_path / "board"
    alone = build(ROOT, BUILD / "runtime-aarch64", "", "--toolchain", AARCH64, "-DINGOT_RUNTIME_ONLY=ON")
    run("cmake", "--install", alone, "--strip", "--prefix", board)
    check_runtime(board)

    build(EXAMPLES / "c", out, board, "--toolchain", AARCH64, f"-DINGOT_EXECUTABLE={PROGRAM}")
    package = out / "digits_package.tar"
    assert run(*QEMU_AARCH64, out / "loaded", package) == "The image is a 6\n"
    np.save(tmp_path / "six.npy", np.load(EXAMPLES / "digits/sample.npz")["image"])
    run(
        *QEMU_AARCH64,
        board / "bin/ingot-run",
        package,
        "-i",
        "six.npy",
        "-o",
        "out",
        "--threads=2",
        cwd=tmp_path,
    )
    assert np.load(tmp_path / "out.npz")["output_0"].argmax() == 6


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs Debian's packaging tools")
def test_the_debian_package(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("ingot_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ["libllvm19", "libprotobuf-lite", "libstdc++6"])
    assert "-dev" not in depends
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_runtime(tmp_path / "root/usr")
    run(tmp_path / "root/usr/bin/ingot", "verify", DIGITS)
