"""Where the features z lie among the head's weights w, given the predicted class c."""

from typing import Literal

lazy import numpy as np

import osrbench
from osrbench import NonNegative
from osrbench_plugins.detectors.blocks import OnHead, ratio, squared_distances, squares, unit
from osrbench_plugins.detectors.classes import correct_members, means_of, members


class She(OnHead):
    """Similarity to the predicted class's stored pattern, negated.

    The score is -z . m_c, where m_c is the mean of that class's correctly classified samples.
    """

    citation = "Zhang et al., ICLR 2023"

    def fit(self, train: osrbench.Features) -> None:
        self.patterns = means_of(train.embeddings, correct_members(train))

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return -np.vecdot(z, self.patterns[samples.logits.argmax(1)])


class Nci(OnHead):
    """Alignment of the centred features with the predicted class's weights, negated.

    The score is -(z - m) . w_c / |z - m| - alpha |z|_1, where m is the training mean.
    """

    citation = "Liu and Qin, arXiv:2311.01479"

    alpha: NonNegative = 0.0
    """The weight of the features' norm."""

    def fit(self, train: osrbench.Features) -> None:
        self.centre = train.embeddings.mean(0, dtype=np.float64)

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        alignment = np.vecdot(unit(z - self.centre), samples.head_weight[samples.logits.argmax(1)])
        return -alignment - self.alpha * np.abs(z).sum(1)


class Fdbd(OnHead):
    """Mean distance to the decision boundaries, negated.

    The score is -mean_j |l_c - l_j| / |w_c - w_j| / |z - m|, where m is the training mean.
    """

    citation = "Liu and Qin, arXiv:2312.11536"

    def fit(self, train: osrbench.Features) -> None:
        self.centre = train.embeddings.mean(0, dtype=np.float64)
        weight = train.head_weight - train.head_weight.mean(0, dtype=np.float64)
        self.gaps = np.sqrt(squared_distances(weight, weight))

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        mean = self.to_boundaries(samples).sum(1) / (len(self.gaps) - 1)
        return -ratio(mean, np.sqrt(squares(z - self.centre)))

    def to_boundaries(self, samples: osrbench.Features) -> np.ndarray:
        """N x C distances, with 0 for the predicted class."""
        logits = samples.logits.astype(np.float64)
        return ratio(logits.max(1, keepdims=True) - logits, self.gaps[logits.argmax(1)])


class Ora(Fdbd):
    """The mean angle through which a sample must turn to reach a decision boundary, negated.

    Each angle is between z and its projection on the boundary with another class, seen from the
    mean of the class means. It is given as a share of 180 degrees.
    """

    citation = "Demirel, Fumero and Locatello, arXiv:2410.04525"

    angle: Literal["mean", "largest"] = "mean"
    """The paper takes the largest. Its authors' code uses the mean for their form of fDBD."""

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        self.centre = means_of(train.embeddings, members(train.labels)).mean(0)

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        z, predicted = z - self.centre, samples.logits.argmax(1)
        votes, steps = z @ samples.head_weight.T, self.to_boundaries(samples)
        # In the plane of z and a boundary's normal, the projection moves along the normal alone.
        normal = ratio(votes[np.arange(len(z)), predicted, None] - votes, self.gaps[predicted])
        across = np.sqrt(np.maximum(squares(z)[:, None] - normal**2, 0))
        angles = np.arctan2(normal, across) - np.arctan2(normal - steps, across)
        return -(angles.mean(1) if self.angle == "mean" else angles.max(1)) / np.pi
