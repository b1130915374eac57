"""What a run measured, and its Markdown tables."""

from dataclasses import dataclass, field
from statistics import geometric_mean

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "ai-edge-litert": "LiteRT"}
ENGINES = {"ingot": "ingot", **PEERS}


@dataclass
class Row:
    name: str
    weights: str
    gmac: float = 0
    error: float = 0  # ingot's worst difference from the reference, as a share of the largest output.
    ms: dict[str, float] = field(default_factory=dict)  # By engine, as is the next.
    megabytes: dict[str, float] = field(default_factory=dict)
    inexact: list[str] = field(default_factory=list)  # Peers whose outputs miss the tolerance.

    def peer_ms(self) -> float:
        return min(ms for engine, ms in self.ms.items() if engine in PEERS)

    def speedup(self) -> float:
        return self.peer_ms() / self.ms["ingot"]


@dataclass
class Section:
    suite: str
    title: str
    threads: int
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What was skipped or left out, and why.
    failures: list[str] = field(default_factory=list)

    def engines(self) -> list[str]:
        return [engine for engine in ENGINES if any(engine in row.ms for row in self.rows)]


@dataclass(frozen=True)
class Results:
    cpu: str
    peak_gmacs: float
    versions: dict[str, str]
    compile_flags: str
    rounds: int
    sections: list[Section]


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


def digits(ms: float) -> str:
    return f"{ms:.0f}" if ms >= 100 else f"{ms:#.3g}"


def compile_table(section: Section) -> str:
    rows = [
        [row.name, f"{row.ms['ingot'] / 1e3:.1f}", f"{row.megabytes['ingot']:.0f}"] for row in section.rows
    ]
    return table(["Model", "Seconds", "Peak MB"], rows)


def times_table(section: Section, peak_gmacs: float) -> str:
    rows = section.rows
    columns = {"Model": [row.name for row in rows]}
    if any(row.gmac for row in rows):
        columns["Weights"] = [row.weights for row in rows]
        columns["Direct floor"] = [digits(row.gmac / peak_gmacs / section.threads * 1e3) for row in rows]
    for engine in section.engines():
        columns[ENGINES[engine]] = [
            digits(row.ms[engine]) + "*" * (engine in row.inexact) if engine in row.ms else "" for row in rows
        ]
    for engine in rows[0].megabytes:
        columns[f"{ENGINES[engine]}, MB"] = [f"{row.megabytes[engine]:.0f}" for row in rows]
    columns["Error"] = [f"{row.error:.0e}" for row in rows]
    columns["vs fastest"] = [f"{row.speedup():.2f}x" for row in rows]
    summaries = {
        "Geometric mean": geometric_mean(map(Row.speedup, rows)),
        "Least": min(map(Row.speedup, rows)),
    }
    footer = [[label, *[""] * (len(columns) - 2), f"{value:.2f}x"] for label, value in summaries.items()]
    return table(list(columns), [*map(list, zip(*columns.values(), strict=True)), *footer])


def section_markdown(section: Section, peak_gmacs: float) -> str:
    is_compile = section.suite == "compile"
    parts = [f"## {section.title}" + ("" if is_compile else f", {threads_title(section.threads)}")]
    if section.rows:
        parts.append(compile_table(section) if is_compile else times_table(section, peak_gmacs))
    if lines := [*(f"FAILED {failure}" for failure in section.failures), *section.notes]:
        parts.append("\n".join(f"- {line}" for line in lines))
    return "\n\n".join(parts) + "\n"


def markdown(results: Results) -> str:
    peers = ", ".join(f"{label} {results.versions[peer]}" for peer, label in PEERS.items())
    flags = f" ingot compiled with `{results.compile_flags}`." if results.compile_flags else ""
    head = (
        f"# ingot against {peers}\n\n"
        f"{results.cpu}; one core's measured fp32 peak is {results.peak_gmacs:.0f} GMAC/s.{flags}\n"
        f"Times are milliseconds, the tenth percentile over {results.rounds} interleaved round(s). "
        "Above 1x, ingot is faster than the fastest peer.\n"
        "Every engine is called from Python, ingot too, and nothing is subtracted.\n"
        "The direct floor is MACs over the peak of that many cores.\n"
        "The error is ingot's worst difference from the reference, as a share of the largest output.\n"
        "A peer with * misses the tolerance that ingot is held to, and still counts.\n"
    )
    return "\n".join([head, *(section_markdown(section, results.peak_gmacs) for section in results.sections)])
