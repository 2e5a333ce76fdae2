"""The paper's two detectors. Distances are Euclidean, not squared."""

import functools
from typing import Annotated, Literal

from annotated_types import Interval
lazy import numpy as np

import osrbench
from osrbench import Count, Fraction, Positive
from osrbench_plugins.detectors import graphs
from osrbench_plugins.detectors.classes import members

LARGEST_AUTO_K = 50


def ranking(votes: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Class scores that order by votes and, among equal votes, by the nearest member."""
    return np.lexsort((-nearest, votes)).argsort(1).astype(np.float64)


class Voting(osrbench.Detector):
    """Training embeddings vote on the class."""

    citation = "Battle, Atapour-Abarghouei and McGough, arXiv:2212.06130"

    weights: Literal["distance", "uniform"] = "distance"
    """A vote counts 1/distance, or 1."""
    keep: Annotated[float, Interval(gt=0, le=1)] = 1.0
    """Thin the training embeddings to this random share of each class."""

    def fit(self, train: osrbench.Features) -> None:
        if self.keep < 1:
            random = np.random.default_rng(self.context.seed)
            kept = [
                np.sort(random.permutation(m)[: max(1, round(self.keep * len(m)))])
                for m in members(train.labels)
            ]
            train = train.take(np.concatenate(kept))
        self.votes = osrbench.Votes(
            train.embeddings, train.labels, self.weights, self.context.device
        )
        # score and classify get the same read-only samples, and so share one search.
        self.nearest_members = functools.lru_cache(maxsize=1)(
            lambda samples: self.votes.nearest_members(samples.embeddings)
        )


class KnnRadius(Voting):
    """Distance to the nearest training embedding; all within the radius vote.

    The threshold is the radius: a sample with no training embedding inside it is new. Such a
    sample takes the class of the nearest one.
    """

    radius: Positive | None = None
    """Fixes the vote and the threshold. Otherwise the vote uses the 95% validation quantile."""

    traced = graphs.knn_radius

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
        contested, votes = (nearest <= radius).sum(1) > 1, np.zeros(nearest.shape)
        [votes[contested]] = self.votes.within(samples.embeddings[contested], [radius])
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

    traced = graphs.knn_probability

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        largest = min(LARGEST_AUTO_K, len(self.votes.labels))
        self.chosen = {"k": largest if self.k == "auto" else self.k}
        self.among = functools.lru_cache(maxsize=1)(  # shared, as above
            lambda samples, k: self.votes.among(samples.embeddings, [k])[0]
        )
        self.score(train.take([0]))  # refuses too large a k now

    def tune(self, validation: osrbench.Features) -> None:
        if self.k == "auto":
            nearest = self.nearest_members(validation)
            correct = [
                np.sum(ranking(votes, nearest).argmax(1) == validation.labels)
                for votes in self.votes.among(validation.embeddings, range(1, self.chosen["k"] + 1))
            ]
            self.chosen = {"k": int(np.argmax(correct)) + 1}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        votes = self.among(samples, self.chosen["k"])
        return np.asarray(1 - votes.max(1) / votes.sum(1))

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        return ranking(self.among(samples, self.chosen["k"]), self.nearest_members(samples))

    def fixed_threshold(self) -> float | None:
        return None if self.probability is None else 1 - self.probability
