"""Each form of model, as a file for the compiler."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ingot._errors import Error, UsageError


def _is_torch_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _export(module: Any, example_inputs: Any, options: Mapping[str, Any], path: Path) -> None:
    if example_inputs is None:
        raise UsageError("a PyTorch module needs example_inputs: a tensor, a tuple, or a dict of keywords")
    if isinstance(example_inputs, Mapping):
        arguments: dict[str, Any] = {"args": (), "kwargs": dict(example_inputs)}
    else:
        is_several = isinstance(example_inputs, list | tuple)
        arguments = {"args": tuple(example_inputs) if is_several else (example_inputs,)}
    # Dropout and batch norms are to act as in inference, and the caller's module is to stay as it was.
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        sys.modules["torch"].onnx.export(module, f=path, **{"verbose": False, **arguments, **options})
    finally:
        for part, is_training in modes:
            part.training = is_training


def _write(model: Any, example_inputs: Any, export_options: Mapping[str, Any], folder: Path) -> Path:
    path = folder / "model.onnx"
    if _is_torch_module(model):
        _export(model, example_inputs, export_options, path)
    elif hasattr(model, "SerializeToString"):
        path.write_bytes(model.SerializeToString())
    elif isinstance(model, bytes | bytearray | memoryview):
        path = path.with_suffix(".tflite") if model[4:8] == b"TFL3" else path
        path.write_bytes(model)
    else:
        raise TypeError(
            f"a model is a path, bytes, an onnx.ModelProto or a torch.nn.Module, not {type(model).__name__}"
        )
    return path


@contextmanager
def model_file(
    model: Any, example_inputs: Any = None, export_options: Mapping[str, Any] | None = None
) -> Iterator[Path]:
    if (example_inputs is not None or export_options) and not _is_torch_module(model):
        raise UsageError("example_inputs and export_options are for PyTorch modules; see input_shapes")
    if isinstance(model, str | os.PathLike):
        yield Path(model)
        return
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        path = _write(model, example_inputs, export_options or {}, Path(folder))
        try:
            yield path
        except Error as error:  # the user knows nothing of this file
            raise type(error)(str(error).removeprefix(f"{path}: ")) from None
