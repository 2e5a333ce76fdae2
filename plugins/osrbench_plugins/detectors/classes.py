"""Which training samples stand for a class, or for the whole set."""

lazy import numpy as np

import osrbench


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each class."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def correct_members(train: osrbench.Features) -> list[np.ndarray]:
    """The rows of each class that the logits get right, or all its rows if there is none."""
    right = train.logits.argmax(1) == train.labels
    return [rows[right[rows]] if right[rows].any() else rows for rows in members(train.labels)]


def means_of(points: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    return np.stack([points[rows].mean(0, dtype=np.float64) for rows in classes])


def at_most(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A random choice of that many rows, in their order, or all if there are no more."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:count])


def require_neighbours(k: int, train: osrbench.Features) -> None:
    if k > len(train):
        raise osrbench.OsrbenchError(
            f"k = {k} needs at least {k} training samples, and there are {len(train)}. "
            "Choose a smaller k."
        )
