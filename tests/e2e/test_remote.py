"""--device ssh://, against a real sshd."""

import getpass
import json
import os
import shlex
import signal
import subprocess

import numpy as np
import onnx
import pytest
from conftest import PROGRAM
from onnx.reference import ReferenceEvaluator
from onnx_text import assert_close, floats, parse
from ssh_server import SSHD, SshServer, processes_in, wait_until, write_script

pytestmark = pytest.mark.skipif(not SSHD, reason="needs sshd, of the Debian package openssh-server")

RUNNER = PROGRAM.with_name("ingot-run")
BOARD = ["--device", "ssh://board"]
MODEL = parse("(float[4,200] x) => (float[4,200] y, int64[4,1] i) { y = Neg(x) i = ArgMax<axis=1>(x) }")
INPUTS = {"x": floats(4, 200)}
EXPECTED = ReferenceEvaluator(MODEL).run(None, INPUTS)
TUNE = ["tune", "model.onnx", "-o", "records.json", "--repeat", "1", "--min-repeat-ms", "0", "--json"]


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    server = SshServer(tmp_path_factory.mktemp("ssh"))
    yield server
    server.close()


@pytest.fixture(autouse=True)
def server(shared_server, monkeypatch, tmp_path):
    """Whatever a test does, nothing may be left on the far side."""
    monkeypatch.setenv("PATH", f"{shared_server.folder}/bin:{os.environ['PATH']}")
    onnx.save(MODEL, tmp_path / "model.onnx")
    yield shared_server
    try:
        wait_until(shared_server.is_clean)
    finally:
        shared_server.reset()


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    onnx.save(MODEL, folder / "model.onnx")
    subprocess.run([PROGRAM, "compile", "model.onnx"], cwd=folder, check=True)
    return folder / "module.tar"


def test_our_runner_is_sent_if_there_is_none(run_package, package, server):
    address = f"ssh://{getpass.getuser()}@board:{server.port}"
    assert_close(run_package(package, INPUTS, "--device", address), EXPECTED)
    assert len(server.connections) == 1
    assert server.is_clean()


def test_an_answer_is_not_overwritten_while_it_is_sent(run_package, package, server, tmp_path):
    slow = (
        f'was=$(cksum "$@"); /bin/cat "$@"; sleep 0.2; [ "$was" = "$(cksum "$@")" ] || touch {tmp_path}/mixed'
    )
    write_script(server.bin / "cat", slow)
    assert_close(run_package(package, INPUTS, *BOARD), EXPECTED)
    assert not (tmp_path / "mixed").exists()


@pytest.mark.parametrize("program", [RUNNER, PROGRAM])
def test_times_profiles_and_traces_come_back(ingot, package, server, tmp_path, program):
    write_script(server.bin / program.name, f'touch {tmp_path}/used; exec {program} "$@"')
    flags = ["--json", "--repeat=3", "--threads=3", "--profile", "--trace=trace.json", "--print-top=2"]
    here = json.loads(ingot("run", package, *flags).stdout)
    there = json.loads(ingot("run", package, *flags, *BOARD).stdout)
    assert (tmp_path / "used").exists()
    for key in ("threads", "outputs", "top"):  # random inputs are the same too
        assert there[key] == here[key]
    assert len(there["times_ms"]) == 3
    kernels = [step["kernel"] for step in here["profile"]]
    assert [step["kernel"] for step in there["profile"]] == kernels
    assert [
        call["name"] for call in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    ] == kernels


def test_the_far_side_chooses_the_threads(ingot, package, server):
    write_script(server.bin / "ingot-run", f'exec {RUNNER} --threads 37 "$@"')
    assert json.loads(ingot("run", package, "--json", *BOARD).stdout)["threads"] == 37


@pytest.mark.parametrize("program", [RUNNER, PROGRAM])
def test_awkward_names_stay_text(compile_model, run_package, tmp_path, program):
    awkward = "-é '\"; $(exit 1) `x`\\\n*"
    model = parse("(float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }")
    for i, name in enumerate([awkward, "arr_0"]):
        model.graph.input[i].name = model.graph.node[0].input[i] = name
    package = compile_model(model).rename(tmp_path / f"{awkward}.tar")
    write_script(tmp_path / awkward / program.name, f'touch {tmp_path}/used; exec {program} "$@"')
    a, b = floats(5), floats(5)
    device = f"ssh://board?path={tmp_path / awkward}"
    assert_close(run_package(package, {awkward: a, "arr_0": b}, "--device", device), [a - b])
    assert (tmp_path / "used").exists()


