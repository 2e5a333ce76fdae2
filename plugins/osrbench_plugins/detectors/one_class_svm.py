"""The one-class SVM."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

import osrbench
from osrbench import Count, Positive


class OneClassSvm(osrbench.Detector):
    """How far a sample lies outside a one-class SVM fitted to all known classes together.

    The score is rho - sum_i a_i exp(-gamma |x - x_i|^2), with scikit-learn's defaults.
    """

    citation = "Vetrova, Coup, Frank and Cree, IVCNZ 2018"

    nu: Annotated[float, Interval(gt=0, lt=1)] = 0.5
    """The share of training samples that may lie outside."""
    gamma: Positive | Literal["scale"] = "scale"
    """The kernel's inverse width. Scale is 1 / (dimensions x variance)."""
    max_rows: Count = 10_000
    """Fitting takes quadratic time, so a larger training set is cut to this many, at random."""

    def fit(self, train: osrbench.Features) -> None:
        from sklearn.svm import OneClassSVM

        rows = np.random.default_rng(self.context.seed).permutation(len(train))[: self.max_rows]
        self.svm = OneClassSVM(nu=self.nu, gamma=self.gamma).fit(train.embeddings[np.sort(rows)])
        self.chosen = {"rows": len(rows)}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return -self.svm.decision_function(samples.embeddings)
