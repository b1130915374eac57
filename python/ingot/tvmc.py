"""TVM's `tvm.driver.tvmc`: each function carries out the `ingot` command of its name."""

import json
import os
import statistics
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot import _native, _package
from ingot._errors import Error
from ingot._flags import Shapes, to_flags

PathLike = str | os.PathLike[str]


@dataclass
class TVMCModel:
    """A model's file, and how to read it."""

    path: Path
    model_format: str | None = None
    shape_dict: Shapes | None = None

    @cached_property
    def _scratch(self) -> _package.Package:
        return _package.Package()

    def default_tuning_records_path(self) -> Path:
        """Where `tune` writes, and `compile` reads, unless they are told otherwise."""
        return self._scratch.path.with_name("tuning_records.json")

    def flags(self) -> dict[str, Any]:
        return {"model_format": self.model_format, "input_shapes": self.shape_dict}

    def summary(self) -> None:
        print(_native.execute(["inspect", *to_flags(self.flags()), "--", self.path]), end="")


class TVMCPackage(_package.Package):
    """`TVMCPackage(package_path)` opens a package that was compiled earlier."""

    def __init__(self, package_path: PathLike | None) -> None:
        super().__init__(package_path)
        self.package_path = str(self.path)


@dataclass
class Executor:
    """An executor or a runtime, such as `Executor("aot", {"interface-api": "c"})`."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)


Runtime = Executor


class BenchmarkResult:
    """The time of one inference in each sample, in seconds."""

    def __init__(self, results: Sequence[float]) -> None:
        self.results = results
        self.mean = statistics.fmean(results)
        self.median = statistics.median(results)
        self.std = statistics.pstdev(results)
        self.min = min(results)
        self.max = max(results)

    def __str__(self) -> str:
        columns = ("mean", "median", "max", "min", "std")
        heads = " ".join(f"{f'{name} (ms)':^12}" for name in columns)
        values = " ".join(f"{1000 * getattr(self, name):^12.4f}" for name in columns)
        return f"Execution time summary:\n{heads}\n{values}"


@dataclass
class TVMCResult:
    outputs: dict[str, NDArray[Any]]  # output_0, output_1, ...
    times: BenchmarkResult | None

    def get_output(self, name: str) -> NDArray[Any]:
        return self.outputs[name]

    def save(self, output_path: PathLike) -> None:
        np.savez(output_path, allow_pickle=False, **self.outputs)

    def format_times(self) -> str:
        if self.times is None:
            raise Error("nothing was timed; run with benchmark=True")
        return str(self.times)


def load(path: PathLike, model_format: str | None = None, shape_dict: Shapes | None = None) -> TVMCModel:
    """Names an ONNX or TFLite model. It is read when it is compiled."""
    return TVMCModel(Path(path).resolve(strict=True), model_format, shape_dict)


def _choice_flags(category: str, choice: Executor | str | None) -> dict[str, Any]:
    if choice is None or isinstance(choice, str):
        return {category: choice}
    return {category: choice.name} | _option_flags(category, {choice.name: choice.options})


def _option_flags(category: str, options: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {
        f"{category}_{kind}_{name}".replace("-", "_"): value
        for kind, values in options.items()
        for name, value in values.items()
    }


def compile(
    tvmc_model: TVMCModel,
    target: str,
    opt_level: int = 3,
    executor: Executor | str | None = None,
    runtime: Runtime | str | None = None,
    tuning_records: PathLike | None = None,
    package_path: PathLike | None = None,
    cross: str | None = None,
    cross_options: str | None = None,
    output_format: str | None = None,
    dump_code: Sequence[str] | None = None,
    dump_offloads: str = "",
    target_host: str | None = None,
    disabled_pass: Sequence[str] | None = None,
    pass_context_configs: Sequence[str] | None = None,
    additional_target_options: Mapping[str, Mapping[str, Any]] | None = None,
    use_vm: bool = False,
    mod_name: str | None = None,
    **flags: Any,
) -> TVMCPackage:
    """TVM's later parameters, such as `desired_layout`, are named as the flags are, and go in `flags`."""
    package = TVMCPackage(package_path)
    if tuning_records is None and tvmc_model.default_tuning_records_path().exists():
        tuning_records = tvmc_model.default_tuning_records_path()
    _package.compile(
        tvmc_model.path,
        output=package.path,
        target=f"{target}, {target_host}" if target_host else target,
        opt_level=opt_level,
        tuning_records=tuning_records,
        cross_compiler=cross,
        cross_compiler_options=cross_options,
        output_format=output_format,
        dump_code=dump_code,
        dump_offloads=dump_offloads,
        disabled_pass=disabled_pass,
        pass_config=pass_context_configs,
        module_name=mod_name,
        **tvmc_model.flags(),
        **_choice_flags("executor", "vm" if use_vm else executor),
        **_choice_flags("runtime", runtime),
        **_option_flags("target", additional_target_options or {}),
        **flags,
    )
    return package


