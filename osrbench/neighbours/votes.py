"""How labelled neighbours vote. One search serves every radius, or every k."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from osrbench.errors import OsrbenchError
from osrbench.neighbours.search import QUERIES, Neighbours
from osrbench.threads import in_place_of_blas_threads, slices

TOUCHING = 1e-100
"""Stands in for a distance of zero, so that such a neighbour outvotes all others."""
LARGE_CLASS = 1000
"""Classes with this many points on average each repay a search of their own, in float32."""


class Votes:
    """Points with labels from 0 to C-1. A vote counts 1/distance, or 1."""

    def __init__(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        weights: Literal["distance", "uniform"] = "distance",
        device: str = "cpu",
    ) -> None:
        self.points, self.labels, self.weights, self.device = points, labels, weights, device
        self.classes = len(np.unique(labels))
        if not np.isin(np.arange(self.classes), labels).all():
            raise OsrbenchError("Number the labels from 0 to C-1, leaving none out.")

    def nearest_members(self, queries: np.ndarray) -> np.ndarray:
        """N x C distances to each class's nearest point."""
        if len(self.points) >= LARGE_CLASS * self.classes:
            return np.hstack([search.nearest(queries)[0] for search in self._by_class])
        return self.search.nearest_of_each(queries, self.labels)

    def among(self, queries: np.ndarray, ks: Sequence[int]) -> np.ndarray:
        """K x N x C votes of the k nearest points, for each of the ks."""
        return self.of(*self.search.nearest(queries, max(ks)), ks)

    def of(self, distances: np.ndarray, found: np.ndarray, ks: Sequence[int]) -> np.ndarray:
        """The same, from neighbours that `search.nearest` has already found."""
        cells = np.arange(len(found))[:, None] * self.classes + self.labels[found]
        ballots, size = self._ballots(distances), len(found) * self.classes
        votes = [np.bincount(cells[:, :k].ravel(), ballots[:, :k].ravel(), size) for k in ks]
        return np.reshape(votes, (len(ks), len(found), self.classes))

    def within(self, queries: np.ndarray, radii: Sequence[float] | np.ndarray) -> np.ndarray:
        """R x N x C votes of all points no farther than the radius, for each of the radii."""
        edges, order = np.unique(radii, return_inverse=True)
        shells, search = np.zeros((len(edges), len(queries), self.classes)), self.search

        def count(rows: slice) -> None:
            votes = np.zeros(shells[:, rows].shape)
            for i, j, distances in search.within(queries[rows], edges):
                cells = (
                    np.searchsorted(edges, distances) * (rows.stop - rows.start) + i
                ) * self.classes
                np.add.at(votes.ravel(), cells + self.labels[j], self._ballots(distances))
            shells[:, rows] = votes

        in_place_of_blas_threads(count, slices(len(queries), QUERIES))
        return shells.cumsum(0)[order]

    def _ballots(self, distances: np.ndarray) -> np.ndarray:
        if self.weights == "uniform":
            return np.ones_like(distances)
        return 1 / np.maximum(distances, TOUCHING)

    @cached_property
    def search(self) -> Neighbours:
        return Neighbours(self.points, self.device)

    @cached_property
    def _by_class(self) -> list[Neighbours]:
        return [Neighbours(self.points[self.labels == c], self.device) for c in range(self.classes)]
