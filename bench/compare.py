"""Decides whether an engine's outputs agree with the reference's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class MismatchError(Exception):
    pass


@dataclass(frozen=True)
class Tolerance:
    share: float = 2e-4  # Of an output's largest magnitude, for floats.
    steps: int = 0  # For integers.
    outliers: float = 0  # The share of elements that may miss.
    ranks: int = 5  # A pretrained classifier's top classes that must be the same.


def top(scores: NDArray[Any], count: int) -> list[int]:
    return [int(index) for index in np.argsort(-scores[0], kind="stable")[:count]]


def compare(actual_file: Path, expected_file: Path, tolerance: Tolerance, pretrained: bool) -> float:
    """Returns the worst difference as a share of the largest output, or raises MismatchError."""
    actual, expected = dict(np.load(actual_file)), dict(np.load(expected_file))
    if set(actual) != set(expected):
        raise MismatchError(f"the outputs are {list(actual)}, not {list(expected)}")
    worst = 0.0
    for name, want in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise MismatchError(f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        largest = np.abs(want.astype(np.float64)).max(initial=0) or 1.0
        errors = np.abs(got.astype(np.float64) - want)
        limit = tolerance.share * largest + 1e-6 if want.dtype.kind == "f" else tolerance.steps
        worst = max(worst, float(errors.max(initial=0) / largest))
        if np.count_nonzero(~(errors <= limit)) > tolerance.outliers * want.size:  # A NaN misses too.
            raise MismatchError(f"{name} is off by {errors.max():.1e}; the limit is {limit:.1e}")
        if pretrained and want.ndim == 2:
            classes, wanted = top(got, tolerance.ranks), top(want, tolerance.ranks)
            if classes != wanted:
                raise MismatchError(f"the top classes are {classes}, not {wanted}")
    return worst
