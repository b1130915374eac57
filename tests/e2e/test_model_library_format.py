"""The archive of `--target c`, used as firmware uses it."""

import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from firmware import (
    SANITIZE,
    STRICT,
    Classifier,
    assert_exact,
    call,
    float_network,
    members,
    model_sources,
    onnx_model,
    run_application,
    unpack,
)

HARNESS = Path(__file__).parents[2] / "runtime/harness"
RUNTIME_SOURCES = [
    "runtime/src/runtime/crt/common/crt_backend_api.c",
    "runtime/src/runtime/crt/memory/stack_allocator.c",
]


@pytest.fixture
def classifier(tmp_path):
    return Classifier(tmp_path)


def test_layout_and_metadata(ingot, classifier, tmp_path):
    environment = os.environ | {"SOURCE_DATE_EPOCH": "86400"}
    for name in ("module.tar", "again.tar"):
        flags = ["--target", "c", "--target-c-mcpu", "cortex-m4", "--module-name", "Wake-Word", "-o", name]
        assert ingot("compile", classifier.path, *flags, env=environment).stderr == ""
    assert (tmp_path / "module.tar").read_bytes() == (tmp_path / "again.tar").read_bytes()
    files = members(tmp_path / "module.tar")
    assert {
        "./codegen/host/include/tvmgen_wake_word.h",
        "./src/wake_word.plan.json",
        "./src/wake_word.relay",
        "./templates/crt_config.h.template",
        *(f"./{path}" for path in RUNTIME_SOURCES),
    } <= files.keys()
    assert files["./parameters/wake_word.params"] == bytes.fromhex("b79c04054f8de5f7") + bytes(24)
    metadata = json.loads(files["./metadata.json"])
    module = metadata["modules"]["wake_word"]
    assert (metadata["version"], module["executors"], module["target"]) == (7, ["aot"], ["c -mcpu=cortex-m4"])
    assert module["export_datetime"] == "1970-01-02 00:00:00Z"

    [main] = module["memory"]["functions"]["main"]
    image = main["inputs"]["image:0"]
    assert (image["dtype"], image["size"], image["shape"]) == ("int8", 429, [1, 13, 11, 3])
    assert image["quantization"]["scales"] == [classifier.input.scale]
    assert image["quantization"]["zero_points"] == [classifier.input.zero_point]
    assert {name: output["index"] for name, output in main["outputs"].items()} == {
        "scores": 0,
        "net_Softmax": 1,
    }
    assert main["io_size_bytes"] == 429 + 7 + 7
    assert 0 <= main["workspace_size_bytes"] - module["memory"]["live_bytes"] <= 64
    kernels = files["./codegen/host/src/wake_word_lib1.c"].decode()
    listed = [function["function_name"] for function in module["memory"]["functions"]["operator_functions"]]
    assert set(listed) == set(re.findall(r"^void (\w+)", kernels, re.MULTILINE))
    assert f"/* {classifier.depthwise.name}" in kernels


