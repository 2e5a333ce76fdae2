"""Work that releases the GIL, spread over the cores. Threads also work inside cluster workers."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import ThreadpoolController

MOST_THREADS = 16


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def slices(count: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def in_threads[T, U](function: Callable[[T], U], items: Sequence[T], threads: int = 0) -> list[U]:
    pool = ThreadPoolExecutor(min(threads or os.cpu_count() or 1, MOST_THREADS))
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def in_place_of_blas_threads[T, U](function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """For array work, of which BLAS would spread the matrix products alone."""
    if len(items) < 2:
        return [function(item) for item in items]
    blas = _blas()
    threads = min((library["num_threads"] for library in blas.info()), default=0)
    with blas.limit(limits=1):
        return in_threads(function, items, threads)
