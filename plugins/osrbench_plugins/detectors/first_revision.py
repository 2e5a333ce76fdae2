"""What revised detectors computed at revision 1, on which the models exported then depend.

Each class here overrides the methods of today's detector, whose options it reads.
"""

from collections.abc import Callable
from typing import Any

lazy import numpy as np
lazy import torch
lazy from pytorch_ood import detector as library
lazy from scipy.special import expit
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.svm import OneClassSVM

import osrbench
from osrbench import Features
from osrbench_plugins.detectors.classes import at_most

UNNUMBERED = 0
"""The revision in a model of model_version 1, before `openmax` and `mahalanobis` allowed for
extreme inputs."""


def was[D: type[osrbench.Detector]](old: type) -> Callable[[D], D]:
    """Makes a detector revision 2, and gives it `old` methods when it is set back to 1."""

    def revise(current: Any) -> Any:
        def fresh(self: Any, context: osrbench.Context) -> Any:
            plugin = osrbench.Detector.fresh(self, context)
            if self.revision < type(self).revision:
                plugin.__class__ = type(current.__name__, (old, type(self)), {"revision": 1})
            return plugin

        current.revision, current.fresh = 2, fresh
        return current

    return revise


def vim_dimensions(train: Features) -> int:
    rows, width = train.embeddings.shape
    return min(1000 if width >= 2048 else 512 if width >= 768 else width // 2, rows // 2)


class AbsoluteRidge:
    def least_ridge(self, residuals: np.ndarray) -> float:
        return 1e-6


class Lts:
    def unscaled(self, samples: Features) -> np.ndarray:
        return samples.logits


def _tensors(*arrays: np.ndarray) -> list[torch.Tensor]:
    return [torch.tensor(array, dtype=torch.float32) for array in arrays]


def _head(train: Features) -> Callable[[torch.Tensor], torch.Tensor]:
    weight, bias = _tensors(train.head_weight, train.head_bias)
    return lambda z: torch.nn.functional.linear(z.flatten(1), weight.to(z), bias.to(z))


class Entropy:
    def formula(self, z: np.ndarray, samples: Features) -> np.ndarray:
        return library.Entropy.score(torch.tensor(z)).numpy()


class Gen:
    def formula(self: Any, z: np.ndarray, samples: Features) -> np.ndarray:
        return library.GEN.score(torch.tensor(z), self.gamma, self.M).numpy()


class TemperatureScaling:
    def tune(self, validation: Features) -> None:
        logits, labels = torch.tensor(validation.logits), torch.tensor(validation.labels)
        fitted = library.TemperatureScaling(None).fit_logits(logits.double(), labels.long())
        self.chosen = {"temperature": fitted.t.item()}


class Ash:
    def logits(self: Any, z: np.ndarray, samples: Features) -> np.ndarray:
        shaped = library.ASH.variants[self.variant](
            torch.tensor(z)[..., None, None], self.percentile
        )
        return _head(samples)(shaped).numpy()


class _Library:
    create: Callable[[Features], Any]

    def fit(self, train: Features) -> None:
        self.model = self.create(train)
        self.model.fit_features(*_tensors(train.embeddings), torch.tensor(train.labels).long())

    def formula(self, z: np.ndarray, samples: Features) -> np.ndarray:
        return self.model.predict_features(*_tensors(z)).numpy()


class Vim(_Library):
    def create(self: Any, train: Features) -> Any:
        head = _tensors(train.head_weight, train.head_bias)
        return library.ViM(None, self.d or vim_dimensions(train), *head)


class NnGuide(_Library):
    def create(self: Any, train: Features) -> Any:
        return library.NNGuide(None, _head(train), self.k)


class Pnml(_Library):
    def create(self, train: Features) -> Any:
        return library.PNML(None, _head(train))


class OneClassSvm:
    def fit(self: Any, train: Features) -> None:
        rows = at_most(np.arange(len(train)), self.max_rows, self.context.seed)
        self.svm = OneClassSVM(nu=self.nu, gamma=self.gamma).fit(train.embeddings[rows])

    def score(self: Any, samples: Features) -> np.ndarray:
        return -self.svm.decision_function(samples.embeddings)


class Doc:
    def regress(self, points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fits = [LogisticRegression(max_iter=300).fit(points, column) for column in targets.T]
        return np.vstack([fit.coef_ for fit in fits]).T, np.hstack([fit.intercept_ for fit in fits])

    def shortfalls(self: Any, odds: np.ndarray) -> np.ndarray:
        return self.thresholds - expit(odds)

    def classify(self: Any, samples: Features) -> np.ndarray:
        return expit(self.odds(samples))