def test_function_sizes_are_exact(compile_model, tmp_path):
    x, w = np.zeros((4, 10), np.float32), np.arange(60, dtype=np.float32).reshape(10, 6)
    compile_model(onnx_model([("MatMul", ["x", "w"], "y")], {"x": x}, ["y"], {"w": w}), "--target", "c")
    functions = unpack(tmp_path)["default"]["memory"]["functions"]
    sizes = {"device": 1, "workspace_size_bytes": 0, "io_size_bytes": 160 + 96, "constants_size_bytes": 240}
    assert sizes.items() <= functions["main"][0].items()
    assert list(functions["main"][0]["outputs"]) == ["output"]
    assert [function["workspace"] for function in functions["operator_functions"]] == [[sizes]]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_runs_in_exactly_the_advertised_bytes(ingot, classifier, tmp_path, compiler):
    ingot("compile", classifier.path, "--target", "c")
    unpack(tmp_path)
    application = f"""
        #include "tvmgen_default.h"
        {classifier.arrays()}
        enum {{ GUARD = 64 }};
        static void* guarded(size_t size) {{
          return (char*)memset(malloc(size + 2 * GUARD), 0xA5, size + 2 * GUARD) + GUARD;
        }}
        static void release(void* memory, size_t size) {{
          unsigned char* bytes = memory;
          for (int i = 0; i < GUARD; ++i) assert(bytes[-1 - i] == 0xA5 && bytes[size + i] == 0xA5);
          free(bytes - GUARD);
        }}
        int main(void) {{
          const int shape[TVMGEN_DEFAULT_IMAGE_0_RANK] = TVMGEN_DEFAULT_IMAGE_0_SHAPE;
          assert(shape[1] == 13 && TVMGEN_DEFAULT_NET_SOFTMAX_SCALE == 1 / 256.0f);
          assert(TVMGEN_DEFAULT_IMAGE_0_SCALE == {float(classifier.input.scale).hex()});
          struct tvmgen_default_inputs in = {{.image_0 = guarded(TVMGEN_DEFAULT_IMAGE_0_SIZE)}};
          struct tvmgen_default_outputs out = {{.scores = guarded(TVMGEN_DEFAULT_SCORES_SIZE),
                                               .net_Softmax = guarded(TVMGEN_DEFAULT_NET_SOFTMAX_SIZE)}};
          unsigned char* workspace = guarded(TVMGEN_DEFAULT_WORKSPACE_SIZE);
          memcpy(in.image_0, image, sizeof image);
          assert(tvmgen_default_run_with_workspace(&in, &out, workspace) == 0);
          assert(memcmp(out.scores, scores, sizeof scores) == 0);
          assert(memcmp(out.net_Softmax, softmax, sizeof softmax) == 0);
          assert(memcmp(in.image_0, image, sizeof image) == 0);
          assert(workspace[TVMGEN_DEFAULT_WORKSPACE_SIZE - 1] != 0xA5);
          release(workspace, TVMGEN_DEFAULT_WORKSPACE_SIZE);

          /* Guards catch writes; the sanitiser catches reads too, right at the ends of a block. */
          void* exact = malloc(TVMGEN_DEFAULT_WORKSPACE_SIZE);
          struct tvmgen_default_inputs bare = {{image}};
          assert(tvmgen_default_run_with_workspace(&bare, &out, exact) == 0);
          free(exact);
          release(in.image_0, sizeof image);
          release(out.scores, sizeof scores);
          release(out.net_Softmax, sizeof softmax);
        }}"""
    run_application(tmp_path, application, compiler, ["-O1", *SANITIZE])


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_floats_need_no_library(compile_model, run_package, tmp_path, monkeypatch, compiler):
    model, inputs, expected = float_network()
    package = compile_model(model, "--target", "c")
    unpack(tmp_path)
    call(tmp_path, compiler, *STRICT, "-O3", "-r", "-nostdlib", *model_sources(tmp_path), "-o", "model.o")
    assert call(tmp_path, "nm", "--undefined-only", "model.o") == ""
    monkeypatch.setenv("CC", compiler)
    for flags in (SANITIZE, ["-O3", "-ffast-math"]):
        monkeypatch.setenv("CFLAGS", " ".join(STRICT + flags))
        for found, wanted in zip(run_package(package, inputs), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-5)


@pytest.mark.parametrize("row", [3, -4, 2**32, -(2**63)])
def test_a_failed_check_returns_nonzero(ingot, compile_model, tmp_path, row):
    model, inputs, _ = float_network()
    np.savez(tmp_path / "inputs.npz", **inputs | {"rows": np.array([0, row])})
    refusal = ingot("run", compile_model(model, "--target", "c"), "-i", "inputs.npz", status=4).stderr
    assert "cannot run on these inputs" in refusal
    assert "picked" in refusal


