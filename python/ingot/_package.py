import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ingot import _native
from ingot._flags import to_flags
from ingot._sources import model_file


class Package:
    """A compiled model: the file at `path`. Without a path, a temporary file that goes when this does."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path is None:
            folder = tempfile.mkdtemp(prefix="ingot-")
            weakref.finalize(self, _remove, folder, os.getpid())
            path = Path(folder) / "module.tar"
        self.path = Path(path).absolute()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Package({str(self.path)!r})"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the same bytes as `ingot compile -o path` would."""
        _native.copy_package(self.path, path)


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(folder, ignore_errors=True)


def compile(
    model: Any,
    example_inputs: Any = None,
    *,
    export_options: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    **flags: Any,
) -> Package:
    """Compiles a path, the bytes of a model, an `onnx.ModelProto` or a `torch.nn.Module`.

    A module needs `example_inputs`, and `export_options` go to `torch.onnx.export`. The other keywords are
    the flags of `ingot compile`, such as `target="c"` or `input_shapes={"x": [1, 128]}`.
    """
    package = Package(output)
    words = to_flags({"output": package.path, **flags})
    with model_file(model, example_inputs, export_options) as path:
        print(_native.execute(["compile", *words, "--", path]), end="")
    return package


def load(package: str | os.PathLike[str], threads: int | None = None) -> _native.Model:
    """Loads a `Package` or a file. By default it runs on all the cores that this process may use."""
    return _native.Model(package, threads)
