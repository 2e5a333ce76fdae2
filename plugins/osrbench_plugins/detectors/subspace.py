"""How far the features z leave the directions that the training features span."""

lazy import numpy as np

import osrbench
from osrbench import Count
from osrbench_plugins.detectors import first_revision
from osrbench_plugins.detectors.blocks import ROWS, OnHead, blocks, ratio, scatter, squares, unit
from osrbench_plugins.detectors.probabilities import (
    centred,
    log_odds,
    log_sigmoid,
    log_sum_exp,
    rising_exp,
)

EMPTY = 1e-11
"""A direction with less than this share of the largest variance holds only float32's rounding."""


class Residual(OnHead):
    """The length of the features' residual outside their principal space.

    The features are measured from the origin at which all logits are equal.
    """

    citation = "Wang, Li, Feng and Zhang, arXiv:2203.10807"

    d: Count | None = None
    """Principal dimensions. By default 1000, 512 or half the width, and at most half the rows."""

    def fit(self, train: osrbench.Features) -> None:
        weight, bias = centred(train.head_weight.T).T, centred(train.head_bias[None])[0]
        self.origin = -np.linalg.lstsq(weight, bias, rcond=np.sqrt(EMPTY))[0]
        parts = (train.embeddings[rows] - self.origin for rows in blocks(len(train)))
        variances, axes = np.linalg.eigh(scatter(parts))
        rank = int((variances > EMPTY * variances[-1]).sum())
        d = self.d or first_revision.vim_dimensions(train)
        if self.d and d >= rank:
            raise osrbench.OsrbenchError(
                f"d must be below {rank}, the dimensions that the training features span, "
                f"and it is {d}."
            )
        self.chosen = {"d": d if d < rank else rank // 2}
        self.minor_axes = axes[:, : len(axes) - self.chosen["d"]].copy()

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        return self.residual(z)

    def residual(self, z: np.ndarray) -> np.ndarray:
        return np.sqrt(squares((z - self.origin) @ self.minor_axes))


@first_revision.was(first_revision.Vim)
class Vim(Residual):
    """The features' residual outside their principal space, as a virtual logit.

    The score is a |residual of z| - log sum exp(l). The factor a gives the training residuals the
    mean by which the largest training logits exceed their samples' mean logits.
    """

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        parts = train.batches(ROWS)
        leads = np.sum([centred(part.logits).max(1).sum() for part in parts])
        residuals = np.sum([self.residual(part.embeddings).sum() for part in parts])
        self.chosen["alpha"] = float(ratio(leads, residuals))

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        energy = -log_sum_exp(samples.logits.astype(np.float64))
        return self.chosen["alpha"] * self.residual(z) + energy


@first_revision.was(first_revision.Pnml)
class Pnml(OnHead):
    """The regret of the predictive normalised maximum likelihood.

    The score is log sum_c p_c / (p_c + (1 - p_c) p_c^g) / log C. With z at unit length, p is the
    head's softmax, and g = h / (1 + h) for z's leverage h among the training features.
    """

    citation = "Bibas, Feder and Hassner, arXiv:2110.09246"

    def fit(self, train: osrbench.Features) -> None:
        parts = (unit(train.embeddings[rows]) for rows in blocks(len(train)))
        variances, axes = np.linalg.eigh(scatter(parts))
        spanned = variances > EMPTY * variances[-1]
        self.whitening = axes[:, spanned] / np.sqrt(variances[spanned])

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        z = unit(z)
        odds = log_odds(z @ samples.head_weight.T + samples.head_bias)
        leverage = squares(z @ self.whitening)[:, None]
        log_p = log_sigmoid(odds)
        shift = -leverage / (1 + leverage) * log_p
        # Each term is sigmoid(odds + shift). Their excess over the p_c, which sum to 1, is in logs.
        excess = np.log(np.maximum(-np.expm1(-shift), 1e-300))
        excess += log_sigmoid(odds + shift) + log_p - odds
        return np.log1p(rising_exp(log_sum_exp(excess))) / np.log(odds.shape[1])
