"""A linear head for embedders that have no classifier."""

import warnings
from collections.abc import Mapping

import numpy as np
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LogisticRegression

from osrbench.contracts.features import Features

PENALTY = 0.1


def fit_probe(features: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Logistic regression on features centred and scaled to a mean squared length of one."""
    centre = features.mean(0, dtype=np.float64)
    centred = features - centre
    scale = np.sqrt(np.square(centred).sum(1).mean()) or 1.0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(alpha=PENALTY, max_iter=300).fit(centred / scale, labels)
    weight, bias = model.coef_ / scale, model.intercept_
    if len(weight) == 1:  # for two classes scikit-learn keeps only the difference
        weight, bias = np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    return {
        "head_weight": weight.astype(np.float32),
        "head_bias": (bias - weight @ centre).astype(np.float32),
    }


def with_head(samples: Features, head: Mapping[str, np.ndarray]) -> Features:
    """The samples with this head and its logits, or as they are if there is none."""
    if not head:
        return samples
    # In float64 the product's rounding, which depends on the batch, stays below float32's.
    logits = samples.features @ head["head_weight"].T.astype(np.float64) + head["head_bias"]
    return samples.replace(logits=logits.astype(np.float32), **head)
