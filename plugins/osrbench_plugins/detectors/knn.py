"""The paper's two detectors. Distances are Euclidean, not squared."""

from __future__ import annotations

import functools
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

import osrbench
from osrbench import Count, Fraction, Positive
from osrbench_plugins.detectors.classes import members
from osrbench_plugins.detectors.votes import Weights, ballots, knn_votes, ranking

LARGEST_AUTO_K = 50


class Voting(osrbench.Detector):
    """Training embeddings vote on the class."""

    citation = "Battle, Atapour-Abarghouei and McGough, arXiv:2212.06130"

    weights: Weights = "distance"
    """A vote counts 1/distance, or 1."""
    keep: Annotated[float, Interval(gt=0, le=1)] = 1.0
    """Thin the training embeddings to this random share of each class."""

    def fit(self, train: osrbench.Features) -> None:
        random, device = np.random.default_rng(self.context.seed), self.context.device
        kept = [
            np.sort(random.permutation(m)[: max(1, round(self.keep * len(m)))])
            for m in members(train)
        ]
        self.by_class = [osrbench.Neighbours(train.embeddings[rows], device) for rows in kept]
        # score and classify get the same read-only samples, and so share one search.
        self.nearest_members = functools.lru_cache(maxsize=1)(self._nearest_members)

    def _nearest_members(self, samples: osrbench.Features) -> np.ndarray:
        """N x C distances to each class's nearest training embedding."""
        return np.hstack([search.nearest(samples.embeddings)[0] for search in self.by_class])


class KnnRadius(Voting):
    """Distance to the nearest training embedding; all within the radius vote.

    The threshold is the radius: a sample with no training embedding inside it is new. Such a
    sample takes the class of the nearest one.
    """

    radius: Positive | None = None
    """Fixes the vote and the threshold. Otherwise the vote uses the 95% validation quantile."""

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        self.chosen = {"vote_radius": self.radius or 0.0}

    def tune(self, validation: osrbench.Features) -> None:
        if self.radius is None:
            scores = self.score(validation)
            rate = max(0.05, 1 / (len(scores) + 1))
            self.chosen = {"vote_radius": osrbench.calibrate(scores, rate)}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return np.asarray(self.nearest_members(samples).min(1))

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        nearest, radius = self.nearest_members(samples), self.chosen["vote_radius"]
        # With a single class inside the radius, the nearest members already give the ranking.
        voting = (nearest <= radius) & ((nearest <= radius).sum(1, keepdims=True) > 1)
        votes = np.zeros(nearest.shape)
        for label, search in enumerate(self.by_class):
            asked = np.flatnonzero(voting[:, label])
            for rows, _, apart in search.within(samples.embeddings[asked], radius):
                votes[asked[rows], label] += ballots(apart, self.weights).sum(1)
        return ranking(votes, nearest)

    def fixed_threshold(self) -> float | None:
        return self.radius


class KnnProbability(Voting):
    """One minus the largest class share among the k nearest training embeddings.

    The paper's P is one minus the threshold.
    """

    k: Count | Literal["auto"] = 26
    """Neighbours that vote. Auto takes the smallest k up to 50 with the best validation top-1."""
    probability: Fraction | None = None
    """Fixes the threshold: a sample whose largest share is below this is new."""

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        points = [search.points for search in self.by_class]
        self.labels = np.repeat(np.arange(len(points)), [len(p) for p in points])
        self.search = osrbench.Neighbours(np.concatenate(points), self.context.device)
        self.chosen = {"k": min(LARGEST_AUTO_K, len(self.labels)) if self.k == "auto" else self.k}
        self.votes = functools.lru_cache(maxsize=1)(self._votes_of)  # shared, as above
        self.search.nearest(train.embeddings[:1], self.chosen["k"])  # refuses too large a k now

    def tune(self, validation: osrbench.Features) -> None:
        if self.k == "auto":
            apart, found = self.search.nearest(validation.embeddings, self.chosen["k"])
            nearest = self.nearest_members(validation)
            correct = [
                np.sum(ranking(votes, nearest).argmax(1) == validation.labels)
                for k in range(1, apart.shape[1] + 1)
                for votes in [self._votes(apart[:, :k], found[:, :k])]
            ]
            self.chosen = {"k": int(np.argmax(correct)) + 1}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        votes = self.votes(samples, self.chosen["k"])
        return np.asarray(1 - votes.max(1) / votes.sum(1))

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        votes = self.votes(samples, self.chosen["k"])
        return ranking(votes, self.nearest_members(samples))

    def fixed_threshold(self) -> float | None:
        return None if self.probability is None else 1 - self.probability

    def _votes_of(self, samples: osrbench.Features, k: int) -> np.ndarray:
        return self._votes(*self.search.nearest(samples.embeddings, k))

    def _votes(self, distances: np.ndarray, found: np.ndarray) -> np.ndarray:
        return knn_votes(distances, self.labels[found], len(self.by_class), self.weights)
