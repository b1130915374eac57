"""Decides whether an engine's outputs agree with the reference's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 2e-4

Outputs = Mapping[str, NDArray[Any]]


class MismatchError(Exception):
    pass


def top_five(scores: NDArray[Any]) -> list[int]:
    return [int(index) for index in np.argsort(-scores[0], kind="stable")[:5]]


def compare(actual: Outputs, expected: Outputs, pretrained: bool) -> float:
    """Returns the worst difference as a fraction of the largest output, or raises MismatchError."""
    if set(actual) != set(expected):
        raise MismatchError(f"the outputs are {list(actual)}, not {list(expected)}")
    worst = 0.0
    for name, want in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise MismatchError(f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        largest = np.abs(want.astype(np.float64)).max(initial=0) or 1.0
        error = float(np.abs(got.astype(np.float64) - want).max(initial=0) / largest)
        if not error <= TOLERANCE:  # A NaN fails too.
            raise MismatchError(
                f"{name} is off by {error:.1e} of its largest value; the limit is {TOLERANCE:.0e}"
            )
        if pretrained and want.ndim == 2 and top_five(got) != top_five(want):
            raise MismatchError(f"the top five classes are {top_five(got)}, not {top_five(want)}")
        worst = max(worst, error)
    return worst
