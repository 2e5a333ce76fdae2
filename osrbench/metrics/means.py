"""Means over seeds and tasks, and ties, from the rounds of one metric.

An array of rounds holds the figure itself, and then its value in each bootstrap round.
"""

import functools
import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
lazy from scipy import special

NORMAL = 1.959963984540054
"""Half the width of a standard normal distribution's middle 95%."""


@functools.lru_cache(maxsize=256)
def _noise(training: str, seed: int, count: int) -> np.ndarray:
    random = np.random.RandomState(zlib.crc32(f"{training} {seed}".encode()))
    return np.r_[0, random.standard_normal(count - 1)]


def over_seeds(by_seed: Mapping[int, np.ndarray], training: str) -> np.ndarray:
    """The mean, with noise in each round that is as wide as Student's interval over the seeds.

    Resampling two or three seeds would give far too little. The noise belongs to a training run,
    so it cancels between two detectors as far as the seed moves both alike.
    """
    if (count := len(by_seed)) == 1:
        return next(iter(by_seed.values()))
    mean = np.asarray(np.mean([*by_seed.values()], 0))
    scale = special.stdtrit(count - 1, 0.975) / NORMAL / math.sqrt(count * (count - 1))
    return mean + scale * sum(
        (rounds[0] - mean[0]) * _noise(training, seed, len(mean))
        for seed, rounds in by_seed.items()
    )


def over_tasks(
    values: np.ndarray | Sequence[np.ndarray] | Sequence[float], datasets: Sequence[str]
) -> np.ndarray:
    """The mean in which each dataset counts the same, however many tasks it has."""
    tasks = Counter(datasets)
    weights = [1 / tasks[dataset] / len(tasks) for dataset in datasets]
    return np.asarray((np.transpose(values) * weights).sum(-1)).round(12)


def tied_with_best(rounds: np.ndarray) -> np.ndarray:
    """Which entries the first cannot be told from. `rounds` has a row for each entry.

    The margin is that of the largest of all the standardised differences in a round, so the
    entry that is truly best is marked 95 times in 100, however many there are.
    """
    gaps = rounds[0] - rounds
    noise = gaps[:, 1:] - gaps[:, 1:].mean(1, keepdims=True)
    error = np.maximum(noise.std(1), 1e-12)
    margin = np.quantile((np.abs(noise) / error[:, None]).max(0), 0.95)
    return np.abs(gaps[:, 0]) <= margin * error
