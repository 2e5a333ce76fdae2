"""The probabilities that a scores table keeps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from osrbench.metrics import probabilities
from osrbench.metrics.probabilities import Calibration, fit_calibration
from osrbench.metrics.protected import members, protection_column
from osrbench.records.precision import cut
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest
lazy from osrbench.features.source import FoldFeatures

CHANCE_BITS = 6
"""Steps of under 2%. A threshold is such a step, so cutting changes no referral."""


def calibration(fold: FoldFeatures) -> Calibration:
    """It comes from the embedder's logits, so all detectors share it."""
    logits, labels = fold.validation.logits, fold.validation.labels
    key = digest(
        "calibration", fold.hash, labels.tolist(), file_digest(Path(probabilities.__file__))
    )
    return cache.arrays("features", key, lambda: fit_calibration(logits, labels))


def chance_of(name: str, chances: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """The probability of a class, or of several that are joined."""
    return np.minimum(chances[:, np.isin(classes, members(name, classes))].sum(1), 1)


def protection_columns(
    chances: np.ndarray, classes: Sequence[str], rates: Mapping[str, float]
) -> dict[str, np.ndarray]:
    return {
        protection_column(name, rate): cut(chance_of(name, chances, classes), CHANCE_BITS)
        for name, rate in rates.items()
    }
