import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingot import _native
from ingot._flags import to_flags
from ingot._sources import model_file


@dataclass(frozen=True)
class TuningResult:
    """What `ingot tune --json` prints. As a path, it is the records."""

    records: str
    untuned_ms: float
    tuned_ms: float
    threads: int
    trials: int
    failures: int
    seconds: float
    tasks: list[dict[str, Any]]

    def __fspath__(self) -> str:
        return self.records


def tune(
    model: Any,
    example_inputs: Any = None,
    *,
    output: str | os.PathLike[str],
    export_options: Mapping[str, Any] | None = None,
    **flags: Any,
) -> TuningResult:
    """Searches for faster kernels, and writes or resumes the records at `output`.

    The model is given as to `compile`, which takes the result as `tuning_records`. The other keywords are the
    flags of `ingot tune`, such as `time_budget=30` or `threads=1`.
    """
    words = to_flags({"output": output, "json": True, **flags})
    with model_file(model, example_inputs, export_options) as path:
        return TuningResult(os.fspath(output), **json.loads(_native.execute(["tune", *words, "--", path])))
