#!/usr/bin/env python3
"""Checks and times ingot, ONNX Runtime and OpenVINO side by side."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import numpy as np
from compare import MismatchError, compare
from results import ENGINES, PEERS, ModelResult, Results, markdown, threads_title

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
CACHE = BUILD / "bench" / "models"
MODELS = [
    "resnet18",
    "resnet50",
    "mobilenetv2_100",
    "mobilenetv3_small_100",
    "efficientnet_b0",
    "convnext_atto",
    "vit_tiny_patch16_224",
    "MiniLM-L6",
]
MIN_SAMPLES = 5

Command = list[str | Path]


class CommandError(Exception):
    def __init__(self, command: Command, status: int) -> None:
        super().__init__(f"exit status {status} from: {shlex.join(map(str, command))}")


def log(message: str) -> None:
    print(message, file=sys.stderr)


def output_of(command: Command) -> str:
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if process.returncode:
        raise CommandError(command, process.returncode)
    return process.stdout


def seconds_and_megabytes(command: Command) -> tuple[float, float]:
    """A child's peak memory starts at its parent's, so this process must not have imported anything large."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise CommandError(command, os.waitstatus_to_exitcode(status))
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


@dataclass(frozen=True)
class Case:
    """A compiled model, and the command that runs it on each engine."""

    result: ModelResult
    commands: dict[str, Command]
    work: Path

    def sample(self, engine: str, threads: int, repeat: int, *flags: str | Path) -> list[float]:
        """Each call is a new process, so that no engine's spinning threads outlive its turn."""
        command = [*self.commands[engine], "--threads", str(threads), "--repeat", str(repeat), *flags]
        times: list[float] = json.loads(output_of(command))["times_ms"]
        return times


def find_models(names: list[str]) -> list[Path]:
    """Exports those that are not files and not in the cache."""
    paths = [Path(name) if name.endswith(".onnx") else CACHE / f"{name}.onnx" for name in names]
    missing = [name for name, path in zip(names, paths, strict=True) if not path.is_file()]
    for name in missing:
        if name.endswith(".onnx"):
            raise FileNotFoundError(f"{name}: no such file")
    if missing:
        output_of([sys.executable, HERE / "export.py", CACHE, *missing])
    return paths


def compile_case(path: Path, ingot: Path, flags: str, work: Path) -> Case:
    facts = json.loads(output_of([sys.executable, HERE / "prepare.py", path, work]))
    model, package = facts["model"], work / "module.tar"
    seconds, megabytes = seconds_and_megabytes([ingot, "compile", model, "-o", package, *shlex.split(flags)])
    commands: dict[str, Command] = {peer: [sys.executable, HERE / "peer.py", peer, model] for peer in PEERS}
    commands["ingot"] = [ingot, "run", package, "--number", "1", "--json"]
    for command in commands.values():
        command += ["--inputs", facts["inputs"]]
    return Case(
        ModelResult(path.stem, facts["weights"], facts["macs"] / 1e9, seconds, megabytes), commands, work
    )


def check(case: Case, threads: int) -> None:
    """Compares the outputs, and leaves rough times that size the rounds."""
    result = case.result
    files = {engine: case.work / f"{engine}-{threads}.npz" for engine in ENGINES}
    result.ms[threads] = {
        engine: min(case.sample(engine, threads, 2, "--outputs", file)) for engine, file in files.items()
    }
    expected = dict(np.load(files.pop("onnxruntime")))
    for engine, file in files.items():
        try:
            error = compare(dict(np.load(file)), expected, pretrained=result.weights == "pretrained")
        except MismatchError as mismatch:
            where = f"{ENGINES[engine]} differs from ONNX Runtime at {threads_title(threads)}"
            raise MismatchError(f"{where}: {mismatch}") from None
        result.error[engine] = max(error, result.error.get(engine, 0.0))


def measure(case: Case, threads: int, rounds: int, seconds: float) -> None:
    """Engines take turns, starting with another each round, so that a drifting machine favours none."""
    ms = case.result.ms[threads]
    engines = list(ENGINES)
    samples: dict[str, list[float]] = {engine: [] for engine in engines}
    for _ in range(rounds):
        for engine in engines:
            samples[engine] += case.sample(
                engine, threads, max(MIN_SAMPLES, round(seconds * 1e3 / ms[engine]))
            )
        engines.append(engines.pop(0))
    ms.update({engine: float(np.percentile(times, 10)) for engine, times in samples.items()})


def measure_peak(work: Path) -> float:
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast"]
    output_of([*compiler, *flags, HERE / "peak.cc", "-o", work / "peak"])
    return float(output_of([work / "peak"]))


def cpu_name() -> str:
    match = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


def benchmark(args: argparse.Namespace, work: Path) -> Results:
    cases, failures = [], []
    for path in find_models(args.models):
        log(f"compiling and checking {path.stem}")
        try:
            case = compile_case(path, args.ingot, args.compile, Path(tempfile.mkdtemp(dir=work)))
            for threads in args.threads:
                check(case, threads)
            cases.append(case)
        except (CommandError, MismatchError) as error:
            failures.append(f"  {path.stem}: {error}")
    if failures:
        sys.exit("\n".join(["bench: nothing was timed, because these models failed:", *failures]))

    peak = measure_peak(work)
    for case in cases:
        log(f"timing {case.result.name}")
        for threads in args.threads:
            measure(case, threads, args.rounds, args.seconds)
    versions = {peer: metadata.version(peer) for peer in PEERS}
    models = [case.result for case in cases]
    return Results(cpu_name(), peak, versions, args.compile, args.threads, args.rounds, models)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ingot", type=Path, default=BUILD / "bin" / "ingot", help="the command to measure")
    add("--models", nargs="+", default=MODELS, metavar="MODEL", help="timm names, MiniLM-L6 or .onnx files")
    add("--threads", nargs="+", type=int, default=[1, 2], metavar="N", help="thread counts (default: 1 2)")
    add("--rounds", type=int, default=3, help="turns for each engine (default: %(default)s)")
    add("--seconds", type=float, default=0.4, help="time spent inferring in a turn (default: %(default)s)")
    add("--compile", default="", metavar="FLAGS", help="more flags for `ingot compile`, as --compile='...'")
    add("--out", type=Path, default=BUILD / "bench", help="folder for results.md, .json and .svg")
    args = parser.parse_args()
    if min(*args.threads, args.rounds, args.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    if not args.ingot.is_file():
        parser.error(f"{args.ingot} does not exist; run `make`, or name the command with --ingot")
    args.ingot = args.ingot.resolve()
    return args


def main() -> None:
    args = parse_arguments()
    # Both peers report their use to their makers unless told not to.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=args.out) as work:
            results = benchmark(args, Path(work))
    except (CommandError, OSError) as error:
        sys.exit(f"bench: {error}")

    import chart  # Last, since matplotlib would count towards the compiler's peak memory.

    report = markdown(results)
    print(report, end="")
    (args.out / "results.md").write_text(report)
    (args.out / "results.json").write_text(json.dumps(asdict(results), indent=2) + "\n")
    chart.draw(results, args.out / "results.svg")
    log(f"wrote results.md, results.json and results.svg in {args.out}")


if __name__ == "__main__":
    main()
