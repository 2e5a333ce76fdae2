"""A column of inputs as numbers. All that an encoding knows comes from training rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from osrbench.datasets import cells
from osrbench.errors import OsrbenchError, a_few
from osrbench.records.schema import Strict

FEWEST = 3
"""A category needs this many training groups, so that a model lists no patient's own value."""
MOST_CATEGORIES = 100
REACH = 4.0
"""Numbers count as at most this many deviations from the mean, whatever was mistyped."""
TURN = np.pi / 2 / REACH
"""Radians a deviation, so that all numbers lie on half a circle."""
MOSTLY = 0.9


class Numbers(Strict):
    """A point on an arc, with one unit of length a standard deviation. A blank is the mean.

    On a line, an extreme number would lengthen the whole vector. Detectors that scale vectors to
    unit length would then see the rest of it shrink, and take the sample for a usual one.
    """

    name: str
    mean: float
    deviation: float = Field(gt=0)

    def knows(self, value: str) -> bool:
        return cells.number(value) is not None

    def encode(self, values: Sequence[str]) -> np.ndarray:
        numbers = np.array([cells.number(value) for value in values], dtype=float)
        angles = TURN * np.nan_to_num((numbers - self.mean) / self.deviation).clip(-REACH, REACH)
        return np.column_stack([np.sin(angles), np.cos(angles)]) / TURN


class Categories(Strict):
    """One-hot, less each category's share. A blank or an unseen category is the mean: all zeros."""

    name: str
    shares: dict[str, float]

    def knows(self, value: str) -> bool:
        return value in self.shares

    def encode(self, values: Sequence[str]) -> np.ndarray:
        hot = np.array(values, dtype=object)[:, None] == np.array([*self.shares], dtype=object)
        return np.asarray((hot - np.array([*self.shares.values()])) * hot.any(1, keepdims=True))


type Column = Numbers | Categories


def fit_column(name: str, values: Sequence[str], groups: Sequence[int]) -> Column:
    """`values` are the plain cells of the training rows."""
    answers = [value for value in values if cells.is_answered(value)]
    numbers = [number for number in map(cells.number, answers) if number is not None]
    if answers and len(numbers) == len(answers):
        mean, deviation = float(np.mean(numbers)), float(np.std(numbers))
        return Numbers(name=name, mean=mean, deviation=deviation or 1.0)
    if len(numbers) > MOSTLY * len(answers) and len({*numbers}) > 10:
        words = sorted({value for value in answers if cells.number(value) is None})
        raise OsrbenchError(
            f"The input {name} holds numbers, and also {a_few(map(repr, words), 3)}. "
            "Write a number there, or leave the cell blank."
        )
    spread = Counter(value for value, _ in sorted({*zip(values, groups, strict=True)}) if value)
    kept = {value for value, count in spread.most_common(MOST_CATEGORIES) if count >= FEWEST}
    counts = Counter(value for value in values if value in kept)
    if not kept or counts.total() < len(answers) / 2:
        raise OsrbenchError(
            f"Most training values of the input {name} are neither numbers nor categories that "
            f"{FEWEST} groups share. Write dates as numbers, join rare values, or leave it out."
        )
    return Categories(name=name, shares={v: counts[v] / counts.total() for v in sorted(kept)})
