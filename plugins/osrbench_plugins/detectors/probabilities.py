"""Probabilities that keep their order where float64 would round them to 0 or 1."""

lazy import numpy as np
lazy from scipy.special import expit

NEAR_ZERO, NEAR_ONE = -600.0, 25.0
"""The log-odds beyond which float64 begins to lose the differences between probabilities."""


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Of each row. It is several times quicker than scipy's, which also takes signs and weights."""
    largest = values.max(1, keepdims=True)
    return largest[:, 0] + np.log(np.exp(values - largest).sum(1))


def centred(logits: np.ndarray) -> np.ndarray:
    """Each row less its mean, which changes no probability."""
    return logits - logits.mean(1, np.float64, keepdims=True)


def log_odds(logits: np.ndarray) -> np.ndarray:
    """log p / (1 - p) for p = softmax(logits), with no rounding of 1 - p to zero."""
    top = np.arange(len(logits)), logits.argmax(1)
    below = logits - logits[top][:, None]
    below[top] = -np.inf
    rest = log_sum_exp(below)
    odds = below - np.log(1 + np.exp(rest)[:, None] - np.exp(below))
    odds[top] = -rest
    return odds


def log_sigmoid(odds: np.ndarray) -> np.ndarray:
    return np.minimum(odds, 0) - np.log1p(np.exp(-np.abs(odds)))


def rising_sigmoid(odds: np.ndarray, lowest: float = NEAR_ZERO) -> np.ndarray:
    """The probability of these log-odds, continued along its tangents where it would saturate."""
    inside = odds.clip(lowest, NEAR_ONE)
    return expit(inside) * (1 + expit(-inside) * (odds - inside))


def rising_exp(logs: np.ndarray) -> np.ndarray:
    """exp, continued along its tangent where it would underflow."""
    inside = np.maximum(logs, NEAR_ZERO)
    return np.exp(inside) * (1 + logs - inside)


def log_of_minus_log(odds: np.ndarray) -> np.ndarray:
    """log(-log p) from p's log-odds. Where -log p underflows, it equals exp(-odds)."""
    inside = np.minimum(odds, -NEAR_ZERO)
    return np.log(-log_sigmoid(inside)) + inside - odds