def test_any_names_give_valid_c(compile_model, run_package, tmp_path):
    names = [
        "a/b",
        "a:b",
        "A_B",
        "1st",
        "int",
        "class",
        "workspace",
        "output",
        "NULL",
        "größe",
        "大小",
        "_Bool",
    ]
    awkward = "*/ #error x /* ??/\n\\"
    inputs = {name: np.float32([2**i]) for i, name in enumerate(names)}
    model = onnx_model([("Concat", names, awkward, {"axis": 0})], inputs, [awkward])
    [joined] = run_package(compile_model(model, "--target", "c"), inputs)
    assert joined.tolist() == [2**i for i in range(len(names))]
    ports = unpack(tmp_path)["default"]["memory"]["functions"]["main"][0]["inputs"]
    assert ports["a/b"]["c_name"] == "a_b"
    run_application(
        tmp_path, '#include "tvmgen_default.h"\nint main(void) { return TVMGEN_DEFAULT_A_B_SIZE - 4; }'
    )
    call(tmp_path, "g++", "-Werror", "-fsyntax-only", "-xc++", "codegen/host/include/tvmgen_default.h")


def test_a_model_without_inputs_weights_or_workspace(compile_model, run_package, monkeypatch):
    monkeypatch.setenv("CFLAGS", " ".join(STRICT))
    model = onnx_model([("Identity", ["one"], "y")], {}, ["y"], {"one": np.float32([1])})
    assert_exact(run_package(compile_model(model, "--target", "c"), {}), [np.float32([1])])


def test_sizes_beyond_32_bits_are_refused(ingot, tmp_path):
    x = np.broadcast_to(np.float32(0), (1 << 15, 1 << 15))
    onnx.save(onnx_model([("Relu", ["x"], "y")], {"x": x}, ["y"]), tmp_path / "model.onnx")
    assert "32 bits" in ingot("compile", "model.onnx", "--target", "c", status=4).stderr


def test_two_models_share_an_archive_and_a_workspace(ingot, run_package, tmp_path):
    first, second = Classifier(tmp_path, 1), Classifier(tmp_path, 2)
    for name, classifier in [("a", second), ("b", second), ("a", first)]:
        ingot("compile", classifier.path, "--target", "c", "--module-name", name, "--append")
    assert list(unpack(tmp_path)) == ["a", "b"]
    assert "a, b; choose one with --module-name" in ingot("run", "module.tar", status=4).stderr
    assert_exact(run_package("module.tar", second.inputs, "--module-name", "b"), second.expected)
    application = f"""
        #include "tvmgen_a.h"
        #include "tvmgen_b.h"
        {first.arrays("a_")}{second.arrays("b_")}
        static union {{ char a[TVMGEN_A_WORKSPACE_SIZE], b[TVMGEN_B_WORKSPACE_SIZE]; int aligned; }} shared;
        int main(void) {{
          int8_t found[2][7];
          assert(!tvmgen_a_run_with_workspace(&(struct tvmgen_a_inputs){{a_image}},
                                              &(struct tvmgen_a_outputs){{found[0], found[1]}}, &shared));
          assert(!memcmp(found[0], a_scores, 7) && !memcmp(found[1], a_softmax, 7));
          assert(!tvmgen_b_run_with_workspace(&(struct tvmgen_b_inputs){{b_image}},
                                              &(struct tvmgen_b_outputs){{found[0], found[1]}}, &shared));
          assert(!memcmp(found[0], b_scores, 7) && !memcmp(found[1], b_softmax, 7));
        }}"""
    run_application(tmp_path, application, flags=["-O2", "-flto"])


def test_appending_spares_another_kind_of_file(ingot, classifier, tmp_path):
    (tmp_path / "module.tar").write_text("notes")
    assert (
        "not a Model Library" in ingot("compile", classifier.path, "--target=c", "--append", status=4).stderr
    )
    assert (tmp_path / "module.tar").read_text() == "notes"


