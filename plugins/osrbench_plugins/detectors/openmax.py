"""OpenMax."""

from typing import Literal

lazy import numpy as np
lazy from scipy.optimize import brentq

import osrbench
from osrbench import Count
from osrbench_plugins.detectors.classes import correct_members

STEEPEST = 1e6
"""The Weibull shape for a tail of equal distances, whose likelihood has no maximum."""


def fit_weibull(values: np.ndarray) -> tuple[float, float]:
    """The maximum-likelihood shape and scale for positive values."""
    logs = np.log(values / values.max())

    def slope(shape: float) -> float:
        return np.average(logs, weights=np.exp(shape * logs)) - logs.mean() - 1 / shape

    shape = brentq(slope, 1e-6, STEEPEST) if slope(STEEPEST) > 0 else STEEPEST
    return shape, values.max() * np.exp(shape * logs).mean() ** (1 / shape)


class OpenMax(osrbench.Detector):
    """Softmax with an extra class, fed by how far the logits lie from each class's mean.

    For each class, a Weibull distribution is fitted to the largest distances between the mean
    logits and its correctly classified training samples, shifted to start at 1. The distance is
    Euclidean / 200 + cosine. A sample's i-th largest logit v keeps the share
    w = 1 - (alpha + 1 - i) / alpha x CDF(distance), and the unknown class gets the sum of v(1 - w).
    """

    citation = "Bendale and Boult, arXiv:1511.06233"

    space: Literal["logits"] = "logits"
    tail: Count = 20
    """How many of each class's largest distances the Weibull is fitted to."""
    alpha: Count = 10
    """How many of the largest logits are revised, at most all."""
    novelty: Literal["known", "unknown"] = "known"
    """One minus the best known class's probability, as in the paper, or the unknown class's."""

    def fit(self, train: osrbench.Features) -> None:
        logits, members = train.logits.astype(np.float64), correct_members(train)
        self.means = np.stack([logits[rows].mean(0) for rows in members])
        distances = self._distances(logits)
        tails = [np.sort(distances[rows, c])[-self.tail :] for c, rows in enumerate(members)]
        self.shifts = np.array([1 - tail[0] for tail in tails])
        self.shapes, self.scales = np.array([fit_weibull(t + 1 - t[0]) for t in tails]).T

    def score(self, samples: osrbench.Features) -> np.ndarray:
        probabilities = self._probabilities(samples)
        if self.novelty == "unknown":
            return probabilities[:, -1]
        probabilities[np.arange(len(samples)), probabilities[:, :-1].argmax(1)] = 0
        return probabilities.sum(1)  # 1 - p, without rounding a confident sample to zero

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        return self._probabilities(samples)[:, :-1]

    def _distances(self, logits: np.ndarray) -> np.ndarray:
        products = logits @ self.means.T
        ours, theirs = np.square(logits).sum(1)[:, None], np.square(self.means).sum(1)
        euclidean = np.sqrt(np.maximum(ours + theirs - 2 * products, 0))
        return euclidean / 200 + 1 - products / np.maximum(np.sqrt(ours * theirs), 1e-300)

    def _probabilities(self, samples: osrbench.Features) -> np.ndarray:
        """N x (C + 1), with the unknown class last."""
        logits = samples.logits.astype(np.float64)
        shifted = np.maximum(self._distances(logits) + self.shifts, 0)
        with np.errstate(over="ignore"):
            outlying = -np.expm1(-((shifted / self.scales) ** self.shapes))
        alpha = min(self.alpha, logits.shape[1])
        ranks = np.argsort(-logits, axis=1, kind="stable").argsort(1)
        moved = logits * outlying * np.maximum(alpha - ranks, 0) / alpha
        revised = np.column_stack([logits - moved, moved.sum(1)])
        powers = np.exp(revised - revised.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)
