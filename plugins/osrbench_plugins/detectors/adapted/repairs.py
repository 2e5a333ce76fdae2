"""Where pytorch-ood fails on our inputs: few rows, rare classes and zero vectors."""

from typing import Any

lazy import numpy as np
lazy import torch
lazy from sklearn.covariance import ledoit_wolf_shrinkage
lazy from torch import Tensor

import osrbench
from osrbench_plugins.detectors.classes import correct_members, within_classes

LIBRARY_RIDGE = 1e-6


def _ridge(train: osrbench.Features) -> float:
    """Ledoit and Wolf's shrinkage of the within-class covariance, times its mean variance."""
    _, residuals = within_classes(train.embeddings, train.labels)
    shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True)
    return max(float(shrinkage * np.square(residuals).mean()), LIBRARY_RIDGE)


def fit_mahalanobis(model: Any, train: osrbench.Features, inputs: Tensor, labels: Tensor) -> None:
    """The library's fit, but in float64, and shrunk where too few rows leave it singular."""
    means, residuals = within_classes(train.embeddings, train.labels)
    rows, width = residuals.shape
    ridge = rows * _ridge(train) if rows - len(means) < width else LIBRARY_RIDGE

    def precision(centred: Tensor) -> Tensor:
        return torch.linalg.inv(centred.T @ centred + ridge * torch.eye(width, dtype=inputs.dtype))

    model.mu, model.precision = torch.from_numpy(means), precision(torch.from_numpy(residuals))
    if hasattr(model, "background_mu"):
        model.background_mu = inputs.mean(0)
        model.background_precision = precision(inputs - model.background_mu)


def gmm_ridge(arguments: dict[str, Any], train: osrbench.Features) -> dict[str, Any]:
    singular = np.bincount(train.labels).min() <= train.embeddings.shape[1]
    return {"reg": arguments["reg"] or (_ridge(train) if singular else LIBRARY_RIDGE)}


def vim_dimensions(arguments: dict[str, Any], train: osrbench.Features) -> dict[str, Any]:
    """The principal space must leave the training rows a residual, or the score is NaN."""
    rows, width = train.embeddings.shape
    published = 1000 if width >= 2048 else 512 if width >= 768 else width // 2
    d = arguments["d"] or min(published, rows // 2)
    if d >= min(rows, width):
        raise osrbench.OsrbenchError(f"d must be below {min(rows, width)}, and it is {d}.")
    return {"d": d}


def fit_she(model: Any, train: osrbench.Features, inputs: Tensor, labels: Tensor) -> None:
    """The library gives up on a class that is never predicted correctly."""
    model.patterns = torch.stack([inputs[rows].mean(0) for rows in correct_members(train)])


def enough_neighbours(arguments: dict[str, Any], train: osrbench.Features) -> dict[str, Any]:
    if (k := arguments["k"]) > len(train):
        raise osrbench.OsrbenchError(
            f"k = {k} needs at least {k} training samples, and there are {len(train)}. "
            "Choose a smaller k."
        )
    return {}


def plain_energy(samples: osrbench.Features) -> np.ndarray:
    return -np.asarray(np.logaddexp.reduce(samples.logits.astype(np.float64), axis=1))


def zero(samples: osrbench.Features) -> np.ndarray:
    return np.zeros(len(samples))