def test_system_lib_keeps_the_packed_interface(ingot, classifier, run_package, tmp_path):
    line = """--target='c -keys=cpu -model=host' --runtime=crt --runtime-crt-system-lib 1 --executor='aot'
              --output model.tar --output-format mlf --pass-config tir.disable_vectorize=1"""
    assert (
        "change nothing in ingot: keys, model" in ingot("compile", classifier.path, *shlex.split(line)).stderr
    )
    assert_exact(run_package("model.tar", classifier.inputs), classifier.expected)
    unpack(tmp_path, "model.tar")
    application = f"""
        #include <tvm/runtime/c_backend_api.h>
        {classifier.arrays()}
        struct registry {{ const char* names; const TVMBackendPackedCFunc* functions; }};
        struct registry** TVMSystemLibEntryPoint(void);
        int main(void) {{
          int8_t found[2][7];
          DLTensor tensors[] = {{{{.data = image}}, {{.data = found}}, {{.data = found, .byte_offset = 7}}}};
          TVMValue args[3];
          for (int i = 0; i < 3; ++i) args[i].v_handle = &tensors[i];
          int codes[] = {{kTVMDLTensorHandle, kTVMDLTensorHandle, kTVMDLTensorHandle}};
          const struct registry* registry = *TVMSystemLibEntryPoint();
          assert(registry->names[0] == 1 && !strcmp(registry->names + 2, "tvmgen_default_run"));
          assert(registry->functions[0](args, codes, 2, NULL, NULL, NULL) != 0);
          assert(registry->functions[0](args, codes, 3, NULL, NULL, NULL) == 0);
          assert(!memcmp(found[0], scores, 7) && !memcmp(found[1], softmax, 7));
        }}"""
    run_application(tmp_path, application, flags=["-Iruntime/include"])


def demo(classifier, module, allocate, free, set_up):
    """An application with the includes, hooks and stubs of microTVM's demos."""
    return f"""
        #include <string.h>
        #include <tvm/runtime/c_runtime_api.h>
        #include <tvm/runtime/crt/stack_allocator.h>
        #include <tvmgen_{module}.h>
        {classifier.arrays()}
        tvm_workspace_t stack;
        void __attribute__((noreturn)) TVMPlatformAbort(tvm_crt_error_t code) {{ __builtin_trap(); }}
        tvm_crt_error_t TVMPlatformMemoryAllocate(size_t bytes, DLDevice dev, void** out) {{
          return {allocate};
        }}
        tvm_crt_error_t TVMPlatformMemoryFree(void* ptr, DLDevice dev) {{ return {free}; }}
        void TVMLogf(const char* format, ...) {{}}
        TVM_DLL int TVMFuncRegisterGlobal(const char* name, TVMFunctionHandle f, int override) {{ return 0; }}
        int main(void) {{
          int8_t found[2][7];
          struct tvmgen_{module}_inputs inputs = {{.image_0 = image}};
          struct tvmgen_{module}_outputs outputs = {{.scores = found[0], .net_Softmax = found[1]}};
          {set_up}
          if (tvmgen_{module}_run(&inputs, &outputs) != 0) return 1;
          return memcmp(found[0], scores, 7) || memcmp(found[1], softmax, 7);
        }}"""


def demo_includes(folder):
    (folder / "crt_config").mkdir()
    (folder / "templates/crt_config.h.template").rename(folder / "crt_config/crt_config.h")
    return ["-Iruntime/include", "-Icodegen/host/include", "-Icrt_config"]


