"""Scores from the training samples whose features z point the same way."""

lazy import numpy as np
lazy from scipy.special import softmax

import osrbench
from osrbench import Count, Positive
from osrbench_plugins.detectors import first_revision
from osrbench_plugins.detectors.blocks import ROWS, OnHead, blocks, unit
from osrbench_plugins.detectors.classes import require_neighbours
from osrbench_plugins.detectors.probabilities import centred, log_sum_exp

TILE = 8192
"""Training samples in one matrix product."""
WEAKEST = 1e-15
"""No probability or tie counts as less, so that float32 holds their products."""


class KnnDistance(osrbench.Detector):
    """Distance to the k-th nearest training sample, at unit length.

    The score is the k-th smallest |z / |z| - z_i / |z_i||.
    """

    citation = "Sun, Ming, Zhu and Li, ICML 2022"

    space = "features"
    k: Count = 50
    """Which neighbour."""
    normalize: bool = True
    """Scale the features to unit length."""

    def fit(self, train: osrbench.Features) -> None:
        require_neighbours(self.k, train)
        self.search = osrbench.Neighbours(train.embeddings, self.context.device, self.normalize)

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return self.search.nearest(samples.embeddings, self.k)[0][:, -1]


def _confidence(samples: osrbench.Features) -> np.ndarray:
    return log_sum_exp(centred(samples.logits))


@first_revision.was(first_revision.NnGuide)
class NnGuide(OnHead):
    """Energy, guided by similarity to confident training samples.

    The score is -s times the mean of the k largest s_i cos(z, z_i). The confidence s is
    log sum exp(l) of the logits less their mean, which keeps it positive.
    """

    citation = "Park, Jung and Teoh, arXiv:2309.14888"

    k: Count = 10
    """How many neighbours guide."""

    def fit(self, train: osrbench.Features) -> None:
        require_neighbours(self.k, train)
        self.bank = np.empty(train.embeddings.shape, np.float32)
        for rows in blocks(len(train)):
            self.bank[rows] = unit(train.embeddings[rows]) * _confidence(train.take(rows))[:, None]

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        directions, best = unit(z).astype(np.float32), np.empty((len(z), 0), np.float32)
        for rows in blocks(len(self.bank), max(TILE, self.k)):
            best = np.hstack([best, directions @ self.bank[rows].T])
            best.partition(-self.k)
            best = best[:, -self.k :]
        return -_confidence(samples) * best.mean(1, np.float64)


def _relatives(samples: osrbench.Features) -> tuple[np.ndarray, np.ndarray]:
    p = np.maximum(softmax(samples.logits, 1), WEAKEST)
    return unit(samples.embeddings).astype(np.float32), p.astype(np.float32)


class Relation(OnHead):
    """How strongly a sample is tied to the training samples by features and softmax, negated.

    The score is -log sum_i (cos(z, z_i) p . p_i)^power, over the ties with a positive cosine.
    """

    citation = "Kim, Yun and Song, arXiv:2301.12321"

    power: Positive = 8.0
    """The higher it is, the more the closest ties count."""

    def fit(self, train: osrbench.Features) -> None:
        self.tiles = [_relatives(part) for part in train.batches(ROWS)]

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        (directions, p), sums = _relatives(samples), []
        for their_directions, their_p in self.tiles:
            ties = np.maximum((directions @ their_directions.T) * (p @ their_p.T), WEAKEST)
            sums.append(log_sum_exp(self.power * np.log(ties)))
        return -log_sum_exp(np.column_stack(sums).astype(np.float64))
