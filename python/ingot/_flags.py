"""Keywords as flags. The command line's parser gives them their meaning, and checks them."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from ingot import _native

Shapes = Mapping[str, Sequence[int | str | None]]


@cache
def _compile_flags() -> dict[str, tuple[str, bool]]:
    return {
        flag[2:].replace("-", "_"): (flag, is_repeatable)
        for flag, is_repeatable in _native.compile_flags().items()
    }


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _shapes_text(shapes: Shapes) -> str:
    return " ".join(
        f"{name}:[{','.join('?' if size is None else str(size) for size in shape)}]"
        for name, shape in shapes.items()
    )


def to_flags(keywords: Mapping[str, Any]) -> list[str]:
    """`opt_level=2` is `--opt-level=2`. None leaves a flag out."""
    words: list[str] = []
    for keyword, value in keywords.items():
        flag, is_repeatable = _compile_flags().get(
            keyword, ("--" + keyword.replace("_", "-"), keyword == "device")
        )
        if value is None:
            texts = []
        elif isinstance(value, Mapping) and flag == "--input-shapes":
            texts = [_shapes_text(value)]
        elif isinstance(value, Mapping) and is_repeatable:
            separator = "=" if flag == "--pass-config" else ":"
            texts = [f"{name}{separator}{_text(setting)}" for name, setting in value.items()]
        elif isinstance(value, list | tuple):
            texts = list(map(_text, value)) if is_repeatable else [",".join(map(_text, value))]
        else:
            texts = [_text(value)]
        # After a bare `--flag=`, the parser would take the next word for the value.
        words += [f"{flag}={text}" for text in texts if text]
    return words