def test_firmware_like_the_bare_metal_demo(ingot, classifier, tmp_path):
    line = """--target=cmsis-nn,c --target-cmsis-nn-mcpu=cortex-m55 --target-c-mcpu=cortex-m55 --runtime=crt
        --executor=aot --executor-aot-interface-api=c --executor-aot-unpacked-api=1
        --pass-config tir.usmp.enable=1 --pass-config tir.usmp.algorithm=hill_climb
        --pass-config tir.disable_storage_rewrite=1 --pass-config tir.disable_vectorize=1
        --output-format=mlf --module-name=detection"""
    assert "library is not needed" in ingot("compile", classifier.path, *shlex.split(line)).stderr
    unpack(tmp_path)
    refuse = "kTvmErrorFunctionCallNotImplemented"
    (tmp_path / "demo.c").write_text(demo(classifier, "detection", refuse, refuse, ""))
    (tmp_path / "board.ld").write_text(
        "MEMORY { VECTORS : o = 0, l = 1K  FLASH : o = 0x1000000, l = 2M  RAM : o = 0x21000000, l = 4M }"
    )
    flags = "-mcpu=cortex-m55 -mthumb -mfloat-abi=hard -std=gnu99 -O2 -Wall -Werror -ffunction-sections"
    includes = [*demo_includes(tmp_path), "-Iruntime/src/runtime/crt/include"]
    board = [HARNESS / name for name in ("cortex_m.S", "board.c", "bare_metal.c")]
    board += [f"-T{HARNESS}/firmware.ld", "-nostartfiles"]
    sources = ["demo.c", *RUNTIME_SOURCES, *model_sources(tmp_path)]
    call(
        tmp_path, "arm-none-eabi-gcc", *flags.split(), *includes, *board, *sources, "-Wl,--gc-sections", "-lm"
    )
    emulator = "qemu-system-arm -M mps3-an547 -display none -serial none -monitor none -nic none -semihosting"
    call(tmp_path, *emulator.split(), "-kernel", "a.out")


@pytest.mark.parametrize("check", [[], ["-DTVM_CRT_STACK_ALLOCATOR_ENABLE_LIFO_CHECK"]])
def test_firmware_like_the_zephyr_demo(ingot, classifier, tmp_path, check):
    line = """--target="cmsis-nn -mcpu=cortex-m55, c" --runtime=crt --executor=aot
        --executor-aot-unpacked-api=1 --executor-aot-interface-api=c --pass-config=tir.disable_vectorize=1
        --output-format=mlf"""
    assert "library is not needed" in ingot("compile", classifier.path, *shlex.split(line)).stderr
    assert unpack(tmp_path)["default"]["target"] == ["c -mcpu=cortex-m55"]
    set_up = f"""
        static uint8_t heap[TVMGEN_DEFAULT_WORKSPACE_SIZE];
        void *a, *b, *c;
        if (StackMemoryManager_Init(&stack, heap + 1, sizeof heap - 1)) return 2;
        if (StackMemoryManager_Allocate(&stack, 3, &a) || (uintptr_t)a % 16) return 3;
        if (StackMemoryManager_Allocate(&stack, 20, &b) || (char*)b - (char*)a < 16) return 4;
        if (StackMemoryManager_Allocate(&stack, sizeof heap, &c) != kTvmErrorPlatformNoMemory) return 5;
        if ({len(check)} && StackMemoryManager_Free(&stack, a) != 0x505) return 6;
        if (StackMemoryManager_Free(&stack, b) || StackMemoryManager_Free(&stack, a)) return 7;
        if (stack.next_alloc != stack.workspace) return 8;"""
    hooks = ["StackMemoryManager_Allocate(&stack, bytes, out)", "StackMemoryManager_Free(&stack, ptr)"]
    (tmp_path / "demo.c").write_text(demo(classifier, "default", *hooks, set_up))
    includes = demo_includes(tmp_path)
    named = [f"codegen/host/src/default_lib{number}.c" for number in range(3)]
    call(tmp_path, "gcc", "-Wall", "-Werror", *check, *includes, "demo.c", *named, *RUNTIME_SOURCES)
    call(tmp_path, "./a.out")
    call(
        tmp_path,
        "gcc",
        *STRICT,
        *check,
        *includes,
        "-c",
        *RUNTIME_SOURCES,
        "-xc",
        "templates/platform.c.template",
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target c -f so", "--target c gives mlf"),
        ("-f mlf", "--target c gives mlf"),
        ("--target c --dump-code asm", "--target c has c"),
        ("--target c --module-name ''", "from 1 to 60"),
        ("--append", "--target c"),
        ("--target-c-mcpu cortex-m4", "not an option of the chosen target"),
    ],
)
def test_refusals(ingot, classifier, flags, message):
    assert message in ingot("compile", classifier.path, *shlex.split(flags), status=4).stderr
