"""Running totals of weights, for all bootstrap rounds at once.

Arrays have a row for each sample and a column for each round. Weights are small whole numbers, so
their sums are exact on any processor.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from osrbench.metrics.threshold import TOLERANCE

LONGEST_BLOCK = 1000
"""Whose total is sure to fit in 16 bits: no group is drawn over 32 times in a round."""


def running(
    weights: np.ndarray, groups: np.ndarray, factors: np.ndarray | None = None
) -> np.ndarray:
    """Row i holds the weight of the first i samples, each times its row of `factors`.

    It adds whole rows, first within blocks and then across them. That is over ten times as quick
    as numpy's cumsum, which adds one number at a time.
    """
    side = math.isqrt(len(groups)) + 1
    padded = np.full(side * side, -1)
    padded[1 : len(groups) + 1] = groups
    totals = weights.take(padded, 0)
    if side > LONGEST_BLOCK:
        totals = totals.astype(np.int32)
    if factors is not None:
        totals = totals.astype(float)
        totals[1 : len(groups) + 1] *= factors
    blocks = totals.reshape(side, side, -1)
    for row in range(1, side):
        blocks[:, row] += blocks[:, row - 1]
    before = blocks[:, -1].cumsum(0)
    if factors is None and before[-1].max() >= 2**15:
        blocks = blocks.astype(np.int32)
    blocks[1:] += before[:-1, None].astype(blocks.dtype)
    return blocks.reshape(side * side, -1)[: len(groups) + 1]


def by_class(weights: np.ndarray, groups: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Row c holds the weight of the samples of class c."""
    order = np.argsort(labels)
    ends = np.searchsorted(labels[order], np.arange(count + 1))
    return np.diff(running(weights, groups[order])[ends], axis=0).astype(float)


@dataclass(frozen=True)
class Tally:
    """Samples in order of score, with their running weight."""

    scores: np.ndarray
    running: np.ndarray

    @cached_property
    def total(self) -> np.ndarray:
        return self.running[-1].astype(float)

    def _at(self, rows: np.ndarray) -> np.ndarray:
        return self.running.take(rows * len(rows) + np.arange(len(rows)))

    def up_to(self, limit: np.ndarray, strict: bool = False) -> np.ndarray:
        """Each round's weight of samples that score at most its limit, or less if strict."""
        return self._at(self.scores.searchsorted(limit, "left" if strict else "right")).astype(
            float
        )

    def place(self, target: np.ndarray) -> np.ndarray:
        """The sample that brings each round's running weight to its target, or else the last."""
        target, found, last = target - TOLERANCE, np.zeros(len(target), int), len(self.scores) - 1
        for power in reversed(range(last.bit_length())):
            further = np.minimum(found + 2**power, last)
            found = np.where(self._at(further) < target, further, found)
        return found

    def reaching(self, target: np.ndarray) -> np.ndarray:
        """That sample's score."""
        return self.scores[self.place(target)]

    def pairs_below(self, others: Tally) -> np.ndarray:
        """The weight of the pairs in which ours scores below the other's. A tie counts half."""
        below, through = (
            self.scores.searchsorted(others.scores, side) for side in ("left", "right")
        )
        # Those that fall between the same two of ours are taken together.
        starts = np.flatnonzero(np.diff(below + through, prepend=-1))
        runs = np.diff(others.running.take(np.r_[starts, len(below)], 0), axis=0)
        below, through = below[starts], through[starts]
        tied = np.flatnonzero(below < through)
        equal = self.running.take(through[tied], 0) - self.running.take(below[tied], 0)
        return dot(runs, self.running.take(below, 0)) + dot(runs.take(tied, 0), equal) / 2


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second, dtype=float)
