"""Late fusion: join the inputs to features that were made without them.

A logistic regression on the encoded inputs gives evidence for each class, which is added to the
image's calibrated logits. The encoded inputs and that evidence are appended to the embeddings and
to the features, each with the spread of the image's part. studies/inputs measures alternatives.
"""

import warnings
from collections.abc import Sequence

import numpy as np
lazy import pandas as pd
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LogisticRegression

from osrbench.contracts.features import Features
from osrbench.features.encoding import Column, fit_column
from osrbench.metrics.probabilities import fit_calibration
from osrbench.records.schema import Strict

SPACES = ("embeddings", "features")


def encode(columns: Sequence[Column], values: pd.DataFrame) -> np.ndarray:
    return np.hstack([column.encode(values[column.name].tolist()) for column in columns])


def spread(points: np.ndarray) -> float:
    """The root mean square distance from their mean, or 1 if they are all alike."""
    return float(np.sqrt(points.var(0, dtype=np.float64).sum())) or 1.0


class Fusion(Strict):
    """logits = trust x the image's logits + encoded inputs @ weight.T + bias."""

    columns: list[Column]
    scales: dict[str, float]
    """By which the encoded inputs are multiplied in each space."""
    gain: float
    """By which the evidence is multiplied before that."""
    trust: float
    weight: list[list[float]]
    bias: list[float]

    def __call__(self, samples: Features, values: pd.DataFrame) -> Features:
        """`values` has a row of plain cells for each sample."""
        encoded = encode(self.columns, values)
        weight, bias = np.array(self.weight), np.array(self.bias)
        evidence = encoded @ weight.T
        appended = np.hstack([encoded, self.gain * evidence])
        arrays = {name: np.hstack([samples[name], self.scales[name] * appended]) for name in SPACES}
        arrays["logits"] = self.trust * samples.logits + evidence + bias
        if "head_weight" in samples.arrays:
            parts = self.trust * samples.head_weight, weight / self.scales["features"]
            arrays["head_weight"] = np.pad(np.hstack(parts), ((0, 0), (0, len(bias))))
            arrays["head_bias"] = self.trust * samples.head_bias + bias
        typed = {name: array.astype(samples[name].dtype) for name, array in arrays.items()}
        return samples.replace(network=None, **typed)


def fit_fusion(train: Features, validation: Features, values: pd.DataFrame) -> Fusion:
    """`values` are the training rows'.

    A network is too sure of the samples that it trained on, so its logits are calibrated on the
    validation samples. That also gives them the classes' prior, which the regression leaves out.
    """
    groups = train.groups.tolist()
    columns = [fit_column(name, values[name].tolist(), groups) for name in values.columns]
    encoded = encode(columns, values)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(class_weight="balanced", tol=1e-8, max_iter=1000)
        model.fit(encoded, train.labels)
    weight, bias = model.coef_, model.intercept_
    if len(weight) == 1:  # for two classes scikit-learn keeps only the difference
        weight, bias = np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    calibration = fit_calibration(validation.logits, validation.labels)
    return Fusion(
        columns=columns,
        scales={name: spread(train[name]) / spread(encoded) for name in SPACES},
        gain=spread(encoded) / spread(encoded @ weight.T),
        trust=calibration["scale"].item(),
        weight=weight.tolist(),
        bias=(bias + calibration["offset"]).tolist(),
    )
