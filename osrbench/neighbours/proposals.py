"""Find likely neighbours with a matrix product.

A point p is lifted to (p, |p|^2) and a query q to (-2q, 1), so that their product is
|p - q|^2 - |q|^2. Each search returns the indices that it proposes, and for each query a floor:
no point that was left out has a smaller product.
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
lazy import faiss
lazy import torch

from osrbench.arithmetic import exact_float32
from osrbench.threads import slices

BLOCK = 1 << 22
"""Numbers that a thread holds at once."""
TILE = 1024
"""Points in one product: few enough for it to stay in the processor's cache."""
MEASURING_COST = 80
"""Measuring one candidate takes as long as ranking this many products."""
ACCELERATE_FROM, FAISS_FROM = 1e11, 1e10
"""Multiplications that repay importing torch for an accelerator, and faiss."""
FAISS_UP_TO_BUNDLE = 2
"""faiss's heaps are quicker than numpy's ranking of nearly every product."""
FAISS_GPU_MAX_K = 2048

Proposal = tuple[np.ndarray, np.ndarray]
Search = Callable[[np.ndarray, np.ndarray, int], Proposal]


def lifted_points(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.einsum("ij,ij->i", points, points)])


def lifted_queries(queries: np.ndarray) -> np.ndarray:
    return np.column_stack([-2 * queries, np.ones(len(queries))])


@functools.cache
def _faiss() -> Any:
    if sys.platform == "darwin":  # its OpenMP runtime and torch's crash in one process
        return None
    try:
        return faiss
    except ImportError, RuntimeError:  # faiss-gpu raises the second without its CUDA wheels
        return None


def bundle_size(points: int, count: int) -> int:
    """The size at which ranking the bundles costs as much as measuring the chosen ones."""
    return min(max(math.isqrt(points // (MEASURING_COST * count)), 1), 64)


def with_numpy(
    queries: np.ndarray, tile: Callable[[slice], np.ndarray], points: int, count: int
) -> Proposal:
    """The `count` bundles of points with the smallest minima. Indices may run past the end.

    Taking minima is ten times faster than ranking, so only one product a bundle is ranked.
    """
    size = bundle_size(points, count)
    minima = np.empty((len(queries), -(-points // size)), queries.dtype)
    space = np.empty((TILE // size * size, len(queries)), queries.dtype)
    for rows in slices(points, len(space)):
        if size == 1:
            np.matmul(queries, tile(rows).T, out=minima[:, rows])
            continue
        real, bundles = rows.stop - rows.start, slice(rows.start // size, -(-rows.stop // size))
        block = space[: size * (bundles.stop - bundles.start)]
        np.matmul(tile(rows), queries.T, out=block[:real])
        block[real:] = np.inf
        minima[:, bundles] = block.reshape(-1, size, len(queries)).min(1).T
    best = np.argpartition(minima, count - 1)[:, :count]
    indices = (size * best[:, :, None] + np.arange(size)).reshape(len(queries), -1)
    return indices, np.take_along_axis(minima, best[:, -1:], 1)[:, 0]


def with_faiss(queries: np.ndarray, points: np.ndarray, count: int, gpu: int | None) -> Proposal:
    library = _faiss()
    search = library.knn
    if gpu is not None:
        search = functools.partial(library.knn_gpu, library.StandardGpuResources(), device=gpu)
    products, indices = search(-queries, points, count, metric=library.METRIC_INNER_PRODUCT)
    return indices, -products[:, -1]


def with_torch(queries: np.ndarray, points: np.ndarray, count: int, device: str) -> Proposal:
    held, asked = (torch.from_numpy(array).to(device) for array in (points, queries))
    batches = asked.split(max(32 * BLOCK // len(points), 1))
    with exact_float32():  # the search's bound on rounding assumes all of float32's bits
        found = [(batch @ held.T).topk(count, largest=False) for batch in batches]
    products, indices = (torch.cat(each).cpu().numpy() for each in zip(*found, strict=True))
    return indices, products[:, -1]


def library_search(device: str, multiplications: int, bundle: int, count: int) -> Search | None:
    """The search of a library that beats numpy at this job, and repays its import."""
    if device != "cpu" and multiplications >= ACCELERATE_FROM:
        if _faiss() and _faiss().get_num_gpus() and count <= FAISS_GPU_MAX_K:
            return functools.partial(with_faiss, gpu=int(device.partition(":")[2] or 0))
        return functools.partial(with_torch, device=device)
    if multiplications >= FAISS_FROM and bundle <= FAISS_UP_TO_BUNDLE and _faiss():
        return functools.partial(with_faiss, gpu=None)
    return None
