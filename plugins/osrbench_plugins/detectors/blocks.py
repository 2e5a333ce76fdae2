"""Arithmetic in float64, on a block of rows at a time, so that no large array is copied whole."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Literal

lazy import numpy as np
lazy from scipy.linalg import blas, lapack

import osrbench

ROWS = 1024


def blocks(count: int, rows: int = ROWS) -> list[slice]:
    return [slice(start, start + rows) for start in range(0, count, rows)]


def squares(vectors: np.ndarray) -> np.ndarray:
    """Each row's squared length."""
    return np.einsum("ij,ij->i", vectors, vectors)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The quotient, or 0 where it would divide by zero."""
    return above / np.where(below == 0, np.inf, below)


def unit(vectors: np.ndarray) -> np.ndarray:
    """The rows at unit length. A zero vector stays zero."""
    vectors = vectors.astype(np.float64, copy=False)
    return ratio(vectors, np.sqrt(squares(vectors))[:, None])


def squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Every pair's, by one matrix product. Centre both first, to keep its rounding small."""
    return np.maximum(squares(queries)[:, None] + squares(points) - 2 * queries @ points.T, 0)


def scatter(parts: Iterable[np.ndarray]) -> np.ndarray:
    """X'X of the rows in all parts."""
    return np.asarray(sum(part.T @ part for part in parts))


def whitening(covariance: np.ndarray) -> np.ndarray:
    """The upper triangular A for which |x A|^2 = x' covariance^-1 x."""
    return lapack.dtrtri(np.linalg.cholesky(covariance).T)[0]


def whitened(vectors: np.ndarray, triangle: np.ndarray) -> np.ndarray:
    """vectors @ triangle, at half the cost."""
    return blas.dtrmm(1, triangle, vectors.T, trans_a=True).T


class OnFeatures(osrbench.Detector):
    """A formula for the scores of a block of samples."""

    space: str = "features"

    def fit(self, train: osrbench.Features) -> None:
        """A formula may have nothing to learn."""

    @abstractmethod
    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        """The samples' scores. `z` is their space in float64."""

    def score(self, samples: osrbench.Features) -> np.ndarray:
        parts = samples.batches(ROWS)
        return np.hstack([[], *(self.formula(p.embeddings.astype(np.float64), p) for p in parts)])


class OnLogits(OnFeatures):
    space: Literal["logits"] = "logits"


class OnHead(OnFeatures):
    space: Literal["features"] = "features"
    needs = ("head_weight", "head_bias")
