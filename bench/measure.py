"""Compiles a job, checks each engine's outputs, and times the engines in turn."""

import argparse
import json
import shlex
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from commands import HERE, Command, output_of, seconds_and_megabytes
from compare import MismatchError, compare
from results import ENGINES, Row, Section
from suites import Job, Suite
from worker import EngineError, Worker

# Below this, the call from Python is all that is measured.
LEAST_PEER_MS = 1e-3
SUFFIXES = {"onnxruntime": [".onnx"], "openvino": [".onnx", ".tflite"], "ai-edge-litert": [".tflite"]}


@dataclass(frozen=True)
class Prepared:
    model: Path
    inputs: dict[str, Path]
    weights: str = "own"
    macs: int = 0


def new_folder(work: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=work))


@cache
def pinned(model: Path, row: str, inputs: Path | None, count_macs: bool, work: Path) -> Prepared:
    command: Command = [sys.executable, HERE / "prepare.py", model, new_folder(work)]
    command += ["--inputs", inputs] if inputs else []
    facts = json.loads(output_of([*command, "--macs"] if count_macs else command))
    return Prepared(Path(facts["model"]), {row: Path(facts["inputs"])}, facts["weights"], facts["macs"])


@cache
def compiled(ingot: Path, model: Path, flags: tuple[str, ...], work: Path) -> tuple[Path, float, float]:
    """The package, and the seconds and megabytes that it took."""
    package = new_folder(work) / "module.tar"
    return package, *seconds_and_megabytes([ingot, "compile", model, "-o", package, *flags])


@cache
def reference(model: Path, inputs: Path, work: Path) -> Path:
    outputs = new_folder(work) / "reference.npz"
    with closing(Worker("onnxruntime", model, ["--threads", "1"], {})) as worker:
        worker.ask(inputs=inputs, outputs=outputs)
    return outputs


class Measurement:
    """Of one job at one thread count. It adds its rows and notes to the section."""

    def __init__(
        self, job: Job, suite: Suite, section: Section, args: argparse.Namespace, work: Path
    ) -> None:
        self.job, self.suite, self.section, self.args, self.work = job, suite, section, args, work
        if job.is_open or job.model.suffix != ".onnx":
            self.prepared = Prepared(job.model, {row: file for row, file in job.inputs.items() if file})
        else:
            self.prepared = pinned(job.model, *next(iter(job.inputs.items())), suite.shows_floor, work)
        self.peers = [peer for peer in suite.peers if job.model.suffix in SUFFIXES[peer]]

    def compile(self) -> tuple[Path, float, float]:
        flags = (*self.suite.compile_flags, *shlex.split(self.args.compile))
        return compiled(self.args.ingot, self.prepared.model, flags, self.work)

    def outputs(self, engine: str) -> Path:
        return self.work / f"{engine}.npz"

    def start(self, engine: str, inputs: Path) -> Worker:
        """The worker goes on to open the model and run it once."""
        flags = ["--threads", str(self.section.threads)]
        if engine == "ingot":
            python_path = str(self.args.ingot.parents[1] / "python")
            worker = Worker(engine, self.compile()[0], flags, {"PYTHONPATH": python_path})
        else:
            flags += self.suite.peer_flags
            worker = Worker(engine, self.prepared.model, flags, self.suite.peer_environment)
        worker.send(inputs=inputs, outputs=self.outputs(engine))
        return worker

    def checked_row(self, name: str, engines: list[str]) -> Row:
        """Compares the outputs that these engines have just saved."""
        row = Row(name, self.prepared.weights, self.prepared.macs / 1e9)
        expected = self.job.expected or (
            self.outputs("onnxruntime")
            if "onnxruntime" in engines
            else reference(self.prepared.model, self.prepared.inputs[name], self.work)
        )
        for engine in engines:
            try:
                error = compare(
                    self.outputs(engine), expected, self.job.tolerance, row.weights == "pretrained"
                )
                row.error = error if engine == "ingot" else row.error
            except MismatchError:
                if engine == "ingot":
                    raise
                row.inexact.append(engine)
        return row

    def answers(self, workers: dict[str, Worker], name: str) -> dict[str, Worker]:
        """The workers that ran their inputs. ingot's must."""
        ready = {}
        for engine, worker in workers.items():
            try:
                worker.receive()
                ready[engine] = worker
            except EngineError as error:
                if engine == "ingot":
                    raise
                self.section.notes.append(f"{name}: {ENGINES[engine]} does not run it ({error})")
        return ready

    def take_turns(self, workers: dict[str, Worker]) -> dict[str, float]:
        """Each round starts with another engine, so that a drifting machine favours none."""
        engines = list(workers)
        samples: dict[str, list[float]] = {engine: [] for engine in engines}
        for _ in range(self.args.rounds):
            for engine in engines:
                samples[engine] += workers[engine].ask(seconds=self.args.seconds)["times_ms"]
            engines.append(engines.pop(0))
        return {engine: float(np.percentile(times, 10)) for engine, times in samples.items()}

    def time_inference(self) -> None:
        with ExitStack() as stack:
            workers: dict[str, Worker] = {}
            for name, inputs in self.prepared.inputs.items():
                for engine, worker in workers.items():
                    worker.send(inputs=inputs, outputs=self.outputs(engine))
                workers = workers or {  # The peers load while ingot compiles.
                    engine: stack.enter_context(closing(self.start(engine, inputs)))
                    for engine in [*self.peers, "ingot"]
                }
                workers = self.answers(workers, name)
                row = self.checked_row(name, list(workers))
                row.ms = self.take_turns(workers)
                if len(workers) == 1 or row.peer_ms() < LEAST_PEER_MS:
                    why = "no peer runs it" if len(workers) == 1 else "a peer takes under a microsecond"
                    self.section.notes.append(f"{name}: left out, as {why}")
                else:
                    self.section.rows.append(row)

    def time_start(self) -> None:
        """One new process at a time, and the best of the rounds."""
        ((name, inputs),) = self.prepared.inputs.items()
        engines = ["ingot", *self.peers]

        def start_once(engine: str) -> dict[str, float]:
            with closing(self.start(engine, inputs)) as worker:
                return dict(worker.receive())

        rounds = [{engine: start_once(engine) for engine in engines} for _ in range(self.args.rounds)]
        row = self.checked_row(name, engines)
        row.ms = {engine: min(turn[engine]["ms"] for turn in rounds) for engine in engines}
        row.megabytes = {engine: min(turn[engine]["megabytes"] for turn in rounds) for engine in engines}
        self.section.rows.append(row)

    def time_compile(self) -> None:
        _, seconds, megabytes = self.compile()
        row = Row(self.job.name, self.prepared.weights, ms={"ingot": seconds * 1e3})
        row.megabytes["ingot"] = megabytes
        self.section.rows.append(row)

    def run(self) -> None:
        special = {"compile": self.time_compile, "start": self.time_start}
        special.get(self.section.suite, self.time_inference)()
