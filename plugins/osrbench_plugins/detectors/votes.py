"""How neighbours vote."""

from typing import Literal

import numpy as np

Weights = Literal["distance", "uniform"]

TOUCHING = 1e-100
"""Stands in for a distance of zero, so that such a neighbour outvotes all others."""


def ballots(distances: np.ndarray, weights: Weights) -> np.ndarray:
    """What each neighbour's vote counts. One at an infinite distance has none."""
    if weights == "uniform":
        return np.isfinite(distances).astype(np.float64)
    inverse: np.ndarray = 1 / np.maximum(distances, TOUCHING)
    return inverse


def knn_votes(
    distances: np.ndarray, labels: np.ndarray, classes: int, weights: Weights
) -> np.ndarray:
    """N x C votes from the N x k distances and labels of the neighbours."""
    cells = np.arange(len(labels))[:, None] * classes + labels
    votes = np.bincount(cells.ravel(), ballots(distances, weights).ravel(), len(labels) * classes)
    return votes.reshape(len(labels), classes)


def ranking(votes: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Class scores that order by votes and, among equal votes, by the nearest member."""
    return np.lexsort((-nearest, votes)).argsort(1).astype(np.float64)
