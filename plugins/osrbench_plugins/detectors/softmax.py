"""Scores from p, the softmax of the logits l."""

lazy import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.special import softmax

import osrbench
from osrbench import Count, Positive
from osrbench_plugins.detectors import first_revision, graphs
from osrbench_plugins.detectors.blocks import OnLogits
from osrbench_plugins.detectors.classes import members
from osrbench_plugins.detectors.probabilities import (
    log_odds,
    log_of_minus_log,
    log_sigmoid,
    log_sum_exp,
    rising_exp,
    rising_sigmoid,
)

TEMPERATURES = (-9.0, 9.0)
"""The range searched, as the log of a multiple of the logits' spread."""
TIE_BREAK = 1e-11


def doubt(logits: np.ndarray) -> np.ndarray:
    """The largest softmax probability, negated."""
    return -rising_sigmoid(log_odds(logits).max(1))


class Msp(OnLogits):
    """The largest softmax probability, negated.

    The score is -max softmax(l / t).
    """

    citation = "Hendrycks and Gimpel, arXiv:1610.02136"

    t: Positive = 1.0
    """The temperature that divides the logits."""

    traced = graphs.msp

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return doubt(z / self.t)


@first_revision.was(first_revision.TemperatureScaling)
class TemperatureScaling(OnLogits):
    """The largest softmax probability at a fitted temperature, negated.

    The score is -max softmax(l / t), where t gives the validation samples the least cross-entropy.
    If they are all classified correctly, that would send t to zero, so each is then given the
    benefit of a doubt of 1 / (samples + 2), as in Platt's scaling.
    """

    citation = "Guo, Pleiss, Sun and Weinberger, arXiv:1706.04599"

    traced = graphs.msp

    def fit(self, train: osrbench.Features) -> None:
        self.chosen = {"temperature": 1.0}

    def tune(self, validation: osrbench.Features) -> None:
        logits = validation.logits.astype(np.float64)
        logits -= logits.max(1, keepdims=True)
        spread = float(-logits.mean()) or 1.0
        target = float(logits[np.arange(len(logits)), validation.labels].mean())
        target = target or -spread / (len(logits) + 2)

        def slope(log_t: float) -> float:
            """The cross-entropy is convex in 1 / t, and this is its derivative."""
            return (softmax(logits / (spread * np.exp(log_t)), 1) * logits).sum(1).mean() - target

        low, high = TEMPERATURES
        log_t = low if slope(low) <= 0 else high if slope(high) >= 0 else brentq(slope, low, high)
        self.chosen = {"temperature": float(spread * np.exp(log_t))}

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return doubt(z / self.chosen["temperature"])


@first_revision.was(first_revision.Entropy)
class Entropy(OnLogits):
    """The entropy of the softmax.

    The score is -sum p log p.
    """

    citation = "Chan, Rottmann and Gottschalk, arXiv:2012.06575"

    traced = graphs.entropy

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        odds = log_odds(z)
        return rising_exp(log_sum_exp(log_sigmoid(odds) + log_of_minus_log(odds)))


@first_revision.was(first_revision.Gen)
class Gen(OnLogits):
    """A generalised entropy that weighs small probabilities.

    The score is the mean of (p (1 - p))^gamma over the M likeliest classes.
    """

    citation = "Liu, Lochman and Zach, CVPR 2023"

    gamma: Positive = 0.1
    """The exponent."""
    M: Count | None = None
    """How many classes count. By default all."""

    traced = graphs.gen

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        odds = np.sort(log_odds(z))[:, ::-1][:, : self.M]
        terms = self.gamma * (2 * log_sigmoid(odds) - odds)
        return rising_exp(log_sum_exp(terms) - np.log(odds.shape[1]))


class KlMatching(OnLogits):
    """Divergence from the nearest class's typical softmax.

    The score is min_c KL(p || d_c), where d_c is the mean p of the validation samples that are
    predicted as class c.
    """

    citation = "Hendrycks et al., arXiv:1911.11132"

    traced = graphs.kl_matching

    def tune(self, validation: osrbench.Features) -> None:
        odds = log_odds(validation.logits.astype(np.float64))
        predicted = [odds[rows].T for rows in members(odds.argmax(1)) if len(rows)]
        typical = [log_sum_exp(log_sigmoid(o)) - log_sum_exp(log_sigmoid(-o)) for o in predicted]
        self.log_typical = log_sigmoid(np.array(typical))

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        odds = log_odds(z)
        p = np.exp(log_p := log_sigmoid(odds))
        divergence = (p * log_p).sum(1) - (p @ self.log_typical.T).max(1)
        # As p nears certainty, the divergence rises to a limit by less than float64 can show.
        return divergence + TIE_BREAK * (np.abs(divergence) + 1e-250) * odds.max(1)
