"""The one-class SVM."""

from typing import Annotated, Literal

from annotated_types import Interval
lazy import numpy as np
lazy from sklearn.svm import OneClassSVM

import osrbench
from osrbench import Count, Positive
from osrbench_plugins.detectors.classes import at_most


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
        train = at_most(train, self.max_rows, self.context.seed)
        self.svm = OneClassSVM(nu=self.nu, gamma=self.gamma).fit(train.embeddings)
        self.chosen = {"rows": len(train)}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return -self.svm.decision_function(samples.embeddings)
