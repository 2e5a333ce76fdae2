"""The one-class SVM."""

from typing import Annotated, Literal

from annotated_types import Interval
lazy import numpy as np
lazy from sklearn.svm import OneClassSVM

import osrbench
from osrbench import Count, Positive
from osrbench_plugins.detectors import first_revision
from osrbench_plugins.detectors.blocks import OnFeatures, blocks, squared_distances, squares
from osrbench_plugins.detectors.classes import at_most, means_of, members

TILE = 4096
"""About how many support vectors enter one matrix product."""
TOLERANCE = 1e-6
"""Tight enough for the order of the rows to make no difference."""


@first_revision.was(first_revision.OneClassSvm)
class OneClassSvm(OnFeatures):
    """How far a sample lies outside the nearest of the classes' one-class SVMs.

    The score is min_c log(rho_c / sum_i a_i exp(-gamma |x - x_i|^2)) over the support vectors x_i
    of class c, so it is positive outside every class.
    """

    citation = "Vetrova, Coup, Frank and Cree, IVCNZ 2018"

    space: str = "embeddings"
    nu: Annotated[float, Interval(gt=0, lt=1)] = 0.5
    """The share of training samples that may lie outside."""
    gamma: Positive | Literal["scale"] = "scale"
    """The kernel's inverse width. Scale is 1 / (dimensions x variance within the classes)."""
    max_rows: Count = 4000
    """Fitting takes quadratic time, so a larger class is cut to this many, at random."""

    def fit(self, train: osrbench.Features) -> None:
        points, seed = train.embeddings, self.context.seed
        classes = [at_most(rows, self.max_rows, seed) for rows in members(train.labels)]
        means, count = means_of(points, classes), sum(map(len, classes))
        spread = sum(squares(points[rows] - means[c]).sum() for c, rows in enumerate(classes))
        gamma = count / float(spread or count) if self.gamma == "scale" else self.gamma
        supports, log_weights = [], []
        for rows, mean in zip(classes, means, strict=True):
            residuals = points[rows] - mean
            svm = OneClassSVM(kernel="precomputed", nu=self.nu, tol=TOLERANCE)
            svm.fit(np.exp(-gamma * squared_distances(residuals, residuals)))
            supports.append(points[rows[svm.support_]])
            log_weights.append(np.log(svm.dual_coef_[0] / svm.offset_))
        self.centre = means.mean(0)
        self.tiles = [
            (
                np.vstack(supports[some]) - self.centre,
                np.hstack(log_weights[some]),
                np.cumsum([0, *map(len, supports[some])])[:-1],
            )
            for some in blocks(len(classes), max(TILE // max(map(len, supports)), 1))
        ]
        self.chosen = {"rows": count, "gamma": gamma}

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        z, inside = z - self.centre, []
        for supports, log_weights, starts in self.tiles:
            terms = log_weights - self.chosen["gamma"] * squared_distances(z, supports)
            largest = terms.max(1, keepdims=True)
            sums = np.add.reduceat(np.exp(terms - largest), starts, 1)
            inside.append(largest[:, 0] + np.log(sums.max(1)))
        return -np.max(inside, 0)
