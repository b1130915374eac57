"""What the microcontroller benchmark measured, and its Markdown tables."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

from results import table

CORES = ["m3", "m4", "m55"]


@dataclass(frozen=True)
class Figures:
    instructions: dict[str, int]  # under QEMU, by core
    ram_bytes: int  # on the M4, like the flash
    flash_bytes: int


def baseline(thousands: list[float], ram_bytes: int, flash_bytes: int) -> Figures:
    return Figures(
        {core: round(n * 1000) for core, n in zip(CORES, thousands, strict=True)}, ram_bytes, flash_bytes
    )


# TFLite Micro with CMSIS-NN. README.md says how they were measured.
BASELINES = {
    "mlperf_ad": baseline([944, 573, 63.3], 3_120, 304_144),
    "mlperf_kws": baseline([10_040, 7_225, 1_697], 23_656, 107_440),
    "mlperf_resnet": baseline([36_777, 28_505, 4_422], 55_832, 149_292),
    "mlperf_vww": baseline([30_421, 22_609, 6_035], 101_544, 386_792),
    "mlperf_wakeword": baseline([4_149, 2_117, 388], 17_288, 125_456),
    "person_detect": baseline([28_846, 21_432, 5_986], 83_192, 344_456),
    "micro_speech": baseline([1_490, 1_451, 837], 7_720, 63_108),
}
# Half of its work is on constant channels, which flatters a compiler that removes them.
OUTLIER = "mlperf_vww"


@dataclass(frozen=True)
class Result:
    name: str
    macs: int
    default: Figures
    least_ram: Figures  # with --optimize ram, on the M4 alone


@dataclass(frozen=True)
class Columns:
    """A figure of ingot's, beside the baseline's and their ratio."""

    title: str
    figure: Callable[[Figures], float]
    of_least_ram: bool = False

    def ours(self, result: Result) -> float:
        return self.figure(result.least_ram if self.of_least_ram else result.default)

    def gain(self, result: Result) -> float:
        return self.figure(BASELINES[result.name]) / self.ours(result)

    def cells(self, result: Result) -> list[str]:
        ours = f"{self.ours(result):,.0f}"
        if result.name not in BASELINES:
            return [ours, "", ""]
        return [ours, f"{self.figure(BASELINES[result.name]):,.0f}", f"{self.gain(result):.2f}x"]


def comparison(results: list[Result], groups: list[Columns]) -> str:
    header = ["Model", *(title for group in groups for title in (group.title, "Baseline", "Gain"))]
    rows = [[result.name, *(cell for group in groups for cell in group.cells(result))] for result in results]
    known = [result for result in results if result.name in BASELINES]
    usual = [result for result in known if result.name != OUTLIER]
    subsets = {
        f"Geometric mean of {len(known)}": known,
        f"Without {OUTLIER}": usual if usual != known else [],
    }
    for title, subset in subsets.items():
        if subset:
            means = [geometric_mean(map(group.gain, subset)) for group in groups]
            rows.append([title, *(cell for mean in means for cell in ("", "", f"{mean:.2f}x"))])
    return table(header, rows)


def thousands_on(core: str) -> Callable[[Figures], float]:
    return lambda figures: figures.instructions[core] / 1000


def per_mac(results: list[Result]) -> str:
    def row(result: Result) -> list[str]:
        counts = [*(result.default.instructions[core] for core in CORES), result.least_ram.instructions["m4"]]
        return [result.name, f"{result.macs / 1000:,.0f}", *(f"{n / result.macs:.2f}" for n in counts)]

    header = ["Model", "Thousand MACs", *map(str.upper, CORES), "M4, --optimize ram"]
    return table(header, [row(result) for result in results if result.macs])


def markdown(results: list[Result], settings: str) -> str:
    memory = [
        Columns("RAM", lambda figures: figures.ram_bytes),
        Columns("--optimize ram", lambda figures: figures.ram_bytes, of_least_ram=True),
        Columns("Flash", lambda figures: figures.flash_bytes),
    ]
    parts = [
        "# ingot against TFLite Micro with CMSIS-NN",
        f"All outputs are bit-exact. Above 1x, ingot needs less. {settings}".strip(),
        "## Thousand instructions under QEMU, which are not cycles",
        comparison(results, [Columns(core.upper(), thousands_on(core)) for core in CORES]),
        "## Instructions under QEMU per MAC",
        per_mac(results),
        "## Bytes on the M4",
        comparison(results, memory),
    ]
    return "\n\n".join(parts) + "\n"