def test_a_c_package_needs_ingot_there(ingot, compile_model, run_package, server):
    package = compile_model(MODEL, "--target=c", "--target-c-mcpu=cortex-m4")
    assert "has no `ingot` on its PATH" in ingot("run", package, *BOARD, status=4).stderr
    (server.bin / "ingot").symlink_to(PROGRAM)
    assert_close(run_package(package, INPUTS, *BOARD), EXPECTED)
    here, there = (
        ingot("run", package, "--device", name).stdout for name in ("qemu", "ssh://board?device=qemu")
    )
    assert "Instructions" in there
    assert there == here


def test_verify_connects_once(ingot, server):
    ingot("verify", "model.onnx", *BOARD)
    assert len(server.connections) == 1


def test_a_failed_check_names_the_machine(ingot, compile_model, tmp_path):
    package = compile_model(parse("(float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"))
    np.savez(tmp_path / "in.npz", x=floats(3), i=[3])
    message = ingot("run", package, "-i", "in.npz", "-o", "out.npz", *BOARD, status=4).stderr
    assert message.startswith("Error: on ssh://board: ")
    assert "Gather" in message
    assert not (tmp_path / "out.npz").exists()


def test_a_machine_that_does_not_suit(ingot, compile_model, server):
    other = "x86_64" if os.uname().machine == "aarch64" else "aarch64"
    package = compile_model(MODEL, f"--target=llvm -mtriple={other}-linux-gnu")
    assert f"-mtriple={os.uname().machine}-linux-gnu" in ingot("run", package, *BOARD, status=4).stderr
    write_script(server.bin / "uname", f"echo Linux {other}")
    assert "neither `ingot-run` nor `ingot`" in ingot("run", package, *BOARD, status=4).stderr


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="emulates an old x86-64 CPU")
def test_a_lesser_cpu_is_named(ingot, compile_model, server):
    package = compile_model(MODEL, "--target=llvm -mcpu=haswell")
    write_script(server.bin / "ingot-run", f'exec qemu-x86_64 -cpu Nehalem {RUNNER} "$@"')
    message = ingot("run", package, *BOARD, status=4).stderr
    assert "on ssh://board" in message
    assert "lacks" in message
    assert "avx2" in message


@pytest.mark.parametrize(
    ("program", "script", "message"),
    [
        ("ingot-run", '[ "$1" = --version ] || kill -s KILL $$', "ingot-run ended with status 137"),
        ("ingot-run", "true", "before it had written its results"),
        ("ingot-run", f'{RUNNER} "$@" | tr a b', "cannot read the results"),
        ("head", "echo No space left >&2; exit 1", "lost the connection to ssh://board: No space left"),
        ("mktemp", "echo Read-only >&2; exit 1", "cannot connect to ssh://board: Read-only"),
        ("chmod", "true", "does not start there"),
    ],
)
def test_trouble_on_the_far_side(ingot, package, server, program, script, message):
    write_script(server.bin / program, script)
    assert message in ingot("run", package, *BOARD, status=4).stderr


@pytest.mark.parametrize("key", [None, "user"])
def test_an_unknown_or_changed_host_key_is_refused(ingot, package, server, key):
    server.trust(key)
    assert "Host key verification failed" in ingot("run", package, *BOARD, status=4).stderr


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("ssh://me@corp@my_board.local:2222/", "-l me@corp -p 2222 -- my_board.local exec sh"),
        ("ssh://[::1]:22", "-p 22 -- ::1 exec sh"),
        ("ssh://[::1]", "-- ::1 exec sh"),
        ("ssh://-oProxyCommand=true", "is not a host's name"),
        ("ssh://-V", "is not a host's name"),
        ("ssh://-l@board", "is not a user's name"),
        ("ssh://me:secret@board", "is not a user's name"),
        ("ssh://$(true)", "is not a host's name"),
        ("ssh://", "is not a host's name"),
        ("ssh://board:65536", "is not a port's number"),
        ("ssh://board?devise=qemu", "did you mean 'device'"),
        ("ssh://board?device", "lacks a value"),
        ("ray?cpus=0", "whole number"),
    ],
)
def test_addresses(ingot, package, tmp_path, device, expected):
    write_script(tmp_path / "mock/ssh", 'echo "called with $*" >&2')
    message = ingot("run", package, "--device", device, status=4, env={"PATH": tmp_path / "mock"}).stderr
    assert expected in message
    assert ("called with" in message) == expected.endswith("exec sh")


