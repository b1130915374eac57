"""What the benchmark measures."""

import json
import platform
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from compare import Tolerance

MINILM = "MiniLM-L6"
OPEN_MINILM = "all-MiniLM-L6-v2"
DECODER = "distilgpt2.dynamo"
OPEN_BATCH = ".batch"
LARGE = [
    "resnet18",
    "resnet50",
    "mobilenetv2_100",
    "mobilenetv3_small_100",
    "efficientnet_b0",
    "convnext_atto",
    "vit_tiny_patch16_224",
    MINILM,
]
FAMILIES = [
    "hrnet_w18_small",
    "repvgg_a0",
    "rexnet_100",
    "edgenext_xx_small",
    "levit_128s",
    "poolformer_s12",
    "pvt_v2_b0",
]
BATCHED = ["resnet18" + OPEN_BATCH, "mobilenetv2_100" + OPEN_BATCH]


class SkipError(Exception):
    """Why a suite cannot run here."""


@dataclass(frozen=True)
class Job:
    """A model that is compiled once. Each of its inputs gives a row."""

    model: Path
    inputs: dict[str, Path | None]  # By the row's name. None: seeded.
    is_open: bool = False  # If not, open dimensions are pinned to the shapes of the only input.
    expected: Path | None = None  # None: ONNX Runtime's outputs.
    tolerance: Tolerance = field(default_factory=Tolerance)

    @property
    def name(self) -> str:
        return self.model.stem if len(self.inputs) > 1 else next(iter(self.inputs))


@dataclass(frozen=True)
class Sources:
    """Where jobs come from."""

    find: Callable[[list[str]], list[Path]]  # Exports the models that are missing.
    models: list[str]
    cases: Path
    work: Path

    def save(self, name: str, inputs: dict[str, Any]) -> Path:
        path = self.work / f"{name}.npz"
        np.savez(path, **inputs)
        return path


def fixed(paths: list[Path]) -> list[Job]:
    inputs = [path.with_suffix(".in.npz") for path in paths]
    return [
        Job(path, {path.stem: file if file.exists() else None})
        for path, file in zip(paths, inputs, strict=True)
    ]


def large(sources: Sources) -> list[Job]:
    return fixed(sources.find(sources.models))


def families(sources: Sources) -> list[Job]:
    return fixed(sources.find(FAMILIES))


def cases(sources: Sources) -> list[Job]:
    jobs = []
    for file in sorted(sources.cases.glob("*/case.json")):
        case, folder = json.loads(file.read_bytes()), file.parent
        if "refuse" not in case:
            tolerance = Tolerance(case["tolerance"], case.get("steps", 0), case.get("outliers", 0))
            inputs: dict[str, Path | None] = {folder.name: folder / "in0.npz"}
            is_open = "dynamic" in case["groups"]
            jobs.append(Job(folder / case["model"], inputs, is_open, folder / "out0.npz", tolerance))
    if not jobs:
        raise SkipError(f"{sources.cases} holds no cases; name a folder with --cases")
    return jobs


def sentences(batch: int, tokens: int) -> dict[str, Any]:
    """The last tokens are padding, so that an engine that ignores the mask gets a wrong answer."""
    mask = np.tile(np.arange(tokens) < tokens - 2, (batch, 1)).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def dynamic(sources: Sources) -> list[Job]:
    rows = {f"{tokens} tokens": sentences(1, tokens) for tokens in (8, 31, 128, 384)}
    return [Job(sources.find([OPEN_MINILM])[0], {row: sources.save(row, rows[row]) for row in rows}, True)]


def decode(sources: Sources) -> list[Job]:
    (model,) = sources.find([DECODER])
    example, random = np.load(model.with_suffix(".in.npz")), np.random.default_rng(0)

    def step(tokens: int, past: int) -> tuple[str, Path | None]:
        inputs: dict[str, Any] = {
            "input_ids": random.integers(50000, size=(1, tokens)),
            "attention_mask": np.ones((1, past + tokens), np.int64),
        }
        for name in sorted(set(example) - set(inputs)):
            batch, heads, _, size = example[name].shape
            inputs[name] = random.standard_normal((batch, heads, past, size), np.float32)
        row = f"{tokens} new after {past}"
        return row, sources.save(row, inputs)

    return [Job(model, dict([step(1, 16), step(1, 128), step(1, 512), step(32, 16)]), True)]


def batches(sources: Sources) -> list[Job]:
    *classifiers, encoder = sources.find([*BATCHED, OPEN_MINILM])
    random, jobs = np.random.default_rng(0), []
    for batch in (8, 32):
        inputs = {}
        for model in classifiers:
            image = np.load(model.with_suffix(".in.npz"))["input"][0]
            inputs[model] = {"input": image + 0.1 * random.standard_normal((batch, *image.shape), np.float32)}
        inputs[encoder] = sentences(batch, 64)
        for model, tensors in inputs.items():
            row = f"{model.stem.removesuffix(OPEN_BATCH)} x {batch}"
            jobs.append(Job(model, {row: sources.save(row, tensors)}))
    return jobs


def require_cpu(*any_of: str) -> None:
    if not set(any_of) & set(Path("/proc/cpuinfo").read_text().split()):
        raise SkipError(f"this {platform.machine()} CPU lacks {any_of[0]}")


def bfloat16(sources: Sources) -> list[Job]:
    require_cpu("avx512_bf16", "amx_bf16")
    return [replace(job, tolerance=Tolerance(share=0.05, ranks=0)) for job in large(sources)]


def avx2(sources: Sources) -> list[Job]:
    require_cpu("avx2")
    return large(sources)


@dataclass(frozen=True)
class Suite:
    title: str
    jobs: Callable[[Sources], list[Job]]
    threads: tuple[int, ...] = (1,)
    peers: tuple[str, ...] = ("onnxruntime", "openvino")
    compile_flags: tuple[str, ...] = ()
    peer_flags: tuple[str, ...] = ()
    peer_environment: dict[str, str] = field(default_factory=dict)
    shows_floor: bool = False


# The first two measure other things than the time of an inference. Compiling comes first, while this process
# is small.
SUITES = {
    "compile": Suite("Compiling", large),
    "start": Suite("From opening a model to its first result", large, peers=("onnxruntime",)),
    "large": Suite("Large models", large, (1, 2), shows_floor=True),
    "families": Suite("Other timm families", families, shows_floor=True),
    "cases": Suite("Model cases", cases, peers=("onnxruntime", "openvino", "ai-edge-litert")),
    "dynamic": Suite(f"{OPEN_MINILM}, compiled once for any length", dynamic),
    "decode": Suite("DistilGPT2, one step with a key-value cache", decode, (1, 2)),
    "batch": Suite("Batches", batches),
    "bf16": Suite(
        "bfloat16",
        bfloat16,
        peers=("openvino",),
        compile_flags=("--mixed-precision",),
        peer_flags=("--precision", "bf16"),
    ),
    "avx2": Suite(
        "AVX2",
        avx2,
        peers=("openvino",),
        compile_flags=("--target", "llvm -mcpu=haswell"),
        peer_environment={"ONEDNN_MAX_CPU_ISA": "AVX2"},
    ),
}
