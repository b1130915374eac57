#!/usr/bin/env python3
"""Checks and times ingot, ONNX Runtime, OpenVINO and LiteRT side by side."""

import argparse
import json
import os
import platform
import re
import shlex
import sys
import tempfile
import time
from dataclasses import asdict
from functools import partial
from importlib import metadata
from pathlib import Path

from commands import BUILD, HERE, CommandError, log, output_of
from compare import MismatchError
from measure import Measurement
from results import PEERS, Results, Section, markdown, section_markdown, threads_title
from suites import LARGE, SUITES, SkipError, Sources
from worker import EngineError


def find_models(folder: Path, names: list[str]) -> list[Path]:
    """Exports those that are not files and not in the folder."""
    paths = [Path(name) if name.endswith(".onnx") else folder / f"{name}.onnx" for name in names]
    missing = [name for name, path in zip(names, paths, strict=True) if not path.is_file()]
    for name in missing:
        if name.endswith(".onnx"):
            raise FileNotFoundError(f"{name}: no such file")
    if missing:
        output_of([sys.executable, HERE / "export.py", folder, *missing])
    return paths


def measure_peak(work: Path) -> float:
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast"]
    output_of([*compiler, *flags, HERE / "peak.cc", "-o", work / "peak"])
    return float(output_of([work / "peak"]))


def cpu_name() -> str:
    match = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else platform.machine()


def run_section(name: str, threads: int, args: argparse.Namespace, work: Path) -> Section:
    suite = SUITES[name]
    section = Section(name, suite.title, threads)
    jobs = []
    try:
        jobs = suite.jobs(Sources(partial(find_models, args.folder), args.models, args.cases, work))
    except SkipError as reason:
        section.notes.append(f"skipped: {reason}")
    except (CommandError, OSError) as error:
        section.failures.append(f"{name}: {error}")
    for job in jobs:
        if re.search(args.only, job.name):
            log(f"{name}, {threads_title(threads)}: {job.name}")
            try:
                Measurement(job, suite, section, args, work).run()
            except (CommandError, EngineError, MismatchError) as error:
                section.failures.append(f"{job.name}: {error}")
    return section


def benchmark(args: argparse.Namespace, work: Path) -> Results:
    versions = {peer: metadata.version(peer) for peer in PEERS}
    results = Results(cpu_name(), measure_peak(work), versions, args.compile, args.rounds, [])
    print(markdown(results))
    for name in filter(args.suites.__contains__, SUITES):
        for threads in [1] if name == "compile" else args.threads or SUITES[name].threads:
            results.sections.append(run_section(name, threads, args, work))
            print(section_markdown(results.sections[-1], results.peak_gmacs), flush=True)
            (args.out / "results.md").write_text(markdown(results))
            (args.out / "results.json").write_text(json.dumps(asdict(results), indent=2) + "\n")
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="what to measure (default: all)")
    add("--only", default="", metavar="REGEX", help="only the models whose names hold this")
    add("--ingot", type=Path, default=BUILD / "bin" / "ingot", help="the command to measure")
    add("--models", nargs="+", default=LARGE, metavar="MODEL", help="timm names, MiniLM-L6 or .onnx files")
    add("--folder", type=Path, default=BUILD / "bench" / "models", help="where exported models are kept")
    add("--cases", type=Path, default=HERE.parents[1] / "shared/cases/models", help="a folder of cases")
    add(
        "--threads",
        nargs="+",
        type=int,
        default=[],
        metavar="N",
        help="thread counts (default: each suite's)",
    )
    add("--rounds", type=int, default=3, help="turns for each engine (default: %(default)s)")
    add("--seconds", type=float, default=0.08, help="time spent inferring in a turn (default: %(default)s)")
    add("--compile", default="", metavar="FLAGS", help="more flags for `ingot compile`, as --compile='...'")
    add("--out", type=Path, default=BUILD / "bench", help="folder for results.md, .json and .svg")
    args = parser.parse_args()
    if min(*args.threads, args.rounds, args.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    args.ingot = args.ingot.resolve()
    if not args.ingot.is_file() or not (args.ingot.parents[1] / "python" / "ingot").is_dir():
        parser.error(f"{args.ingot} or the Python package of its build is missing; run `make python`")
    return args


def main() -> None:
    args = parse_arguments()
    # Two peers report their use to their makers unless told not to. NumPy's idle threads would spin.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", OPENBLAS_NUM_THREADS="1")
    start = time.perf_counter()
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=args.out) as work:
            results = benchmark(args, Path(work))
    except (CommandError, OSError) as error:
        sys.exit(f"bench: {error}")

    if charted := [section for section in results.sections if section.suite == "large" and section.rows]:
        import chart  # Last, since matplotlib would count towards the compiler's peak memory.

        chart.draw(charted, results.cpu, args.out / "results.svg")
    log(f"took {time.perf_counter() - start:.0f} s; the results are in {args.out}")
    if failures := [failure for section in results.sections for failure in section.failures]:
        sys.exit("\n  ".join(["bench: these failed, and have no times:", *failures]))


if __name__ == "__main__":
    main()
