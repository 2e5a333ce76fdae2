"""The size of a loss's gradient on the head's weights.

That gradient is an outer product of the features z and an error in the softmax p, so its norm
needs no backward pass.
"""

lazy import numpy as np
lazy from scipy.special import softmax

import osrbench
from osrbench import Positive
from osrbench_plugins.detectors.blocks import OnHead, squares


class GradNorm(OnHead):
    """The head's gradient towards a uniform softmax, in the L1 norm, negated.

    The score is -|z|_1 |p - 1 / C|_1 / t, where p = softmax(l / t).
    """

    citation = "Huang, Geng and Li, arXiv:2110.00218"

    t: Positive = 1.0
    """The temperature that divides the logits."""

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        p = softmax(samples.logits.astype(np.float64) / self.t, 1)
        return -np.abs(z).sum(1) * np.abs(p - 1 / p.shape[1]).sum(1) / self.t


class GradUncertainty(OnHead):
    """The head's gradient towards all classes at once, in the squared L2 norm, negated.

    The score is -|z|^2 |C p - 1|^2.
    """

    citation = "Lee and AlRegib, arXiv:2008.08030"

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        p = softmax(samples.logits.astype(np.float64), 1)
        return -squares(z) * squares(p.shape[1] * p - 1)
