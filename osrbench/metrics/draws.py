"""How often each group is drawn in each bootstrap round.

Weights have a row for each group and a last row of zeros. Their columns are the rounds, of which
the first is all ones. They come a few rounds at a time, so that a large table needs little memory.
"""

import functools
import math
import zlib
from collections.abc import Callable, Iterator

import numpy as np

from osrbench.threads import slices

type Sources = tuple[tuple[str, bytes], ...]
"""The name and the group numbers of the dataset, and of each far set."""

BITS = 16
MOST_KEPT = 1 << 25
CACHED_CELLS = 1 << 16
"""Rows x rounds worked on at once: few enough to stay in the processor's cache."""


def _resampled(random: np.random.RandomState, count: int, rounds: np.ndarray) -> np.ndarray:
    """The next rounds of a stream, which is the same in every numpy release."""
    cells = random.randint(count, size=(len(rounds), count)) * len(rounds)
    cells += np.arange(len(rounds))[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(count, len(rounds))


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64: a random number for each number."""
    mixed = numbers * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


@functools.cache
def _poisson() -> np.ndarray:
    """Evenly spaced quantiles of the Poisson distribution with mean one."""
    shares = np.cumsum([1 / math.e / math.factorial(count) for count in range(12)])
    return np.searchsorted(shares * 2**BITS, np.arange(2**BITS) + 0.5).astype(np.int16)


def _independent(starts: np.ndarray, rounds: np.ndarray) -> np.ndarray:
    """The Poisson bootstrap. A group's weights do not depend on which others a task has."""
    numbers = _mixed(starts[:, None] + rounds.view(np.uint64)) >> np.uint64(64 - BITS)
    return _poisson().take(numbers.view(np.int64))


def _stream(name: str, data: bytes, family: str | None) -> Callable[[np.ndarray], np.ndarray]:
    groups = np.frombuffer(data, np.int64)
    if family is None:
        random = np.random.RandomState(zlib.crc32(name.encode()))
        return functools.partial(_resampled, random, len(groups))
    # A far set's numbers start where the dataset's end, which differs between tasks.
    own = (groups - groups[0] * bool(name)).view(np.uint64)
    salt = np.uint64(zlib.crc32((name or family).encode()) << 32)
    return functools.partial(_independent, _mixed(own + salt))


def _count(sources: Sources) -> int:
    return sum(len(data) for _, data in sources) // 8


def _drawn(sources: Sources, family: str | None, rounds: int, step: int) -> Iterator[np.ndarray]:
    streams = [_stream(name, data, family) for name, data in sources]
    count = _count(sources)
    for start in range(0, rounds + 1, step):
        numbers = np.arange(start, min(start + step, rounds + 1))
        drawn = np.zeros((count + 1, len(numbers)), np.int16)
        drawn[:-1, numbers == 0] = 1
        random = numbers[numbers > 0]
        for part in slices(len(random), CACHED_CELLS // count):
            first = random[part.start] - start
            columns = slice(first, first + len(random[part]))
            drawn[:-1, columns] = np.vstack([stream(random[part]) for stream in streams])
        yield drawn


@functools.lru_cache(maxsize=2)
def _kept(sources: Sources, family: str | None, rounds: int, step: int) -> list[np.ndarray]:
    return list(_drawn(sources, family, rounds, step))


def weights(sources: Sources, family: str | None, rounds: int, step: int) -> Iterator[np.ndarray]:
    """Up to `step` rounds at a time. Unless they are many, they are kept for the next record.

    Without a `family` these are the draws behind a record's intervals. With one, a group has the
    same weights in every task that names that family.
    """
    draw = _kept if 0 < _count(sources) * rounds <= MOST_KEPT else _drawn
    return iter(draw(sources, family, rounds, step))
