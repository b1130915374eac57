"""`ingot micro` and `ingot run --device micro`. Zephyr and Arduino are stood in for by mocks/."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from firmware import SANITIZE, STRICT, Classifier, assert_exact, call, float_network, onnx_model
from test_state import Stream, streaming_model

MOCKS = Path(__file__).parent / "mocks"
PROJECT = "my project"
IN_POOLS = ["--workspace-pools=ram", "--constant-pools=rom", "--pass-config=tir.usmp.use_workspace_io=1"]

# They note their arguments, one a line.
WEST = """#!/bin/sh
printf '%s\\n' "$@" >> west.log
case "$*" in
  *--target\\ run) echo '*** Booting ***'; exec build/app ;;
  build*) cmake -S sample -B build && cmake --build build ;;
esac
"""
ARDUINO_CLI = """#!/bin/sh
printf '%s\\n' "$@" >> arduino.log
"""


@pytest.fixture
def classifier(ingot, tmp_path):
    model = Classifier(tmp_path)
    ingot("compile", model.path, "--target", "c")
    return model


@pytest.fixture
def create(ingot, tmp_path):
    """create(platform, *flags) makes a project of module.tar, and returns its folder."""

    def make(platform, *flags):
        ingot("micro", "create", PROJECT, "module.tar", platform, *flags)
        return tmp_path / PROJECT

    return make


@pytest.fixture
def tools(tmp_path, monkeypatch):
    folder = tmp_path / "my tools"
    folder.mkdir()
    for name, text in ("west", WEST), ("arduino-cli", ARDUINO_CLI):
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("ZEPHYR_BASE", str(MOCKS))


def times(ingot, *flags):
    return json.loads(ingot("run", PROJECT, "--device=micro", "--json", *flags).stdout)["times_ms"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextlib.contextmanager
def serial_board(program, to_board=bytes, to_host=bytes):
    """Puts the program behind a pseudo-terminal, whose traffic the functions may alter; yields the flag."""
    ours, theirs = os.openpty()
    board = subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def relay(source, sink, alter):
        with contextlib.suppress(OSError):
            while data := os.read(source, 4096):
                os.write(sink, alter(data))

    routes = [(ours, board.stdin.fileno(), to_board), (board.stdout.fileno(), ours, to_host)]
    threads = [threading.Thread(target=relay, args=route) for route in routes]
    for thread in threads:
        thread.start()
    try:
        yield f"--project-option=port={os.ttyname(theirs)}"
    finally:
        board.kill()
        os.close(theirs)
        for thread in threads:
            thread.join()
        board.communicate()
        os.close(ours)


def once(alter, after=0):
    """Alters the chunk that holds this byte of a stream, and passes the rest."""
    passed = 0

    def call(data):
        nonlocal passed
        start, passed = passed, passed + len(data)
        return alter(data, after - start) if start <= after < passed else data

    return call


@pytest.mark.parametrize(
    ("platform", "target"),
    [("host", "c"), ("cmake", "c -mcpu=cortex-m0"), ("cmake", "c -march=rv32imafc_zicsr")],
)
def test_several_models_with_state_and_pools(
    ingot, create, run_package, tmp_path, monkeypatch, platform, target
):
    classifier, stream = Classifier(tmp_path), Stream(tmp_path, streaming_model())
    ingot("compile", classifier.path, "--target", target, "--module-name=Image Net")
    ingot("compile", "model.tflite", "--target", target, "--module-name=stream", "--append", *IN_POOLS)
    ingot("compile", "model.tflite", "--target=c", "--module-name=1", "--append")
    create(platform)
    if platform == "host":
        monkeypatch.setenv("CFLAGS", " ".join(STRICT + SANITIZE))
    assert "warning" not in ingot("micro", "build", PROJECT, platform).stderr

    flags = ["--device=micro", "--print-time", "--number=2", "--module-name"]
    assert_exact(run_package(PROJECT, classifier.inputs, *flags, "Image Net"), classifier.expected)
    for name in "stream", "1":
        assert_exact(run_package(PROJECT, {stream.name: stream.inputs[0]}, *flags, name), stream.expected[:1])
    assert "1, image_net, stream" in ingot("run", PROJECT, "--device=micro", status=4).stderr
    if platform == "host":  # a board stays on between runs, and must not carry the state over
        with serial_board(tmp_path / PROJECT / "build/firmware") as port:
            for _ in range(2):
                outputs = run_package(PROJECT, {stream.name: stream.inputs[0]}, port, *flags, "stream")
                assert_exact(outputs, stream.expected[:1])


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m33", "cortex-m55"])
def test_an_emulated_project_takes_the_time_of_its_archive(ingot, create, run_package, classifier, core):
    ingot("compile", classifier.path, "--target", f"c -mcpu={core}")
    create("cmake")
    assert_exact(run_package(PROJECT, classifier.inputs, "--device=micro"), classifier.expected)
    [expected] = json.loads(ingot("run", "module.tar", "--device=qemu", "--json").stdout)["times_ms"]
    assert times(ingot, "--repeat=2", "--number=3") == pytest.approx([expected] * 2, rel=0.02)


@pytest.mark.parametrize("platform", ["host", "cmake"])
def test_a_standalone_project_needs_no_ingot(ingot, create, classifier, run_package, tmp_path, platform):
    outputs = run_package("module.tar", {}, "--fill-mode=zeros")
    moved = create(platform, "--project-option", "project_type=standalone").rename(tmp_path / "moved [on]")
    call(moved, "cmake", "-B", "build")
    printed = call(moved, "cmake", "--build", "build", "--target", "run" if platform == "cmake" else "all")
    if platform == "host":
        printed = call(moved, "build/firmware")
    line = "default: " + " ".join(x.tobytes().hex() for x in outputs)
    assert line in printed
    refusal = ingot("run", moved, "--device=micro", status=4).stderr
    assert "the firmware ended" in refusal and line in refusal
    if platform == "host":  # CMake refuses a build folder that has moved
        ingot("micro", "build", moved.rename(tmp_path / "again"), "--force")


def test_failures_of_the_firmware(ingot, compile_model, create, tmp_path):
    model, inputs, _ = float_network()
    compile_model(model, "--target", "c")
    memory = create("host") / "models/default_memory.c"
    np.savez(tmp_path / "bad.npz", **inputs | {"rows": np.array([0, 3])})
    run = ["run", PROJECT, "--device=micro", "-o", "out.npz"]
    reason = ingot("run", "module.tar", "-i", "bad.npz", status=4).stderr.split("these inputs:")[1]
    assert ingot(*run, "-i", "bad.npz", status=4).stderr.endswith(reason)
    source = memory.read_text()
    for statement, message in [
        ("__builtin_abort();", "Aborted"),
        ("for (;;);", "in 2 s"),
        ("no C;", "error"),
    ]:
        memory.write_text(source.replace("run(void) {", "run(void) {" + statement))
        assert message in ingot(*run, "--timeout=2", status=4).stderr
    assert not (tmp_path / "out.npz").exists()


def test_a_serial_port(ingot, compile_model, create, run_package):
    x = np.tile(np.arange(256, dtype=np.uint8), 40)
    compile_model(onnx_model([("Add", ["x", "x"], "y")], {"x": x}, ["y"]), "--target", "c")
    firmware = create("host") / "build/firmware"
    assert "no board to flash" in ingot("micro", "flash", PROJECT).stderr

    def flip(data, at):
        return data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]

    # The board starts in the middle of the first request, and prints as it does.
    starting = {
        "to_board": once(lambda data, _: data[:9]),
        "to_host": once(lambda data, _: b"\xc0\xdbBoot" + data),
    }
    with serial_board(firmware, **starting) as port:
        for _ in range(2):
            assert_exact(run_package(PROJECT, {"x": x}, "--device=micro", port), [x + x])
    for direction in "to_board", "to_host":
        with serial_board(firmware, **{direction: once(flip, 5000)}) as port:
            refusal = ingot("run", PROJECT, "--device=micro", "--fill-mode=zeros", port, status=4).stderr
            assert "damaged on the link" in refusal
    with serial_board(firmware, to_host=lambda _: b"hello\r\n") as port:
        refusal = ingot("run", PROJECT, "--device=micro", "--timeout=1", port, status=4).stderr
        assert "did not answer in 1 s" in refusal and "hello" in refusal

    compile_model(onnx_model([("Mul", ["x", "x"], "y")], {"x": x}, ["y"]), "--target", "c")
    create("host")
    with serial_board(firmware) as port:
        assert "ingot micro flash" in ingot("run", PROJECT, "--device=micro", port, status=4).stderr


@pytest.mark.parametrize("clock", ["", "-DCONFIG_TIMER_HAS_64BIT_CYCLE_COUNTER"])
def test_tvms_lines_for_zephyr(ingot, classifier, tools, tmp_path, monkeypatch, clock):
    monkeypatch.setenv("CFLAGS", clock)
    shutil.copy(classifier.path, tmp_path / "micro_speech.tflite")
    for line in [
        "compile micro_speech.tflite --target='c -keys=cpu -model=host' --runtime=crt"
        " --runtime-crt-system-lib 1 --executor='aot' --output model.tar --output-format mlf"
        " --pass-config tir.disable_vectorize=1",
        "micro create project model.tar zephyr --project-option project_type=host_driven board=qemu_x86",
        "run --device micro project --fill-mode ones --print-top 4",
    ]:
        done = ingot(*shlex.split(line))
    assert done.stdout == ingot("run", "model.tar", "--fill-mode=ones", "--print-top=4").stdout != ""
    assert json.loads(ingot("run", "--device=micro", "project", "--json").stdout)["times_ms"] == [2]
    assert "config INGOT_MODELS\n" in (tmp_path / "project/zephyr/Kconfig").read_text()


def test_zephyr_on_a_board(ingot, classifier, create, tools, monkeypatch):
    monkeypatch.delenv("ZEPHYR_BASE")
    project = create("zephyr", "--project-option", f"zephyr_base={MOCKS}", "config_main_stack_size=9000")
    assert "CONFIG_MAIN_STACK_SIZE=9000\n" in (project / "sample/prj.conf").read_text()
    assert "board=" in ingot("micro", "build", PROJECT, status=4).stderr
    ingot("micro", "flash", PROJECT, "zephyr", "--project-option", "board=nucleo_f746zg", "serial_number=7 7")
    assert (project / "west.log").read_text().splitlines() == shlex.split(
        "build --board nucleo_f746zg --build-dir build --pristine=auto sample"
        " flash --build-dir build --dev-id '7 7'"
    )
    assert "port=" in ingot("run", PROJECT, "--device=micro", status=4).stderr


def test_arduino(ingot, classifier, create, run_package, tools):
    library = create("arduino", "--project-option", "board=nano33ble")
    ingot("micro", "flash", PROJECT, "--project-option", "port=/my port")
    common = ["examples/Serve", "--fqbn", "arduino:mbed_nano:nano33ble"]
    assert (library / "arduino.log").read_text().splitlines() == [
        *["compile", *common, "--library", str(library), "--output-dir", str(library / "build")],
        *["upload", *common, "--port", "/my port", "--input-dir", str(library / "build")],
    ]
    keys = {line.split("=")[0] for line in (library / "library.properties").read_text().splitlines()}
    assert keys >= {
        "name",
        "version",
        "author",
        "maintainer",
        "sentence",
        "paragraph",
        "url",
        "architectures",
    }

    call(library, "gcc", *STRICT, "-c", *library.glob("src/*.c"))
    (library / "main.cpp").write_text("void setup(), loop(); int main() { for (setup();;) loop(); }")
    compiler = ["g++", "-Wall", "-Wextra", "-Werror", "-Isrc", "-I", MOCKS, "-include", "Arduino.h"]
    parts = ["main.cpp", "src/ingot_link.cpp", *library.glob("*.o")]
    for name in "Serve", "Infer":
        call(library, *compiler, *parts, "-xc++", f"examples/{name}/{name}.ino", "-o", name)
    scores = run_package("module.tar", {}, "--fill-mode=zeros")[0]
    assert call(library, "./Infer").split() == [str(byte) for byte in scores.tobytes()]
    with serial_board(library / "Serve") as port:
        assert times(ingot, port, "--repeat=2") == [1.5, 1.5]
        assert_exact(run_package(PROJECT, classifier.inputs, "--device=micro", port), classifier.expected)


def test_create_keeps_what_is_the_users(ingot, classifier, create, tmp_path):
    project = tmp_path / PROJECT
    project.mkdir()
    for name in "README.md", "notes.txt":
        (project / name).write_text("mine")
    before = contents(project)
    assert "your README.md" in ingot("micro", "create", PROJECT, "module.tar", "host", status=4).stderr
    assert contents(project) == before
    create("host", "--force")
    assert (project / "README.md").read_text() != "mine"

    # A new model replaces the old one, and leaves edits alone.
    for name in "src/main.c", "models/default_lib1.c":
        (project / name).write_text("mine")
    ingot("compile", classifier.path, "--target=c", "--module-name=new")
    create("host")
    assert "new_lib0.c" in (project / "models/CMakeLists.txt").read_text()
    assert [path.name for path in project.glob("models/*default*")] == ["default_lib1.c"]

    before = contents(project)
    again = ["micro", "create", PROJECT, "module.tar"]
    assert "src/main.c" in ingot(*again, "host", "--project-option=project_type=standalone", status=4).stderr
    assert "a project for host" in ingot(*again, "zephyr", status=4).stderr
    assert contents(project) == before
    create("zephyr", "--force")
    assert not (project / "CMakeLists.txt").exists()
    for name in "notes.txt", "src/main.c", "models/default_lib1.c":
        assert (project / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("platform", "present", "message"),
    [
        ("host", [], "Debian package cmake"),
        ("host", ["cmake"], "Debian package gcc"),
        ("host", ["cmake", "cc"], "Debian package make"),
        ("cmake", ["cmake", "make"], "Debian package gcc-arm-none-eabi"),
        ("zephyr", [], "west is not installed; get it and Zephyr as https://"),
        ("arduino", [], "arduino-cli is not installed; get it from https://"),
    ],
)
def test_a_missing_tool_is_named(ingot, classifier, create, tmp_path, platform, present, message):
    create(platform, *(["--project-option=board=any"] if not present and platform != "host" else []))
    for name in present:
        (tmp_path / name).symlink_to(shutil.which(name))
    assert message in ingot("micro", "build", PROJECT, status=4, env={"PATH": str(tmp_path)}).stderr


def test_refusals(ingot, classifier, create, tmp_path):
    create("host")
    ingot("compile", classifier.path, "--target=c", "--executor=graph", "-o", "graph.tar")
    for number, core in enumerate(["cortex-m0", "cortex-m4"]):
        flags = ["--module-name", f"m{number}", "-o", "mixed.tar", *["--append"] * number]
        ingot("compile", classifier.path, "--target", f"c -mcpu={core}", *flags)
    for line, message in [
        ("micro create new module.tar zephir", "did you mean 'zephyr'"),
        ("micro create new module.tar template --template-dir crt", "use the platform host"),
        ("micro create new graph.tar host", "has no C interface"),
        ("micro create new mixed.tar cmake", "different processors"),
        (f"micro create new {classifier.path.name} host", "compile the model with --target c"),
        ("micro create new module.tar zephyr --project-option bord=x", "did you mean 'board'"),
        ("micro create new module.tar arduino --project-option 'baud=1);'", "not a whole number"),
        ("micro create module.tar module.tar host --force", "cannot make the folder"),
        ("micro build new", "not a firmware project"),
        ("micro build 'my project' zephyr", "a project for host"),
        ("micro build 'my project' --project-option project_type=standalone", "change it with"),
        ("run --device micro module.tar", "not a firmware project"),
        ("run --device micro 'my project' --profile", "--device qemu"),
        ("run --device micro 'my project' --project-option port=module.tar", "as a serial port"),
    ]:
        assert message in ingot(*shlex.split(line), status=4).stderr
    assert not (tmp_path / "new").exists()
    assert "FOLDER ARCHIVE" in ingot("micro", "create", "new", "module.tar", status=2).stderr
    assert "west_cmd" in ingot("micro", "create", "new", "module.tar", "zephyr", "--list-options").stdout
    assert "baud" in ingot("run", "--device=micro", PROJECT, "--list-options").stdout