def tune(
    tvmc_model: TVMCModel,
    target: str,
    tuning_records: PathLike | None = None,
    prior_records: PathLike | None = None,
    enable_autoscheduler: bool = False,
    rpc_key: str | None = None,
    hostname: str | None = None,
    port: int | str = 9090,
    trials: int = 10000,
    *,
    additional_target_options: Mapping[str, Mapping[str, Any]] | None = None,
    hardware_params: object = None,
    tasks_filter: str = "all",
    **flags: Any,
) -> str:
    """Returns the path that it writes: `tuning_records`, or else a file that lasts as long as the model.

    TVM's other parameters, such as `early_stopping`, are named as the flags are, and go in `flags`.
    `hardware_params` is ignored, since the target describes the hardware.
    """
    records = os.fspath(tuning_records or tvmc_model.default_tuning_records_path())
    flags |= {
        "output": records,
        "target": target,
        "tuning_records": prior_records,
        "enable_autoscheduler": enable_autoscheduler,
        "rpc_key": rpc_key,
        "rpc_tracker": f"{hostname}:{port}" if hostname else None,
        "trials": trials,
        "tasks": tasks_filter,
        **tvmc_model.flags(),
        **_option_flags("target", additional_target_options or {}),
    }
    print(_native.execute(["tune", *to_flags(flags), "--", tvmc_model.path]), end="")
    return records


def _save_inputs(inputs: Mapping[str, ArrayLike], path: Path) -> None:
    # numpy.savez cannot take an array that is named as one of its parameters is.
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in inputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)


def run(
    tvmc_package: PathLike,
    device: str,
    hostname: str | None = None,
    port: int | str = 9090,
    rpc_key: str | None = None,
    inputs: Mapping[str, ArrayLike] | None = None,
    fill_mode: str = "random",
    benchmark: bool = False,
    repeat: int = 10,
    number: int = 10,
    profile: bool = False,
    **flags: Any,
) -> TVMCResult:
    """`flags` takes the other flags of `ingot run`, such as `threads` and `end_to_end`."""
    tracker = f"{hostname}:{port}" if hostname else None
    flags |= {"device": device, "fill_mode": fill_mode, "rpc_tracker": tracker, "rpc_key": rpc_key}
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        if inputs:
            flags["inputs"] = Path(folder) / "inputs.npz"
            _save_inputs(inputs, flags["inputs"])

        def execute(**more: Any) -> str:
            return _native.execute(["run", *to_flags(flags | more), "--", tvmc_package])

        outputs = Path(folder) / "outputs.npz"
        print(execute(outputs=outputs, profile=profile), end="")
        times = None
        if benchmark:
            times_ms = json.loads(execute(json=True, repeat=repeat, number=number))["times_ms"]
            times = BenchmarkResult([time / 1000 for time in times_ms])
        with np.load(outputs) as arrays:
            return TVMCResult(dict(arrays), times)
