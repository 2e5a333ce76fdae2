"""Distances under Gaussians fitted to the features z."""

lazy import numpy as np
lazy from sklearn.covariance import ledoit_wolf_shrinkage

import osrbench
from osrbench import Positive
from osrbench_plugins.detectors import first_revision
from osrbench_plugins.detectors.blocks import (
    OnFeatures,
    blocks,
    scatter,
    squared_distances,
    squares,
    unit,
    whitened,
    whitening,
)
from osrbench_plugins.detectors.classes import means_of, members
from osrbench_plugins.detectors.probabilities import log_sum_exp

RIDGE = 1e-6


def _variance(residuals: np.ndarray) -> float:
    return float(squares(residuals).mean()) / residuals.shape[1]


def _shrinkage(residuals: np.ndarray) -> float:
    """Ledoit and Wolf's ridge, for a covariance that too few rows leave singular."""
    return float(ledoit_wolf_shrinkage(residuals, assume_centered=True)) * _variance(residuals)


def _fixed_ridge(diagonal: np.ndarray) -> np.ndarray:
    return np.full_like(diagonal, RIDGE)


def _least_ridge(diagonal: np.ndarray) -> np.ndarray:
    """1e-6, unless that would swamp tiny features, or be lost in the rounding of huge ones."""
    return np.maximum(min(RIDGE, 10 * RIDGE * diagonal.mean() or RIDGE), RIDGE**2 * diagonal)


class Mahalanobis(OnFeatures):
    """Mahalanobis distance to the nearest class mean.

    The score is min_c (z - m_c)' S^-1 (z - m_c) / 2, where S is the within-class scatter.
    """

    citation = "Lee, Lee, Lee and Shin, arXiv:1807.03888"

    def fit(self, train: osrbench.Features) -> None:
        points, labels = train.embeddings, train.labels
        (rows, width), means = points.shape, means_of(points, members(labels))
        within = scatter(points[part] - means[labels[part]] for part in blocks(rows))
        least = _least_ridge if self.revision > first_revision.UNNUMBERED else _fixed_ridge
        ridge = least(within.diagonal())
        if rows - len(means) < width:
            shrinkage = _shrinkage(points - means[labels])
            ridge = rows * np.maximum(shrinkage, least(within.diagonal() / rows))
        self.centre = np.average(means, 0, np.bincount(labels))
        self.whitening = whitening(within + np.diag(ridge))
        self.white_means = (means - self.centre) @ self.whitening

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return squares(self.offsets(z)) / 2

    def offsets(self, z: np.ndarray) -> np.ndarray:
        """From the nearest class mean, whitened."""
        white = whitened(z - self.centre, self.whitening)
        return white - self.white_means[squared_distances(white, self.white_means).argmin(1)]


class RelativeMahalanobis(Mahalanobis):
    """Mahalanobis distance to the nearest class, less that to all the data.

    The score is min_c (z - m_c)' S^-1 (z - m_c) - (z - m)' T^-1 (z - m), where S is the
    within-class scatter and T the total scatter.
    """

    citation = "Ren et al., arXiv:2106.09022"

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        # T is S plus the class means' scatter, so after whitening the two differ only in the few
        # directions of those means, and the large terms that would cancel are never formed.
        between = self.white_means * np.sqrt(np.bincount(train.labels))[:, None]
        _, spreads, axes = np.linalg.svd(between, full_matrices=False)
        self.axes, self.narrowing = self.whitening @ axes.T, 1 / (1 + spreads**2)
        self.places = self.white_means @ axes.T

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        along = (z - self.centre) @ self.axes
        return squared_distances(along, self.places).min(1) - along**2 @ self.narrowing


class MahalanobisPlus(Mahalanobis):
    """Mahalanobis++: the distance to the nearest class mean, with features at unit length."""

    citation = "Müller and Hein, arXiv:2505.18032"

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train.replace(embeddings=unit(train.embeddings)))

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return super().formula(unit(z), samples)


class Ssd(MahalanobisPlus):
    """Mahalanobis distance to all training features as one cluster, at unit length.

    It uses no labels.
    """

    citation = "Sehwag, Chiang and Mittal, arXiv:2103.12051"

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train.replace(labels=np.zeros_like(train.labels)))


class _Component:
    """One class's Gaussian. With fewer rows than dimensions, it costs in proportion to its rows."""

    def __init__(self, mean: np.ndarray, residuals: np.ndarray, ridge: float) -> None:
        rows, width = residuals.shape
        spread = residuals / np.sqrt(rows * ridge)
        self.thin = rows < width
        inner = spread @ spread.T if self.thin else spread.T @ spread
        white = whitening(inner + np.eye(len(inner)))
        self.axes = spread.T @ white if self.thin else white  # Woodbury's identity
        self.offset, self.ridge = mean @ self.axes, ridge
        self.log_volume = width * np.log(2 * np.pi * ridge) - 2 * np.log(white.diagonal()).sum()

    def log_density(self, z: np.ndarray, squared_distance: np.ndarray) -> np.ndarray:
        along = squares((z @ self.axes if self.thin else whitened(z, self.axes)) - self.offset)
        distance = (squared_distance - along if self.thin else along) / self.ridge
        return -(distance + self.log_volume) / 2


@first_revision.was(first_revision.AbsoluteRidge)
class Gmm(OnFeatures):
    """Negative log-likelihood under one Gaussian a class.

    The score is -log sum_c (n_c / n) N(z; m_c, S_c + reg I).
    """

    citation = "Kirchheim, Filax and Ortmeier, CVPR Workshops 2022"

    reg: Positive | None = None
    """The ridge. By default a millionth of the variance, or Ledoit and Wolf's for small classes."""

    def fit(self, train: osrbench.Features) -> None:
        classes, counts = members(train.labels), np.bincount(train.labels)
        means = means_of(train.embeddings, classes)
        residuals = train.embeddings - means[train.labels]
        shrinkage = _shrinkage(residuals) if counts.min() <= residuals.shape[1] else 0
        ridge = self.reg or max(shrinkage, self.least_ridge(residuals))
        self.centre, self.log_shares = means.mean(0), np.log(counts / len(train))
        self.means = means - self.centre
        self.components = [
            _Component(mean, residuals[rows], ridge)
            for mean, rows in zip(self.means, classes, strict=True)
        ]
        self.chosen = {"reg": ridge}

    def least_ridge(self, residuals: np.ndarray) -> float:
        return RIDGE * (_variance(residuals) or 1.0)

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        z = z - self.centre
        each = zip(self.components, squared_distances(self.means, z), strict=True)
        densities = np.column_stack([component.log_density(z, apart) for component, apart in each])
        return -log_sum_exp(densities + self.log_shares)
