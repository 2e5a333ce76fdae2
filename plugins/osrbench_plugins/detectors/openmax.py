"""OpenMax."""

from typing import Literal

lazy import numpy as np
lazy from scipy.optimize import brentq

import osrbench
from osrbench import Count
from osrbench_plugins.detectors import first_revision, graphs
from osrbench_plugins.detectors.blocks import ratio, squares
from osrbench_plugins.detectors.classes import correct_members, means_of
from osrbench_plugins.detectors.probabilities import log_odds, rising_sigmoid

SMALL_LOGIT = 2.0
STEEPEST = 1e6
"""The Weibull shape for a tail of equal distances, whose likelihood has no maximum."""


def fit_weibull(values: np.ndarray) -> tuple[float, float]:
    """The maximum-likelihood shape and scale for positive values."""
    logs = np.log(values / values.max())

    def slope(shape: float) -> float:
        return np.average(logs, weights=np.exp(shape * logs)) - logs.mean() - 1 / shape

    shape = brentq(slope, 1e-6, STEEPEST) if slope(STEEPEST) > 0 else STEEPEST
    return shape, values.max() * np.exp(shape * logs).mean() ** (1 / shape)


def _distance(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Euclidean / 200 + cosine, between the rows at the same place."""
    cosine = ratio(np.vecdot(ours, theirs), np.sqrt(squares(ours) * squares(theirs)))
    return np.sqrt(squares(ours - theirs)) / 200 + 1 - cosine


def _level(logits: np.ndarray) -> np.float64:
    """OpenMax pulls logits towards zero, so logits that lie far to one side of it are centred."""
    level = logits.mean(dtype=np.float64)
    lead = logits.max(1).mean(dtype=np.float64) - level
    return level * (abs(level) > max(lead, SMALL_LOGIT))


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

    traced = graphs.openmax

    def fit(self, train: osrbench.Features) -> None:
        members = correct_members(train)
        self.level = _level(train.logits) * (self.revision > first_revision.UNNUMBERED)
        self.means = means_of(train.logits, members) - self.level
        tails = [
            np.sort(_distance(train.logits[rows] - self.level, mean[None]))[-self.tail :]
            for rows, mean in zip(members, self.means, strict=True)
        ]
        self.shifts = np.array([1 - tail[0] for tail in tails])
        self.shapes, self.scales = np.array([fit_weibull(t + 1 - t[0]) for t in tails]).T

    def score(self, samples: osrbench.Features) -> np.ndarray:
        odds = self._odds(samples)
        return rising_sigmoid(odds[:, -1] if self.novelty == "unknown" else -odds[:, :-1].max(1))

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        return rising_sigmoid(self._odds(samples)[:, :-1])

    def _odds(self, samples: osrbench.Features) -> np.ndarray:
        """N x (C + 1) log-odds, with the unknown class last."""
        logits, rows = samples.logits - self.level, np.arange(len(samples))
        alpha = min(self.alpha, logits.shape[1])
        revised = np.column_stack([logits, np.zeros(len(logits))])
        for rank, c in enumerate(np.argsort(-logits, axis=1, kind="stable").T[:alpha]):
            shifted = np.maximum(_distance(logits, self.means[c]) + self.shifts[c], 0)
            with np.errstate(over="ignore"):
                outlying = -np.expm1(-((shifted / self.scales[c]) ** self.shapes[c]))
            moved = logits[rows, c] * outlying * (alpha - rank) / alpha
            revised[rows, c] -= moved
            revised[:, -1] += moved
        return log_odds(revised)
