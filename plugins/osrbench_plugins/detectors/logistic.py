"""Logistic regressions of each class against the rest, solved together."""

lazy import numpy as np
lazy from scipy.optimize import minimize

from osrbench_plugins.detectors.blocks import whitening
from osrbench_plugins.detectors.probabilities import log_sigmoid

CURVATURE = 0.002
"""A typical p (1 - p) at the optimum, as a share of its value for even odds. It sets only speed."""
TOLERANCE = 1e-5
"""Of the gradient. It leaves the probabilities within about 1e-4 of the optimum's."""


def one_against_rest(points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The F x C weights and C biases for centred points, with the penalty |w|^2 / 2.

    L-BFGS works in coordinates where the Hessian is roughly the identity, and there needs a
    small share of the steps.
    """
    rows, classes = targets.shape
    curvature = CURVATURE * (classes - 1) / classes**2
    inputs = np.column_stack([points, np.ones(rows)])
    penalties = np.append(np.ones(points.shape[1]), 0)
    axes = whitening(curvature * (inputs.T @ inputs) + np.diag(penalties))
    signs = np.where(targets, 1.0, -1.0).T.copy()

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(classes, -1) @ axes.T
        fits = log_sigmoid(signs * (weights @ inputs.T))
        gradient = (signs * np.expm1(fits)) @ inputs + penalties * weights
        return (penalties * weights**2).sum() / 2 - fits.sum(), (gradient @ axes).ravel()

    start = np.zeros((classes, len(axes)))
    start[:, -1] = -np.log(classes - 1) / axes[-1, -1]
    options = {"gtol": TOLERANCE, "ftol": 0}
    found = minimize(loss, start.ravel(), method="L-BFGS-B", jac=True, options=options)
    weights = axes @ found.x.reshape(classes, -1).T
    return weights[:-1], weights[-1]
