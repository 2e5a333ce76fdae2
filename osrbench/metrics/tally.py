"""Running totals of weights, for all bootstrap rounds at once.

Arrays have a row for each sample and a column for each round. Weights are small whole numbers, so
their sums are exact on any processor.
"""

import math

import numpy as np

from osrbench.metrics.draws import CACHED_CELLS
from osrbench.metrics.threshold import TOLERANCE
from osrbench.threads import slices

LONGEST_BLOCK = 1000
"""Whose total is sure to fit in 16 bits: no group is drawn over 32 times in a round."""


class Running:
    """The weight of the first i samples, each times its class's row of `factors` if there are any.

    It keeps totals within blocks of samples, and before each block. Those take one pass that adds
    whole rows, which is many times as quick as numpy's cumsum of one number at a time.
    """

    def __init__(
        self, weights: np.ndarray, samples: np.ndarray, factors: np.ndarray | None = None
    ) -> None:
        self.count, self.side = len(samples), min(math.isqrt(len(samples)) + 1, LONGEST_BLOCK)
        blocks, self._rounds = self.count // self.side + 1, np.arange(weights.shape[1])
        padded = np.full((2, blocks * self.side), -1)  # the weights' last row is zero
        padded[:, 1 : self.count + 1] = samples["group"], samples["label"]
        kind = weights.dtype if factors is None else float
        self._within = np.empty((self.side, blocks, len(self._rounds)), kind)
        total = np.zeros_like(self._within[0])
        for row, (groups, labels) in enumerate(padded.reshape(2, blocks, -1).transpose(2, 0, 1)):
            drawn = weights.take(groups, 0)
            drawn = drawn if factors is None else drawn * factors.take(labels, 0)
            total = np.add(total, drawn, out=self._within[row])
        self._before = np.zeros((blocks + 1, len(self._rounds)), np.promote_types(kind, np.int32))
        for block, whole in enumerate(total):
            np.add(self._before[block], whole, out=self._before[block + 1])
        self.total = self._before[-1].astype(float)

    def rows(self, counts: np.ndarray) -> np.ndarray:
        """A row for each count of samples."""
        block, row = np.divmod(counts, self.side)
        found = self._before.take(block, 0)
        return np.add(found, self._within[row, block], out=found)

    def at(self, counts: np.ndarray) -> np.ndarray:
        """For each round's own count of samples."""
        block, row = np.divmod(counts, self.side)
        within = self._within[row, block, self._rounds]
        return np.add(self._before[block, self._rounds], within, dtype=float)

    def place(self, target: np.ndarray) -> np.ndarray:
        """The sample that brings each round's weight to its target, or else the last."""
        target = target - TOLERANCE
        block = (self._before[1:-1] < target).sum(0)
        cells = block * len(target) + self._rounds
        within = self._within.reshape(self.side, -1).take(cells, 1)
        short = (within < target - self._before.take(cells)).sum(0)
        return np.clip(block * self.side + short - 1, 0, self.count - 1)


def by_class(weights: np.ndarray, samples: np.ndarray, field: str, count: int) -> np.ndarray:
    """Row c holds the weight of the samples whose `field` is class c."""
    ordered = samples.take(np.argsort(samples[field]))
    ends = np.searchsorted(ordered[field], np.arange(count + 1))
    return np.diff(Running(weights, ordered).rows(ends), axis=0).astype(float)


class Tally(Running):
    """Of samples in order of score."""

    def __init__(
        self, weights: np.ndarray, samples: np.ndarray, factors: np.ndarray | None = None
    ) -> None:
        super().__init__(weights, samples, factors)
        self.scores = samples["score"].copy()

    def up_to(self, limit: np.ndarray, strict: bool = False) -> np.ndarray:
        """Each round's weight of samples that score at most its limit, or less if strict."""
        return self.at(self.scores.searchsorted(limit, "left" if strict else "right"))

    def reaching(self, target: np.ndarray) -> np.ndarray:
        """The score of the sample that brings each round's weight to its target."""
        return self.scores[self.place(target)]

    def pairs_below(self, others: Tally) -> np.ndarray:
        """The weight of the pairs in which ours scores below the other's. A tie counts half."""
        below, through = (self.scores.searchsorted(others.scores, end) for end in ("left", "right"))
        # Those that fall between the same two of ours are taken together.
        starts = np.flatnonzero(np.diff(below + through, prepend=-1))
        runs = np.diff(others.rows(np.append(starts, others.count)), axis=0)
        below, through = below[starts], through[starts]
        tied = np.flatnonzero(below < through)
        equal = self.rows(through[tied]) - self.rows(below[tied])
        return _dot(runs, self.rows(below)) + _dot(runs[tied], equal) / 2

    def precision(self, others: Tally) -> np.ndarray:
        """The sum, over the others, of their share among all that score as high or higher."""
        starts = np.flatnonzero(np.diff(others.scores, prepend=-np.inf))
        bounds, total = np.append(starts, others.count), np.zeros(len(self._rounds))
        below = self.scores.searchsorted(others.scores[starts])
        for part in slices(len(starts), CACHED_CELLS // len(total)):
            caught = others._before[-1] - others.rows(bounds[part.start : part.stop + 1])
            called = self._before[-1] - self.rows(below[part])
            called += caught[:-1]
            shares = caught[:-1] / np.maximum(called, 1, out=called)
            total += _dot(shares, caught[:-1] - caught[1:])
        return total


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second, dtype=float)
