"""Scores from the size of the logits l."""

lazy import numpy as np

import osrbench
from osrbench import Positive
from osrbench_plugins.detectors import graphs
from osrbench_plugins.detectors.blocks import OnLogits
from osrbench_plugins.detectors.probabilities import log_sum_exp


class MaxLogit(OnLogits):
    """The largest logit, negated."""

    citation = "Hendrycks et al., arXiv:1911.11132"

    traced = graphs.max_logit

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return -z.max(1)


class Energy(OnLogits):
    """The free energy of the logits.

    The score is -t log sum exp(l / t).
    """

    citation = "Liu, Wang, Owens and Li, NeurIPS 2020"

    t: Positive = 1.0
    """The temperature that divides the logits."""

    traced = graphs.energy

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return -self.t * log_sum_exp(z / self.t)
