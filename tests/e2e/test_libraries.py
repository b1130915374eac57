"""Outputs .so, .a and .o, called from C; and AArch64 code under qemu-user."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

ARM = "llvm -mtriple=aarch64-linux-gnu"
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
# Small integers, so that every sum is exact.
WEIGHTS = np.random.default_rng(0).integers(-3, 4, (200, 150)).astype(np.float32)
ROWS = np.arange(100, dtype=np.int64) * 7 % 200


def save_model(folder, count=100):
    """y = (W[rows] @ W.T), whose gather fails on a bad row."""
    nodes = [
        helper.make_node("Gather", ["w", 'int */ "'], ["g"]),
        helper.make_node("MatMul", ["g", "t"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "rows",
        [helper.make_tensor_value_info('int */ "', TensorProto.INT64, [count])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [count, 200])],
        [numpy_helper.from_array(WEIGHTS, "w"), numpy_helper.from_array(WEIGHTS.T.copy(), "t")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")
    return model


def expected(rows=ROWS):
    return WEIGHTS[rows] @ WEIGHTS.T


def call(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def run_c(folder, body, *libraries):
    """Builds a program whose main has `rows` and `y` at hand, and returns what it prints."""
    headers = "".join(f'#include "{name.split(".")[0]}.h"\n' for name in libraries)
    (folder / "main.c").write_text(f"""{headers}
        #include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        int64_t rows[] = {{{", ".join(map(str, ROWS))}}};
        float y[100 * 200];
        struct job {{ void (*task)(void*, int32_t); void* work; int32_t part; pthread_t thread; }};
        void* start(void* data) {{ struct job* job = data; job->task(job->work, job->part); return 0; }}
        void spawn(void* calls, int32_t parts, void (*task)(void*, int32_t), void* work) {{
          struct job jobs[3];
          ++*(int*)calls;
          for (int32_t i = 0; i < parts; ++i) {{
            jobs[i] = (struct job){{task, work, i, 0}};
            pthread_create(&jobs[i].thread, 0, start, &jobs[i]);
          }}
          for (int32_t i = 0; i < parts; ++i) pthread_join(jobs[i].thread, 0);
        }}
        int main(void) {{ {body} return 0; }}
        """)
    call(folder, "cc", *STRICT, "-pthread", "main.c", *(f"./{name}" for name in libraries), "-o", "main")
    return call(folder, "./main")


@pytest.mark.parametrize("suffix", ["so", "a", "o"])
@pytest.mark.parametrize("target", ["llvm", "c"])
def test_two_models_link_into_one_program(ingot, tmp_path, target, suffix):
    save_model(tmp_path)
    for name in "ab":
        ingot("compile", "model.onnx", "--target", target, "--module-name", name, "-o", f"{name}.{suffix}")
    body = """
        struct tvmgen_a_inputs a_in = {rows}; struct tvmgen_a_outputs a_out = {y};
        struct tvmgen_b_inputs b_in = {rows}; struct tvmgen_b_outputs b_out = {y};
        if (tvmgen_a_run(&a_in, &a_out) != 0) return 1;
        fwrite(y, TVMGEN_A_OUTPUT_SIZE, 1, stdout);
        rows[0] = 5;
        if (tvmgen_b_run_with_workspace(&b_in, &b_out, malloc(TVMGEN_B_WORKSPACE_SIZE)) != 0) return 2;
        fwrite(y, TVMGEN_B_OUTPUT_SIZE, 1, stdout);
        fputs(tvmgen_a_error(0), stdout);
        fputs(tvmgen_a_error(-99), stdout);"""
    printed = run_c(tmp_path, body, f"a.{suffix}", f"b.{suffix}")
    assert printed == expected().tobytes() + expected([5, *ROWS[1:]]).tobytes() + b"successunknown status"
    symbols = call(tmp_path, "nm", "--extern-only", "--defined-only", "-j", f"a.{suffix}").decode().split()
    assert {name.removeprefix("tvmgen_a_") for name in symbols} - {"run_with_threads"} == {
        "run",
        "run_with_workspace",
        "error",
    }


def test_open_sizes_on_the_callers_threads(ingot, tmp_path):
    model = save_model(tmp_path, "n")
    model.graph.input[0].name = model.graph.node[0].input[1] = "rows"
    onnx.save(model, tmp_path / "model.onnx")
    assert "--input-shapes" in ingot("compile", "model.onnx", "-o", "m.a", status=4).stderr
    assert not list(tmp_path.glob("m.*"))
    ingot("compile", "model.onnx", "--input-shapes", "rows:[<=100]", "-o", "m.a")
    body = """
        int calls = 0;
        struct ingot_threads threads = {3, &calls, spawn};
        void* workspace = malloc(TVMGEN_DEFAULT_WORKSPACE_SIZE_FOR_THREADS(3));
        struct tvmgen_default_inputs in = {.rows = rows, .n = 97};
        struct tvmgen_default_outputs out = {.output = y};
        if (tvmgen_default_run_with_threads(&in, &out, workspace, &threads) != 0 || calls == 0) return 1;
        fwrite(y, sizeof(float), out.output_shape[0] * out.output_shape[1], stdout);
        in.n = TVMGEN_DEFAULT_N_MAX + 1;
        fputs(tvmgen_default_error(tvmgen_default_run(&in, &out)), stdout);"""
    assert run_c(tmp_path, body, "m.a").startswith(
        expected(ROWS[:97]).tobytes() + b"the size of an open dimension"
    )


@pytest.mark.parametrize("target", ["llvm", "c"])
def test_a_failed_check_has_the_same_words_as_in_a_package(ingot, tmp_path, target):
    save_model(tmp_path)
    ingot("compile", "model.onnx", "--target", target, "-o", "m.o")
    body = """
        struct tvmgen_default_inputs in = {rows}; struct tvmgen_default_outputs out = {y};
        rows[3] = 200;
        fputs(tvmgen_default_error(tvmgen_default_run(&in, &out)), stdout);"""
    message = run_c(tmp_path, body, "m.o").decode()
    np.savez(tmp_path / "in.npz", **{'int */ "': ROWS + 200})
    ingot("compile", "model.onnx", "--target", ARM)
    refusal = ingot("run", "module.tar", "--device", "qemu", "--inputs", "in.npz", status=4).stderr
    assert refusal.endswith(f"these inputs: {message}\n")


def test_a_lesser_x86_cpu_gets_a_status(ingot, tmp_path):
    save_model(tmp_path)
    ingot("compile", "model.onnx", "--target", "llvm -mcpu=skylake-avx512", "-o", "m.o")
    body = """
        struct tvmgen_default_inputs in = {rows}; struct tvmgen_default_outputs out = {y};
        puts(tvmgen_default_error(tvmgen_default_run(&in, &out)));"""
    run_c(tmp_path, body, "m.o")
    for cpu in ("qemu64", "Haswell"):
        assert b"this CPU lacks" in call(tmp_path, "qemu-x86_64", "-cpu", cpu, "./main")


def test_an_aarch64_archive_runs_without_a_c_library(ingot, tmp_path):
    save_model(tmp_path)
    ingot("compile", "model.onnx", "--target", f"{ARM} -mattr=+dotprod", "-o", "m.a")
    (tmp_path / "main.c").write_text(f"""
        #include "m.h"
        int64_t rows[] = {{{", ".join(map(str, ROWS))}}};
        float y[100 * 200];
        static void call(long number, long a, const void* b, long c) {{
          __asm__ volatile("mov x8, %0; mov x0, %1; mov x1, %2; mov x2, %3; svc 0"
                           :: "r"(number), "r"(a), "r"(b), "r"(c) : "x0", "x1", "x2", "x8", "memory");
        }}
        void _start(void) {{
          struct tvmgen_default_inputs in = {{rows}}; struct tvmgen_default_outputs out = {{y}};
          const int32_t status = tvmgen_default_run(&in, &out);
          call(64, 1, status ? (const void*)tvmgen_default_error(status) : y, status ? 14 : sizeof y);
          call(94, 0, 0, 0);
        }}""")
    flags = ["--target=aarch64-linux-gnu", "-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld"]
    call(tmp_path, "clang-19", *flags, "main.c", "m.a", "-o", "main")
    assert call(tmp_path, "qemu-aarch64", "-cpu", "max", "./main") == expected().tobytes()
    assert call(tmp_path, "qemu-aarch64", "-cpu", "cortex-a53", "./main") == b"this CPU lacks"


@pytest.mark.parametrize("count", [100, "n"])
def test_an_aarch64_package_runs_under_qemu(ingot, tmp_path, run_package, count):
    save_model(tmp_path, count)
    ingot("compile", "model.onnx", "--target", ARM)
    outputs = run_package("module.tar", {'int */ "': ROWS}, "--device", "qemu", "--print-time", "--repeat", 2)
    np.testing.assert_array_equal(outputs[0], expected())
    assert "--device qemu" in ingot("run", "module.tar", status=4).stderr
    bare = {**os.environ, "PATH": str(tmp_path)}
    assert "qemu-user" in ingot("run", "module.tar", "--device", "qemu", status=4, env=bare).stderr


def test_a_microcontroller_gets_its_own_compiler_and_flags(ingot, tmp_path):
    save_model(tmp_path)
    flags = ["--target", "c -mcpu=cortex-m4", "--cross-compiler-options=-mfloat-abi=hard"]
    ingot("compile", "model.onnx", *flags, "-o", "m.o")
    assert b"Tag_ABI_VFP_args: VFP registers" in call(tmp_path, "readelf", "-A", "m.o")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "c -mcpu=cortex-m4", "-o", "m.so"], "name a .a or .o"),
        (["--target", "c", "--cross-compiler", "no-such-cc", "-o", "m.a"], "no-such-cc"),
        (["--target", "c", "--cross-compiler-options=-fno-such-flag", "-o", "m.a"], "no-such-flag"),
        (["--executor", "graph", "-o", "m.so"], "--executor aot"),
        (["-f", "mlf", "-o", "m.o"], "leave -f out"),
        (["-o", "mine.o"], "mine.h"),
    ],
)
def test_a_refusal_changes_no_file(ingot, tmp_path, flags, message):
    save_model(tmp_path)
    (tmp_path / "mine.h").write_text("int mine;\n")
    assert message in ingot("compile", "model.onnx", *flags, status=4).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.h", "model.onnx"]
    assert (tmp_path / "mine.h").read_text() == "int mine;\n"
