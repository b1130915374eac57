"""Compiles ONNX, TFLite and PyTorch models to native code or C, and runs them.

package = ingot.compile("model.onnx")
outputs = ingot.load(package).run({"x": array})
"""

import importlib
from typing import TYPE_CHECKING

from ingot._errors import Error, InternalError, UsageError
from ingot._native import KernelCall, Model, Quantization, TensorInfo
from ingot._native import execute as _execute
from ingot._package import Package, compile, load
from ingot._tuning import TuningResult, tune

__all__ = [
    "Error",
    "InternalError",
    "KernelCall",
    "Model",
    "Package",
    "Quantization",
    "TensorInfo",
    "TuningResult",
    "UsageError",
    "compile",
    "load",
    "tune",
]
__version__ = _execute(["--version"]).split()[1]

if TYPE_CHECKING:
    from ingot import backend as backend
    from ingot import tvmc as tvmc
else:

    def __getattr__(name: str) -> object:
        # On first use, because the backend needs the onnx package.
        if name in ("backend", "tvmc"):
            return importlib.import_module(f"ingot.{name}")
        raise AttributeError(f"module 'ingot' has no attribute {name!r}")
