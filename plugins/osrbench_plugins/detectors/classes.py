"""Which training samples stand for a class."""

from __future__ import annotations

import numpy as np

import osrbench


def members(train: osrbench.Features) -> list[np.ndarray]:
    """The rows of each class."""
    return [np.flatnonzero(train.labels == label) for label in range(train.labels.max() + 1)]


def correct_members(train: osrbench.Features) -> list[np.ndarray]:
    """The rows of each class that the logits get right, or all its rows if there is none."""
    right = train.logits.argmax(1) == train.labels
    return [rows[right[rows]] if right[rows].any() else rows for rows in members(train)]
