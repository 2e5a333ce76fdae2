"""Classes that a model learns from a few samples, with no training.

Every class, old or enrolled, is one mean in whitened features, so a class's size gives it no
weight. The margin of an enrolled class is how much nearer its mean is than any old one.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import softmax

from osrbench.contracts.features import Features
from osrbench.metrics.probabilities import fit_calibration

SHRINKAGE = 10.0
"""Times the mean variance. Whitening in full would magnify the noise in a mean of few samples."""
COST = 0.04
"""The share of the old classes' samples that may be taken from a right answer."""
REACH = 0.95
"""The share of a class that is expected to lie within its reach."""


class Claims(NamedTuple):
    chances: np.ndarray
    """N x (1 + E) probabilities: of any old class, then of each enrolled one."""
    taken: np.ndarray
    """Which samples are named as the likeliest enrolled class."""
    close: np.ndarray
    """Which of those are near enough to it not to be new."""


def _means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([points[labels == c].mean(0, np.float64) for c in range(labels.max() + 1)])


def _distances(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Squared, N x C."""
    lengths = np.square(points).sum(1, keepdims=True) + np.square(means).sum(1)
    return np.asarray(lengths - 2 * points @ means.T)


class OldClasses:
    """Their means, and how their validation samples lie around them, in whitened features."""

    def __init__(self, train: Features, validation: Features) -> None:
        means, self.centre = _means(train.features, train.labels), train.features.mean(0)
        within = train.features - means[train.labels]
        variances, axes = np.linalg.eigh(within.T @ within / len(within))
        self.whitening = axes / np.sqrt(variances + SHRINKAGE * (variances.mean() or 1.0))
        self.means, self.validation = self.whitened(means), validation
        self.points = self.whitened(validation.features)
        distances = _distances(self.points, self.means)
        self.own = distances[np.arange(len(validation)), validation.labels]
        self.scale = fit_calibration(-distances, validation.labels)["scale"]

    def whitened(self, features: np.ndarray) -> np.ndarray:
        return np.asarray((features - self.centre) @ self.whitening)


class Enrolment:
    def __init__(self, old: OldClasses, enrolled: Features, at_stake: np.ndarray) -> None:
        """`at_stake` says which validation samples have a right answer that could be taken."""
        points, counts = old.whitened(enrolled.features), np.bincount(enrolled.labels)
        self.old, self.means = old, _means(points, enrolled.labels)
        # A mean of n samples lies off its class's centre, which adds 1/n to a squared distance.
        self.excess = old.own.mean() / counts
        sizes, rows = counts[enrolled.labels], np.arange(len(points))
        apart = _distances(points, self.means)[rows, enrolled.labels]
        left_out = apart * (sizes / np.maximum(sizes - 1, 1)) ** 2  # from the others' mean
        self.reach = np.quantile(old.own, REACH) * (1 + 1 / counts)
        np.maximum.at(self.reach, enrolled.labels, left_out)

        # Features that were trained on the old classes draw new samples to their means. So the bar
        # may fall below zero, but no further than the enrolled samples themselves need.
        own = _distances(points, old.means).min(1) - left_out
        needed = (own + old.own.mean() / np.maximum(sizes - 1, 1)).min(initial=0)
        margins = np.where(at_stake, self._margins(old.points).max(1), needed)
        allowed = max(int(COST * (len(margins) + 1)) - 1, 0)
        self.bar = max(np.sort(margins)[-1 - allowed], needed)
        """The margin that takes a sample."""

    def _margins(self, points: np.ndarray) -> np.ndarray:
        nearest = _distances(points, self.old.means).min(1, keepdims=True)
        return np.asarray(nearest - _distances(points, self.means) + self.excess)

    def claims(self, samples: Features, spared: np.ndarray) -> Claims:
        """Samples that are `spared` keep their class."""
        points = self.old.whitened(samples.features)
        leads = self._margins(points) - self.bar
        leads[spared] = np.minimum(leads[spared], 0)
        close, taken = _distances(points, self.means) <= self.reach, leads.max(1) > 0
        chances = softmax(np.pad(self.old.scale * leads, ((0, 0), (1, 0))), axis=1)
        return Claims(chances, taken, taken & close[np.arange(len(leads)), leads.argmax(1)])
