#!/usr/bin/env python3
"""Checks int8 TFLite models on emulated Cortex-M boards, and counts their instructions, RAM and flash."""

import argparse
import json
import math
import os
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from commands import BUILD, Command, CommandError, log, output_of
from compare import MismatchError
from micro_networks import generate
from micro_results import BASELINES, CORES, Figures, Result, markdown
from numpy.typing import NDArray
from tflite_micro.python.tflite_micro import runtime

CASES = [*BASELINES, "mcunet_vww", "kws_cnn_s"]


def find_models(paths: list[Path]) -> dict[str, Path]:
    """A folder holds any of CASES, each as NAME.tflite or NAME/model.tflite, at any depth."""
    models = {}
    for path in paths:
        is_folder = path.is_dir()
        for file in sorted(path.rglob("*.tflite")) if is_folder else [path]:
            name = file.resolve().parent.name if file.stem == "model" else file.stem
            if name in CASES or not is_folder:
                models[name] = file
    if missing := [name for name in CASES if name not in models]:
        log(f"skipped {', '.join(missing)}: not given; see bench/README.md")
    return {name: models[name] for name in CASES if name in models} | models


def count_macs(model: Any) -> int:
    """As the model has them, whatever a compiler then removes."""
    kinds, graph, macs = runtime.schema_fb.BuiltinOperator, model.subgraphs[0], 0
    channel_axes = {kinds.CONV_2D: 0, kinds.FULLY_CONNECTED: 0, kinds.DEPTHWISE_CONV_2D: 3}
    for layer in graph.operators:
        code = model.operatorCodes[layer.opcodeIndex]
        if (axis := channel_axes.get(max(code.builtinCode, code.deprecatedBuiltinCode))) is not None:
            weights, output = (graph.tensors[i].shape.tolist() for i in (layer.inputs[1], layer.outputs[0]))
            macs += math.prod(output) * math.prod(weights) // weights[axis]
    return macs


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    work: Path
    macs: int
    expected: list[NDArray[Any]]


def prepare(name: str, path: Path, work: Path) -> Case:
    """Runs TFLite Micro's reference kernels on the case's first sample, or else on seeded inputs."""
    content = path.read_bytes()
    model = runtime.schema_fb.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=1 << 24)
    sample = path.with_name("in0.npz")
    inputs = dict(np.load(sample)) if path.stem == "model" and sample.exists() else {}
    random = np.random.default_rng(0)
    for position, tensor in enumerate(graph.inputs):
        details = interpreter.get_input_details(position)
        noise = random.integers(-128, 128, details["shape"]).astype(details["dtype"])
        interpreter.set_input(inputs.setdefault(graph.tensors[tensor].name.decode(), noise), position)
    interpreter.invoke()
    np.savez(work / "inputs.npz", **inputs)
    expected = [np.array(interpreter.get_output(position)) for position in range(len(graph.outputs))]
    return Case(name, path, work, count_macs(model), expected)


def measure(ingot: Path, case: Case, cores: list[str], flags: list[str]) -> Figures:
    package, outputs = case.work / "module.tar", case.work / "outputs.npz"
    reports = {}
    for core in cores:
        output_of(
            [
                ingot,
                "compile",
                case.model,
                "-o",
                package,
                "--target",
                f"c -mcpu=cortex-{core}",
                *flags,
                "--json",
            ]
        )
        run: Command = [
            ingot,
            "run",
            package,
            "--device",
            "qemu",
            "--inputs",
            case.work / "inputs.npz",
            "-o",
            outputs,
        ]
        reports[core] = json.loads(output_of([*run, "--json"]))
        with np.load(outputs) as found:
            for position, expected in enumerate(case.expected):
                if not np.array_equal(found[f"output_{position}"], expected):
                    where = shlex.join([case.name, f"cortex-{core}", *flags])
                    raise MismatchError(f"{where}: output {position} differs from TFLite Micro's")
    instructions = {core: report["instructions"] for core, report in reports.items()}
    return Figures(instructions, reports["m4"]["ram_bytes"], reports["m4"]["flash_bytes"])


def benchmark(args: argparse.Namespace, work: Path) -> list[Result]:
    models = find_models(args.models) | {path.stem: path for path in generate(work)}
    cases = [prepare(name, path, Path(tempfile.mkdtemp(dir=work))) for name, path in models.items()]
    flags = shlex.split(args.compile)

    def result_of(case: Case) -> Result:
        log(f"checking and counting {case.name}")
        default = measure(args.ingot, case, CORES, flags)
        return Result(
            case.name, case.macs, default, measure(args.ingot, case, ["m4"], [*flags, "--optimize", "ram"])
        )

    with ThreadPoolExecutor(args.jobs) as pool:
        return list(pool.map(result_of, cases))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "models", nargs="*", type=Path, metavar="PATH", help=".tflite files, or folders with the usual models"
    )
    add("--ingot", type=Path, default=BUILD / "bin" / "ingot", help="the command to measure")
    add("--compile", default="", metavar="FLAGS", help="more flags for `ingot compile`, as --compile='...'")
    add("--jobs", type=int, default=os.cpu_count(), help="models at a time, which changes no figure")
    add("--out", type=Path, default=BUILD / "bench", help="folder for micro.md and micro.json")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=args.out) as work:
            results = benchmark(args, Path(work))
    except (CommandError, MismatchError, OSError) as error:
        sys.exit(f"bench: {error}")
    settings = {name: os.environ.get(name) for name in ["TARGET_CC", "TARGET_CFLAGS"]} | {
        "--compile": args.compile
    }
    report = markdown(
        results, " ".join(f"With `{name}={value}`." for name, value in settings.items() if value)
    )
    print(report, end="")
    (args.out / "micro.md").write_text(report)
    (args.out / "micro.json").write_text(json.dumps(list(map(asdict, results)), indent=2) + "\n")
    log(f"wrote micro.md and micro.json in {args.out}")


if __name__ == "__main__":
    main()
