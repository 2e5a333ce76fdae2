"""Deep Open Classification."""

import warnings

lazy import numpy as np
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.preprocessing import StandardScaler

import osrbench
from osrbench import Positive
from osrbench_plugins.detectors.classes import members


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
        self.scaler = StandardScaler()
        inputs = self.scaler.fit_transform(train.embeddings.astype(float))
        classes = members(train.labels)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.sigmoids = [
                LogisticRegression(max_iter=300).fit(inputs, train.labels == label)
                for label in range(len(classes))
            ]
        shortfalls = 1 - self.classify(train)
        spreads = [np.sqrt(np.mean(shortfalls[rows, c] ** 2)) for c, rows in enumerate(classes)]
        self.thresholds = np.maximum(0.5, 1 - self.alpha * np.array(spreads))
        self.chosen = {"class_thresholds": self.thresholds}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return (self.thresholds - self.classify(samples)).min(1)

    def classify(self, samples: osrbench.Features) -> np.ndarray:
        inputs = self.scaler.transform(samples.embeddings.astype(float))
        return np.column_stack([sigmoid.predict_proba(inputs)[:, 1] for sigmoid in self.sigmoids])

    def fixed_threshold(self) -> float | None:
        return 0.0 if self.own_threshold else None
