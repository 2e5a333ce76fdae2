"""Exact Euclidean neighbour search in bounded memory.

A float32 matrix product proposes candidates, and their distances are then measured directly in
float64. A query for which rounding could have hidden a neighbour is searched again in float64.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from osrbench.errors import OsrbenchError
from osrbench.neighbours import proposals
from osrbench.neighbours.proposals import BLOCK, TILE, Search, lifted_points, lifted_queries
from osrbench.threads import in_place_of_blas_threads, slices

QUERIES = 512
"""Queries in one product."""
SPARE, SPARE_IN_DOUBT = 2, 8
"""Candidates beyond k. Later neighbours lie closer together, so a large k gets more."""
GRAIN = 1e-12
"""Well above a float64 product's rounding, as a share of the squared lengths in it."""
CROWDED = 1 / 32
"""With this share of pairs inside the radius, a float64 product is quicker than measuring each."""


class Neighbours:
    """Searches fixed points. Distances are Euclidean, not squared.

    With `unit`, they are between points and queries at unit length, and no scaled copy is held.
    """

    def __init__(self, points: np.ndarray, device: str = "cpu", unit: bool = False) -> None:
        self.points, self.device = points, device
        self._shrinking = _shrinking(points) if unit else None
        # Centring keeps the product's rounding small, and scaling keeps float32 from overflowing.
        tiles = slices(len(points), TILE)
        self._centre = sum(self._held(rows).sum(0) for rows in tiles) / np.float64(len(points))
        self._scale = 2.0 if unit else float(np.ptp(points, axis=0).max()) or 1.0
        self._rough = np.empty((len(points), points.shape[1] + 1), np.float32)
        for rows in tiles:
            self._rough[rows] = self._precise(rows)
        self._reach = float(np.sqrt(self._rough[:, -1].max()))

    def nearest(self, queries: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices of each query's k nearest points: N x k, nearest first."""
        size = len(self.points)
        if k > size:
            raise OsrbenchError(
                f"k = {k} needs at least {k} training samples, and there are {size}. "
                "Choose a smaller k."
            )
        queries = self._asked(queries)
        count = min(k + SPARE + k // 8, size)
        distances = np.empty((len(queries), k))
        indices = np.empty((len(queries), k), np.int64)

        def search(rows: slice) -> None:
            distances[rows], indices[rows] = self._nearest(queries[rows], k, count, library)

        bundle = proposals.bundle_size(size, count)
        if library := proposals.library_search(self.device, queries.size * size, bundle, count):
            for rows in slices(len(queries), BLOCK // max(count, queries.shape[1])):
                search(rows)
        else:
            in_place_of_blas_threads(search, slices(len(queries), _at_once(size, count)))
        return distances, indices

    def nearest_of_each(self, queries: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """N x C distances to the nearest point of each label, from one float64 product.

        The nearest of all is measured directly. Distances that only rounding parts come out equal.
        """
        queries, order = self._asked(queries), np.argsort(labels, kind="stable")
        distances = np.empty((len(queries), labels.max() + 1))

        def search(rows: slice) -> None:
            distances[rows] = self._nearest_of_each(queries[rows], labels, order)

        in_place_of_blas_threads(search, slices(len(queries), 4 * QUERIES))
        return distances

    def _nearest_of_each(
        self, queries: np.ndarray, labels: np.ndarray, order: np.ndarray
    ) -> np.ndarray:
        centred = self._centred(queries)
        lifted, norms = lifted_queries(centred), np.square(centred).sum(1, keepdims=True)
        least = np.full((len(queries), labels.max() + 1), np.inf)
        best, found = np.full(len(queries), np.inf), np.zeros(len(queries), np.int64)
        for part in slices(len(order), TILE):
            tile = self._precise(order[part]).T
            present, starts = np.unique(labels[order[part]], return_index=True)
            for rows in slices(len(queries), QUERIES):
                product = lifted[rows] @ tile
                minima = np.minimum.reduceat(product, starts, 1)
                least[rows, present] = np.minimum(least[rows, present], minima)
                better = np.flatnonzero(minima.min(1) < best[rows])
                best[rows][better] = minima[better].min(1)
                found[rows][better] = order[part][product[better].argmin(1)]
        everyone = np.arange(len(queries))
        nearest = self._measure(queries, everyone, found)[:, None]
        excess = _merged(least - best[:, None], GRAIN * (norms + 1))
        return np.hypot(nearest, self._scale * np.sqrt(excess))

    def within(
        self, queries: np.ndarray, radius: ArrayLike
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The pairs no farther apart than the radius, in batches of (queries, points, distances).

        Given several radii, it searches the largest, and no distance is on the wrong side of any.
        """
        queries = self._asked(queries)
        edges = np.union1d(radius, [0])  # inverse-distance weights need exactness near zero too
        squared_edges = (edges / self._scale) ** 2
        for rows in slices(len(queries), QUERIES):
            centred = self._centred(queries[rows])
            rough, norms = _rough_queries(centred), np.square(centred).sum(1)
            limit = squared_edges[-1] - norms + 2 * self._rounding(centred, np.float32)
            limit = np.where(norms < 1e30, limit.clip(-1e38, 1e38), np.inf).astype(np.float32)
            slack = 1e3 * self._rounding(centred, np.float64).max()
            zones = np.maximum.accumulate((squared_edges[:, None] + [-slack, slack]).ravel())
            for columns in slices(len(self.points), TILE):
                inside = rough @ self._rough[columns].T <= limit[:, None]
                pairs = np.flatnonzero(inside)
                i, j = np.divmod(pairs, inside.shape[1])
                distances, unsure = np.empty(len(pairs)), np.arange(len(pairs))
                if len(pairs) > CROWDED * inside.size:
                    product = lifted_queries(centred) @ self._precise(columns).T
                    squared = np.abs(product.ravel()[pairs] + norms[i])
                    distances = self._scale * np.sqrt(squared)
                    unsure = np.flatnonzero(np.searchsorted(zones, squared) & 1)
                i, j = i + rows.start, j + columns.start
                distances[unsure] = self._measure(queries, i[unsure], j[unsure])
                if (kept := distances <= edges[-1]).any():
                    yield i[kept], j[kept], distances[kept]

    def _nearest(
        self, queries: np.ndarray, k: int, count: int, library: Search | None
    ) -> tuple[np.ndarray, np.ndarray]:
        centred, size = self._centred(queries), len(self.points)
        rough = _rough_queries(centred)
        if library:
            found, floor = library(rough, self._rough, count)
        else:
            found, floor = proposals.with_numpy(rough, self._rough.__getitem__, size, count)
        distances, indices = self._ranked(queries, found, k)
        norms = np.square(centred).sum(1)
        proven = floor + norms - 2 * self._rounding(centred, np.float32)
        doubtful = np.flatnonzero(((distances[:, -1] / self._scale) ** 2 > proven) | (norms > 1e30))
        more = min(k + SPARE_IN_DOUBT, size)
        for rows in slices(len(doubtful) if count < size else 0, _at_once(size, more)):
            asked = doubtful[rows]
            found, _ = proposals.with_numpy(
                lifted_queries(centred[asked]), self._precise, size, more
            )
            distances[asked], indices[asked] = self._ranked(queries[asked], found, k)
        return distances, indices

    def _asked(self, queries: np.ndarray) -> np.ndarray:
        if not np.isfinite(queries).all():
            raise OsrbenchError("Cannot search for the neighbours of NaN or infinite vectors.")
        return queries if self._shrinking is None else queries * _shrinking(queries)

    def _held(self, rows: slice | np.ndarray) -> np.ndarray:
        """A float64 copy of some points, as they are searched."""
        held = self.points[rows].astype(np.float64)
        if self._shrinking is not None:
            held *= self._shrinking[rows]
        return held

    def _precise(self, rows: slice | np.ndarray) -> np.ndarray:
        return lifted_points(self._centred(self._held(rows)))

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self._centre) / self._scale

    def _rounding(self, centred: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
        """The most that a product in `dtype` can misstate each query's squared distances by."""
        reach = np.linalg.norm(centred, axis=1) + self._reach
        return (centred.shape[1] + 4) * float(np.finfo(dtype).eps) / 2 * reach**2

    def _measure(self, queries: np.ndarray, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        distances = np.empty(len(rows))
        for part in slices(len(rows), BLOCK // 64 // queries.shape[1]):
            step = self._held(indices[part])
            step -= queries.take(rows[part], 0)
            distances[part] = np.einsum("ij,ij->i", step, step)
        return np.sqrt(distances)

    def _ranked(
        self, queries: np.ndarray, found: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        real, distances = found < len(self.points), np.full(found.shape, np.inf)
        distances[real] = self._measure(queries, np.nonzero(real)[0], found[real])
        order = np.lexsort((found, distances))[:, :k]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)


def _merged(values: np.ndarray, grain: np.ndarray) -> np.ndarray:
    """Each value becomes the next smaller of its row, or 0, if that is within a grain of it."""
    order = values.argsort(1)
    rising = np.take_along_axis(values, order, 1)
    rising[np.diff(rising, prepend=0) <= grain] = 0
    np.put_along_axis(values, order, np.maximum.accumulate(rising, 1), 1)
    return values


def _at_once(points: int, count: int) -> int:
    """How many queries numpy's search can take within its memory."""
    return min(QUERIES, BLOCK * proposals.bundle_size(points, count) // points)


def _rough_queries(centred: np.ndarray) -> np.ndarray:
    """Clipping keeps float32 finite. A query that far away is not left to float32."""
    return lifted_queries(centred.clip(-1e15, 1e15)).astype(np.float32)


def _shrinking(vectors: np.ndarray) -> np.ndarray:
    """The N x 1 factors that give the vectors unit length. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    return 1 / np.where(lengths > 0, lengths, 1)[:, None]
