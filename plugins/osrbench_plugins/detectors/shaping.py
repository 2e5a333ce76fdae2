"""The energy E(l) = -log sum exp(l), after reshaping the features z or the head W and b."""

from abc import abstractmethod
from typing import Literal

lazy import numpy as np

import osrbench
from osrbench import Fraction
from osrbench_plugins.detectors import first_revision
from osrbench_plugins.detectors.blocks import OnHead, ratio
from osrbench_plugins.detectors.probabilities import centred, log_sum_exp


def _largest(z: np.ndarray, pruned: float) -> np.ndarray:
    """Each row's entries that are left, at least one, with the smallest of them first."""
    first = min(round(z.shape[1] * pruned), z.shape[1] - 1)
    return np.partition(z, first)[:, first:]


def _sharpening(z: np.ndarray, largest: np.ndarray) -> np.ndarray:
    return np.exp(z.sum(1) / largest.sum(1))[:, None]


def _head(z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
    return z @ samples.head_weight.T + samples.head_bias


class Shaping(OnHead):
    @abstractmethod
    def logits(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        """The reshaped logits. Where they divide by zero or overflow, the plain ones count."""

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        with np.errstate(all="ignore"):
            logits = self.logits(z, samples)
        defined = np.isfinite(logits).all(1, keepdims=True)
        return -log_sum_exp(np.where(defined, logits, samples.logits))


class React(Shaping):
    """Energy after clipping large features.

    The score is E(W min(z, c) + b), where c is a percentile of all training features.
    """

    citation = "Sun, Guo and Li, arXiv:2111.12797"

    percentile: Fraction = 0.9
    """Where to clip."""

    def fit(self, train: osrbench.Features) -> None:
        self.highest = np.quantile(train.embeddings, self.percentile)

    def logits(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return _head(np.minimum(z, self.highest), samples)


class Vra(Shaping):
    """Energy after clipping each feature to its usual range.

    The score is E(W clip(z, low, high) + b), with percentiles of each training feature.
    """

    citation = "Xu, Lian, Liu and Tao, arXiv:2302.11716"

    lower_percentile: Fraction = 0.01
    """Where to clip from below."""
    upper_percentile: Fraction = 0.99
    """Where to clip from above."""

    def validate(self) -> None:
        if self.lower_percentile > self.upper_percentile:
            raise osrbench.OsrbenchError("lower_percentile must not exceed upper_percentile.")

    def fit(self, train: osrbench.Features) -> None:
        shares = [self.lower_percentile, self.upper_percentile]
        self.limits = np.quantile(train.embeddings.T.copy(), shares, 1, overwrite_input=True)

    def logits(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return _head(z.clip(*self.limits), samples)


@first_revision.was(first_revision.Ash)
class Ash(Shaping):
    """Energy after pruning small features and scaling the rest.

    The score is E(W pruned(z) exp(s1 / s2) + b), where s1 and s2 sum z before and after pruning.
    Features that are equal at the cut share the places that are left.
    """

    citation = "Djurisic, Bozanic, Ashok and Liu, ICLR 2023"

    percentile: Fraction = 0.65
    """The share of smallest features that counts as pruned."""
    variant: Literal["ash-s", "ash-p", "ash-b"] = "ash-s"
    """Scale, prune or binarise."""

    def logits(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        largest = _largest(z, self.percentile)
        above, level = z > largest[:, :1], z == largest[:, :1]
        kept = above + level * ((largest.shape[1] - above.sum(1)) / level.sum(1))[:, None]
        if self.variant == "ash-b":
            return _head(kept * z.sum(1, keepdims=True) / largest.shape[1], samples)
        return _head(
            kept * z * (_sharpening(z, largest) if self.variant == "ash-s" else 1), samples
        )


class Scale(Shaping):
    """Energy after scaling the features as ASH does, without pruning.

    The score is E(W z exp(s1 / s2) + b), where s1 sums z and s2 its largest entries.
    """

    citation = "Xu, Chen, Franchi and Yao, arXiv:2310.00227"

    percentile: Fraction = 0.65
    """The share of smallest features that counts as pruned."""

    def logits(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return _head(z * _sharpening(z, _largest(z, self.percentile)), samples)


class Dice(Shaping):
    """Energy from the head's most contributing weights alone.

    The score is E((M * W) z + b), where M masks the share p of weights with the least mean
    contribution.
    """

    citation = "Sun and Li, arXiv:2111.09805"

    p: Fraction = 0.7
    """The share of weights to drop."""

    def fit(self, train: osrbench.Features) -> None:
        contributions = train.embeddings.mean(0, dtype=np.float64) * train.head_weight
        cut = int(np.float32(self.p * (contributions.size - 1)))  # 0.7 x 90 is 62.99... in float64
        kept = contributions > np.partition(contributions, cut, None)[cut]
        self.weight = np.where(kept, train.head_weight, 0)

    def logits(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return z @ self.weight.T + samples.head_bias


@first_revision.was(first_revision.Lts)
class Lts(Shaping):
    """Energy of logits scaled by how spread out the features are.

    The score is E(l (s1 / s2)^2), where s1 sums the positive features and s2 their largest share
    p. The logits l are measured from their mean.
    """

    citation = "Djurisic, Liu and Nikolic, arXiv:2409.01175"

    p: Fraction = 0.05
    """The share of largest features."""

    def logits(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        z = np.maximum(z, 0)
        spread = np.maximum(ratio(z.sum(1), _largest(z, 1 - self.p).sum(1)), 1)
        return self.unscaled(samples) * spread[:, None] ** 2

    def unscaled(self, samples: osrbench.Features) -> np.ndarray:
        return centred(samples.logits)