@pytest.mark.parametrize("ending", ["cut", signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_connection(package, server, tmp_path, ending):
    command = [
        PROGRAM,
        "run",
        package,
        "-o",
        "out.npz",
        "--print-time",
        "--number=2000000000",
        "--repeat=999",
    ]
    with subprocess.Popen([*command, "--threads=1", *BOARD], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: any("--number" in line for line in processes_in(server.temporary)))
            assert [folder.stat().st_mode & 0o777 for folder in server.temporary.iterdir()] == [0o700]
            if ending == "cut":
                server.cut()
                assert process.wait(60) == 4
                assert b"lost the connection to ssh://board" in process.stderr.read()
            else:
                process.send_signal(ending)
                assert process.wait(60) == -ending
        finally:
            process.kill()
    wait_until(server.is_clean)
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    "line",
    [
        'run --device="cl" keras-resnet50.tar --rpc-key android --rpc-tracker 127.0.0.1:9190 --print-time',
        "tune --target llvm --rpc-key pi --rpc-tracker 127.0.0.1:9190 -o records.json model.onnx",
        "verify --rpc-key pi model.onnx",
    ],
)
def test_tvms_rpc_flags_point_to_ssh(ingot, line):
    assert "--device ssh://[user@]host[:port]" in ingot(*shlex.split(line), status=4).stderr


def test_tuning_gives_each_machine_its_own_candidates(ingot, server, tmp_path):
    devices = []
    for name in "ab":
        write_script(tmp_path / name / "ingot-run", f'echo "$*" >> {tmp_path}/{name}/log; exec {RUNNER} "$@"')
        devices += ["--device", f"ssh://{name}?path={tmp_path / name}"]
    result = json.loads(ingot(*TUNE, "--trials=2", "--threads=1", *devices).stdout)
    assert (result["trials"], result["failures"]) == (2, 0)
    assert len(server.connections) == 2
    assert "candidate-0.tar" in (tmp_path / "a/log").read_text()
    assert "candidate-1.tar" in (tmp_path / "b/log").read_text()


def test_tuning_outlasts_a_hung_candidate(ingot, server):
    script = f'case "$*" in *candidate-0*) mkdir "$HOME/hung" && sleep 600;; esac; exec {RUNNER} "$@"'
    write_script(server.bin / "ingot-run", script)
    done = ingot(*TUNE, "--trials=1", "--timeout=1", "--threads=1", *BOARD)
    assert "no answer from ssh://board" in done.stderr
    assert json.loads(done.stdout)["failures"] == 1


def test_tuning_does_not_blame_a_candidate_for_a_lost_link(server, tmp_path):
    write_script(server.bin / "ingot-run", f'case "$*" in *candidate*) sleep 600;; esac; exec {RUNNER} "$@"')
    command = [PROGRAM, *TUNE, "--timeout=100", *BOARD]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: any("600" in line.split("\0") for line in processes_in(server.temporary)))
            server.cut()
            assert process.wait(60) == 4
            assert b"lost the connection" in process.stderr.read()
        finally:
            process.kill()
    assert "failed" not in (tmp_path / "records.json").read_text()


@pytest.mark.parametrize(
    ("devices", "message"),
    [(["cpu", "ssh://board"], "must all be remote"), (["ssh://board?device=qemu"], "emulator")],
)
def test_devices_that_cannot_tune(ingot, devices, message):
    assert message in ingot(*TUNE, *(f"--device={device}" for device in devices), status=4).stderr
