"""Neighbours in two spaces, which miss different unknowns. docs/method.md explains the defaults."""

import functools

lazy import numpy as np

import osrbench
from osrbench import Count, Fraction, NonNegative, Positive
from osrbench_plugins.detectors import graphs
from osrbench_plugins.detectors.blocks import blocks, scatter, unit, whitened, whitening
from osrbench_plugins.detectors.classes import means_of, members

FLOOR = 1e-3
"""No distance counts as less than this share of the points' spread, so copies stay finite."""


class _Remoteness:
    """log d - density x log t.

    d is a query's mean distance to its k nearest points, and t their mean distance to their own.
    """

    def __init__(self, search: osrbench.Neighbours, k: int, density: float) -> None:
        self.search, self.k, self.density, points = search, k, density, search.points
        self.floor = FLOOR * (float(np.linalg.norm(points.std(0))) or 1.0)
        # Measured when first needed, since all of them would take quadratic time.
        self.spacing = np.full(len(points), np.nan)

    def __call__(self, distances: np.ndarray, found: np.ndarray) -> np.ndarray:
        distances, found = distances[:, : self.k], found[:, : self.k]
        if not self.density:
            return self._log_mean(distances)
        new = np.unique(found[np.isnan(self.spacing[found])])
        around, _ = self.search.nearest(self.search.points[new], self.k + 1)
        self.spacing[new] = around[:, 1:].mean(1)
        return self._log_mean(distances) - self.density * self._log_mean(self.spacing[found])

    def _log_mean(self, distances: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(distances.mean(1), self.floor))


class KnnFusion(osrbench.Detector):
    """Distance to the nearest training samples, in the backbone's space and the metric space.

    The score is z(log d_f - density x log t_f) + embedding_weight x z(log d_e). d_f and d_e are
    mean distances to the k nearest training samples, in the whitened unit-length features and in
    the embeddings. t_f is how far those samples lie from their own k nearest. z standardises by
    the known validation samples. The class adds the neighbours' vote to the softmax of the logits.
    """

    citation = "Local density after Breunig, Kriegel, Ng and Sander, SIGMOD 2000"
    needs = ("features",)

    k: Count = 10
    """Neighbours whose distances are averaged."""
    density: Fraction = 0.75
    """How far sparse regions are forgiven: at 0 not at all, and at 1 in full."""
    shrinkage: Positive | None = 10.0
    """Whiten by the within-class covariance plus this many times its mean variance, or not."""
    embedding_weight: NonNegative = 0.25
    """The weight of the metric space. The backbone's has weight 1."""
    voters: Count = 26
    """Neighbours in the metric space that vote on the class, by 1/distance."""
    softmax_weight: NonNegative = 1.0
    """The weight of the logits' softmax in the class. The vote has weight 1."""

    traced = graphs.knn_fusion

    def fit(self, train: osrbench.Features) -> None:
        if len(train) < (needed := max(self.k + 1, self.voters)):
            raise osrbench.OsrbenchError(
                f"k = {self.k} and voters = {self.voters} need at least {needed} training samples, "
                f"and there are {len(train)}. Choose smaller ones."
            )
        device, features = self.context.device, unit(train.features)
        self.whitening = self._whitening(features, train.labels)
        search = osrbench.Neighbours(whitened(features, self.whitening), device)
        self.votes = osrbench.Votes(train.embeddings, train.labels, device=device)
        self.in_features = _Remoteness(search, self.k, self.density)
        self.in_embeddings = _Remoteness(self.votes.search, self.k, 0)
        # score and classify get the same read-only samples, and so share one search.
        self.nearest_embeddings = functools.lru_cache(maxsize=1)(
            lambda samples: self.votes.search.nearest(samples.embeddings, max(self.k, self.voters))
        )
        self.chosen = {"means": np.zeros(2), "deviations": np.ones(2)}

    def tune(self, validation: osrbench.Features) -> None:
        terms = self._terms(validation)
        deviations = np.where(terms.std(0) > 1e-9, terms.std(0), 1)
        self.chosen = {"means": terms.mean(0), "deviations": deviations}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        terms = (self._terms(samples) - self.chosen["means"]) / self.chosen["deviations"]
        return terms[:, 0] + self.embedding_weight * terms[:, 1]

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        [votes] = self.votes.of(*self.nearest_embeddings(samples), [self.voters])
        logits = samples.logits.astype(np.float64)
        softmax = np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True))
        return votes / votes.sum(1, keepdims=True) + self.softmax_weight * softmax

    def _whitening(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Damps the few directions in which every class varies widely."""
        identity = np.eye(features.shape[1])
        if self.shrinkage is None:
            return identity
        means = means_of(features, members(labels))
        within = scatter(features[rows] - means[labels[rows]] for rows in blocks(len(labels)))
        return whitening(within / (within.diagonal().mean() or 1.0) + self.shrinkage * identity)

    def _terms(self, samples: osrbench.Features) -> np.ndarray:
        white = whitened(unit(samples.features), self.whitening)
        in_features = self.in_features(*self.in_features.search.nearest(white, self.k))
        return np.column_stack([in_features, self.in_embeddings(*self.nearest_embeddings(samples))])
