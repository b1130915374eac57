"""Draws each engine's speed relative to ONNX Runtime, one panel for each thread count."""

from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from results import ENGINES, Row, Section, threads_title

COLOURS = {"ingot": "#d9730d", "onnxruntime": "#b8bec6", "openvino": "#4878a8"}
BAR_HEIGHT = 0.27


def draw_panel(axes: Axes, models: list[Row], threads: int) -> None:
    times = [model.ms for model in models]
    for index, engine in enumerate(COLOURS):
        speeds = [ms["onnxruntime"] / ms[engine] for ms in times]
        mean = geometric_mean(speeds)
        rows = [row + (index - 1) * BAR_HEIGHT for row in range(len(times) + 1)]
        bars = axes.barh(
            rows, [*speeds, mean], BAR_HEIGHT * 0.9, color=COLOURS[engine], label=ENGINES[engine]
        )
        notes = [f"{ms[engine]:#.3g}".rstrip(".") + " ms" for ms in times]
        axes.bar_label(bars, [*notes, f"{mean:.2f}x"], padding=3, fontsize=8)
    axes.axhline(len(times) - 0.5, color="#cccccc", linewidth=0.8)
    axes.set_title(threads_title(threads), loc="left")
    axes.set_xlabel("Speed relative to ONNX Runtime (longer is faster)")
    axes.margins(x=0.17, y=0.02)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)


def draw(sections: list[Section], cpu: str, path: Path) -> None:
    """Only the models that every engine ran in every section."""
    whole = [{row.name: row for row in section.rows if set(row.ms) == set(COLOURS)} for section in sections]
    models = [name for name in whole[0] if all(name in rows for rows in whole)]
    if not models:
        return
    names = [*models, "Geometric mean"]
    size = (2 + 4.2 * len(sections), 1.5 + 0.55 * len(names))
    with matplotlib.rc_context({"svg.hashsalt": "ingot", "text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=size, layout="constrained")
        panels = figure.subplots(1, len(sections), sharex=True, sharey=True, squeeze=False)[0]
        for axes, section, rows in zip(panels, sections, whole, strict=True):
            draw_panel(axes, [rows[name] for name in models], section.threads)
        panels[0].set_yticks(range(len(names)), names)
        panels[0].get_yticklabels()[-1].set_fontweight("bold")
        panels[0].invert_yaxis()
        figure.suptitle(f"Inference on {cpu}", fontweight="bold")
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
        figure.savefig(path, metadata={"Date": None})
