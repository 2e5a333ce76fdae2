"""Late fusion: join the inputs to features that were made without them."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LogisticRegression

from osrbench.contracts.features import HEAD, Features
from osrbench.features.encoding import Column, fit_column
from osrbench.features.probe import with_head
from osrbench.records.schema import Strict

SHARE = 0.5


def _encoded(columns: Sequence[Column], values: pd.DataFrame) -> np.ndarray:
    return np.hstack([column.encode(values[column.name].tolist()) for column in columns])


def _spread(points: np.ndarray) -> float:
    return float(np.sqrt(points.var(0, dtype=np.float64).sum()))


class Fusion(Strict):
    columns: list[Column]
    scales: dict[str, float]
    weight: list[list[float]]
    bias: list[float]

    def __call__(self, samples: Features, values: pd.DataFrame) -> Features:
        encoded = _encoded(self.columns, values)
        joined = {
            name: np.hstack([samples[name], scale * encoded], dtype=samples[name].dtype)
            for name, scale in self.scales.items()
        }
        weight, bias = np.array(self.weight), np.array(self.bias)
        fused = samples.replace(network=None, **joined)
        if HEAD[0] not in samples.arrays:
            return fused.replace(logits=samples.logits + encoded @ weight.T + bias)
        head = np.hstack([samples.head_weight, weight / self.scales["features"]])
        return with_head(fused, {"head_weight": head, "head_bias": samples.head_bias + bias})


def fit_fusion(train: Features, values: pd.DataFrame) -> Fusion:
    groups = train.groups.tolist()
    columns = [fit_column(str(name), cells.tolist(), groups) for name, cells in values.items()]
    encoded = _encoded(columns, values)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(class_weight="balanced").fit(encoded, train.labels)
    weight, bias = model.coef_, model.intercept_
    if len(weight) == 1:
        weight, bias = np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    scales = {
        name: SHARE * (_spread(train[name]) or 1.0) / (_spread(encoded) or 1.0)
        for name in ("embeddings", "features")
    }
    return Fusion(columns=columns, scales=scales, weight=weight.tolist(), bias=bias.tolist())
