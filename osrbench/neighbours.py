"""Exact Euclidean neighbour search in bounded memory.

A float32 matrix product proposes candidates: through faiss where it is installed, through torch on
an accelerator, otherwise numpy. Their distances are then measured directly in float64. A query
whose candidates cannot be proved to hold its true neighbours is searched again in float64. So
every backend gives the same answer.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from osrbench.errors import OsrbenchError

BLOCK = 1 << 22
"""Distances held at once."""
SPARE = 8
"""Candidates beyond k."""
ACCELERATE_FROM = 1e11
"""Multiplications from which an accelerator repays importing torch."""
FAISS_GPU_MAX_K = 2048


@functools.cache
def _faiss() -> Any:
    if sys.platform == "darwin":  # its OpenMP runtime and torch's crash in one process
        return None
    try:
        import faiss
    except (ImportError, RuntimeError):  # faiss-gpu raises the second without its CUDA wheels
        return None
    return faiss


def _slices(count: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def _squared(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    block: np.ndarray = (-2 * queries) @ points.T
    block += np.einsum("ij,ij->i", points, points)
    block += np.einsum("ij,ij->i", queries, queries)[:, None]
    return block


def _numpy_search(queries: np.ndarray, points: np.ndarray, k: int) -> np.ndarray:
    found = np.empty((len(queries), k), np.int64)
    width = min(len(points), max(BLOCK // 256, k))
    for rows in _slices(len(queries), BLOCK // width):
        values, indices = [], []
        for columns in _slices(len(points), width):
            block = _squared(queries[rows], points[columns].astype(queries.dtype, copy=False))
            best = np.argpartition(block, min(k, block.shape[1]) - 1, axis=1)[:, :k]
            values.append(np.take_along_axis(block, best, 1))
            indices.append(best + columns.start)
        best = np.argpartition(np.hstack(values), k - 1, axis=1)[:, :k]
        found[rows] = np.take_along_axis(np.hstack(indices), best, 1)
    return found


def _torch_search(queries: np.ndarray, points: np.ndarray, k: int, device: str) -> np.ndarray:
    import torch

    held = torch.from_numpy(points).to(device)
    norms = held.square().sum(1)
    found = []
    for rows in _slices(len(queries), 32 * BLOCK // len(points)):
        block = torch.addmm(norms, torch.from_numpy(queries[rows]).to(device), held.T, alpha=-2)
        found.append(block.topk(k, largest=False).indices.cpu().numpy())
    return np.concatenate(found)


class Neighbours:
    """Searches fixed points. Distances are Euclidean, not squared."""

    def __init__(self, points: np.ndarray, device: str = "cpu") -> None:
        self.points, self.device = points, device
        # Centring keeps the product's rounding small, and scaling keeps float32 from overflowing.
        self._centre = points.mean(0, dtype=np.float64)
        self._scale = float(np.ptp(points, axis=0).max()) or 1.0
        self._rough = np.empty(points.shape, np.float32)
        for rows in _slices(len(points), BLOCK // points.shape[1]):
            self._rough[rows] = self._centred(points[rows])
        self._reach = float(np.sqrt(np.einsum("ij,ij->i", self._rough, self._rough).max()))

    def nearest(self, queries: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices of each query's k nearest points: N x k, nearest first."""
        if k > len(self.points):
            raise OsrbenchError(
                f"k = {k} needs at least {k} training samples, and there are {len(self.points)}. "
                "Choose a smaller k."
            )
        _check(queries)
        count = min(k + SPARE, len(self.points))
        distances = np.empty((len(queries), k))
        indices = np.empty((len(queries), k), np.int64)
        for rows in _slices(len(queries), BLOCK // max(count, queries.shape[1])):
            distances[rows], indices[rows] = self._nearest(queries[rows], k, count)
        return distances, indices

    def within(
        self, queries: np.ndarray, radius: float
    ) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Blocks of (queries, points, their distances), infinite beyond the radius."""
        _check(queries)
        width = min(len(self.points), BLOCK // 1024)
        for columns in _slices(len(self.points), width):
            points = self._centred(self.points[columns])
            for rows in _slices(len(queries), BLOCK // 4 // width):
                centred = self._centred(queries[rows])
                block = _squared(centred, points)
                # Rounding matters at the radius and, for inverse-distance weights, near zero.
                slack = 1e3 * self._rounding(centred, np.float64)[:, None]
                edge = (radius / self._scale) ** 2
                i, j = np.nonzero((block < slack) | (np.abs(block - edge) < slack))
                block = np.sqrt(np.abs(block, out=block), out=block)
                block *= self._scale
                block[i, j] = self._measure(queries, i + rows.start, j + columns.start)
                block[block > radius] = np.inf
                yield rows, columns, block

    def _nearest(self, queries: np.ndarray, k: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        centred = self._centred(queries)
        # Clipping keeps float32 finite; a query that far away fails the proof below anyway.
        rough = centred.clip(-1e15, 1e15).astype(np.float32)
        distances, indices = self._ranked(queries, self._propose(rough, count))
        if count < len(self.points):
            gap = (distances[:, -1] ** 2 - distances[:, k - 1] ** 2) / self._scale**2
            doubtful = np.flatnonzero(gap < 2 * self._rounding(centred, np.float32))
            if len(doubtful):
                again = _numpy_search(centred[doubtful], self._precise, count)
                distances[doubtful], indices[doubtful] = self._ranked(queries[doubtful], again)
        return distances[:, :k], indices[:, :k]

    def _propose(self, queries: np.ndarray, k: int) -> np.ndarray:
        faiss, found = _faiss(), None
        if self.device != "cpu" and queries.size * len(self.points) >= ACCELERATE_FROM:
            if faiss and faiss.get_num_gpus() and k <= FAISS_GPU_MAX_K:
                gpu = int(self.device.partition(":")[2] or 0)
                resources = faiss.StandardGpuResources()
                found = faiss.knn_gpu(resources, queries, self._rough, k, device=gpu)[1]
            else:
                found = _torch_search(queries, self._rough, k, self.device)
        elif faiss:
            found = faiss.knn(queries, self._rough, k)[1]
        return _numpy_search(queries, self._rough, k) if found is None else found

    @functools.cached_property
    def _precise(self) -> np.ndarray:
        return self._centred(self.points)

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        centred: np.ndarray = (vectors - self._centre) / self._scale
        return centred

    def _rounding(self, centred: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
        """The most that a product in `dtype` can misstate each query's squared distances by."""
        reach: np.ndarray = np.linalg.norm(centred, axis=1) + self._reach
        return (centred.shape[1] + 4) * float(np.finfo(dtype).eps) / 2 * reach**2

    def _measure(self, queries: np.ndarray, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        distances = np.empty(len(rows))
        for part in _slices(len(rows), BLOCK // 32 // queries.shape[1]):
            step = np.subtract(queries[rows[part]], self.points[indices[part]], dtype=np.float64)
            distances[part] = np.einsum("ij,ij->i", step, step)
        return np.sqrt(distances)

    def _ranked(self, queries: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.repeat(np.arange(len(queries)), found.shape[1])
        distances = self._measure(queries, rows, found.ravel()).reshape(found.shape)
        order = np.lexsort((found, distances))
        return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)


def _check(queries: np.ndarray) -> None:
    if not np.isfinite(queries).all():
        raise OsrbenchError("Cannot search for the neighbours of NaN or infinite vectors.")
