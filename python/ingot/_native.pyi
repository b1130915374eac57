from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

def execute(words: Sequence[str | PathLike[str]]) -> str:
    """Carries out an `ingot` command line in this process, and returns what it would print."""

def run_program(words: Sequence[str | PathLike[str]]) -> int:
    """Acts as the `ingot` command, with its printing and its handling of signals, and returns its status."""

def compile_flags() -> dict[str, bool]:
    """The long flags of `ingot compile`, each with whether it may be repeated."""

def copy_package(source: str | PathLike[str], destination: str | PathLike[str]) -> None:
    """The copy appears whole or not at all."""

def inputs_to_fix(model: str | PathLike[str]) -> list[str] | None:
    """The inputs whose values may let a refused ONNX model compile, or None if no value or size would."""

class Quantization:
    """real = scale * (integer - zero_point), for the whole tensor or along `axis`."""

    @property
    def scales(self) -> list[float]: ...
    @property
    def zero_points(self) -> list[int]: ...
    @property
    def axis(self) -> int: ...

class TensorInfo:
    """An input or output of a model."""

    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | str, ...]:
        """An open dimension is a name, or in an output also a formula."""

    @property
    def quantization(self) -> Quantization | None: ...

class KernelCall:
    """One call of a kernel in an inference."""

    @property
    def kernel(self) -> str: ...
    @property
    def layers(self) -> list[str]:
        """The source model's nodes whose work it does."""

    @property
    def macs(self) -> int:
        """Multiply-accumulates; only an estimate if shapes are open."""

    @property
    def start_us(self) -> float: ...
    @property
    def duration_us(self) -> float: ...

class Model:
    """A loaded package. Threads may share it; their inferences take turns."""

    def __init__(self, path: str | PathLike[str], threads: int | None = None) -> None: ...
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    def run(self, inputs: Mapping[str, Any] | list[Any] | tuple[Any, ...]) -> list[NDArray[Any]]:
        """One inference on NumPy arrays or DLPack tensors. The outputs are new arrays, in model order."""

    def reset(self) -> None:
        """Returns a stateful model to the state in which it was loaded."""

    def profile(self, inputs: Mapping[str, Any] | list[Any] | tuple[Any, ...]) -> list[KernelCall]:
        """Runs one inference, and returns the calls that it made."""
