"""Deep Open Classification."""

lazy import numpy as np
lazy from scipy.special import expit
lazy from sklearn.preprocessing import StandardScaler

import osrbench
from osrbench import Positive
from osrbench_plugins.detectors import first_revision
from osrbench_plugins.detectors.logistic import one_against_rest
from osrbench_plugins.detectors.probabilities import NEAR_ONE, rising_sigmoid


@first_revision.was(first_revision.Doc)
class Doc(osrbench.Detector):
    """One-vs-rest sigmoids, each with a threshold of its own: how far the best falls short.

    Class c's threshold is t = max(0.5, 1 - alpha x sigma), where sigma is the spread of its
    training probabilities mirrored around 1. The score is the smallest t - p over the classes.
    The sigmoids are logistic regressions on the embedder's standardised features.
    """

    citation = "Shu, Xu and Liu, arXiv:1709.08716"

    space = "features"
    alpha: Positive = 3.0
    """How many standard deviations below 1 each threshold lies."""
    own_threshold: bool = False
    """Reject exactly when every class is below its threshold, in place of calibrating."""

    def fit(self, train: osrbench.Features) -> None:
        self.scaler, counts = StandardScaler(), np.bincount(train.labels)
        points = self.scaler.fit_transform(train.embeddings.astype(float))
        targets = train.labels[:, None] == np.arange(len(counts))
        self.weight, self.bias = self.regress(points, targets)
        misses = expit(-self.odds(train)[targets])
        spreads = np.sqrt(np.bincount(train.labels, misses**2) / counts)
        self.thresholds = np.maximum(0.5, 1 - self.alpha * spreads)
        self.chosen = {"class_thresholds": self.thresholds}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return self.shortfalls(self.odds(samples)).min(1)

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        return rising_sigmoid(self.odds(samples))

    def fixed_threshold(self) -> float | None:
        return 0.0 if self.own_threshold else None

    def regress(self, points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return one_against_rest(points, targets)

    def odds(self, samples: osrbench.Features) -> np.ndarray:
        return self.scaler.transform(samples.embeddings.astype(float)) @ self.weight + self.bias

    def shortfalls(self, odds: np.ndarray) -> np.ndarray:
        return self.thresholds - rising_sigmoid(odds, -NEAR_ONE)
