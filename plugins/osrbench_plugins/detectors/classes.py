"""Which training samples stand for a class, or for the whole set."""

lazy import numpy as np

import osrbench


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each class."""
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]


def within_classes(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The class means, and each row less its class's."""
    means = np.stack([points[rows].mean(0, dtype=np.float64) for rows in members(labels)])
    return means, points - means[labels]


def at_most(train: osrbench.Features, rows: int, seed: int) -> osrbench.Features:
    """A random choice of that many samples, in their order, or all if there are no more."""
    return train.take(np.sort(np.random.default_rng(seed).permutation(len(train))[:rows]))


def correct_members(train: osrbench.Features) -> list[np.ndarray]:
    """The rows of each class that the logits get right, or all its rows if there is none."""
    right = train.logits.argmax(1) == train.labels
    return [rows[right[rows]] if right[rows].any() else rows for rows in members(train.labels)]
