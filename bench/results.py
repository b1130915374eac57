"""What a run measured, and its Markdown table."""

from dataclasses import dataclass, field
from statistics import geometric_mean

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
ENGINES = {"ingot": "ingot", **PEERS}


@dataclass
class ModelResult:
    name: str
    weights: str
    gmac: float
    compile_seconds: float
    compile_megabytes: float
    # By engine: the worst difference from ONNX Runtime, as a fraction of the largest output.
    error: dict[str, float] = field(default_factory=dict)
    # By thread count and engine: the tenth percentile of all samples.
    ms: dict[int, dict[str, float]] = field(default_factory=dict)

    def speedup(self, threads: int, peer: str) -> float:
        return self.ms[threads][peer] / self.ms[threads]["ingot"]


@dataclass(frozen=True)
class Results:
    cpu: str
    peak_gmacs: float
    versions: dict[str, str]
    compile_flags: str
    threads: list[int]
    rounds: int
    models: list[ModelResult]

    def mean_speedup(self, threads: int, peer: str) -> float:
        return geometric_mean(model.speedup(threads, peer) for model in self.models)


def threads_title(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]
    return "\n".join(
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |"
        for row in [header, rule, *rows]
    )


def models_table(results: Results) -> str:
    header = ["Model", "Weights", "GMAC", "Compile, s", "Compile, MB", "ingot error", "OpenVINO error"]
    rows = [
        [
            model.name,
            model.weights,
            f"{model.gmac:.3f}",
            f"{model.compile_seconds:.1f}",
            f"{model.compile_megabytes:.0f}",
            f"{model.error['ingot']:.1e}",
            f"{model.error['openvino']:.1e}",
        ]
        for model in results.models
    ]
    return table(header, rows)


def times_table(results: Results, threads: int) -> str:
    header = ["Model", "Direct floor", *ENGINES.values(), *(f"vs {label}" for label in PEERS.values())]
    rows = [
        [
            model.name,
            f"{model.gmac / (results.peak_gmacs * threads) * 1e3:.3f}",
            *(f"{model.ms[threads][engine]:.3f}" for engine in ENGINES),
            *(f"{model.speedup(threads, peer):.2f}x" for peer in PEERS),
        ]
        for model in results.models
    ]
    means = [f"{results.mean_speedup(threads, peer):.2f}x" for peer in PEERS]
    return table(header, [*rows, ["Geometric mean", "", *([""] * len(ENGINES)), *means]])


def markdown(results: Results) -> str:
    peers = " and ".join(f"{label} {results.versions[peer]}" for peer, label in PEERS.items())
    flags = f" ingot compiled with `{results.compile_flags}`." if results.compile_flags else ""
    parts = [
        f"# ingot against {peers}",
        f"{results.cpu}; one core's measured fp32 peak is {results.peak_gmacs:.0f} GMAC/s.{flags}\n"
        f"Times are milliseconds, the tenth percentile over {results.rounds} interleaved round(s). "
        "Above 1x, ingot is faster.\n"
        "The direct floor is MACs over the peak of that many cores.\n"
        "An error is the worst difference from ONNX Runtime, as a fraction of the largest output.",
        models_table(results),
    ]
    for threads in results.threads:
        parts += [f"## {threads_title(threads)}", times_table(results, threads)]
    return "\n\n".join(parts) + "\n"
