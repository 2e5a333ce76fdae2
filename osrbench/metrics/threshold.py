"""Calibrate a threshold on known validation samples."""

import math

import numpy as np

from osrbench.errors import OsrbenchError

TOLERANCE = 1e-9
"""Keeps a product such as 20 x 0.95 from missing a whole number by rounding."""


def rank(count: np.ndarray | int, reject_rate: float) -> np.ndarray:
    """Which of `count` sorted scores is the threshold, counting from one."""
    return np.asarray(np.ceil((count + 1) * (1 - reject_rate) - TOLERANCE))


def too_few(count: int, reject_rate: float) -> list[str]:
    if rank(count, reject_rate) <= count:
        return []
    needed = math.ceil(1 / reject_rate - 1 - TOLERANCE)
    return [
        f"A reject rate of {reject_rate:g} needs {needed} validation samples, and there are "
        f"{count}. Add data, or raise --reject-rate."
    ]


def calibrate(scores: np.ndarray, reject_rate: float = 0.05) -> float:
    """The ceil((n + 1)(1 - reject_rate))-th smallest of n scores. Scores above it are rejected."""
    if problems := too_few(len(scores), reject_rate):
        raise OsrbenchError(problems[0])
    return float(np.sort(scores)[max(int(rank(len(scores), reject_rate)), 1) - 1])
