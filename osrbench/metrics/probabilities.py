"""Class probabilities from logits, and how far they can be believed."""

from collections.abc import Mapping

import numpy as np
lazy import pandas as pd
lazy from scipy import optimize

BINS = 10
STEPS = 256
"""A scores table keeps `confidence` and `brier` as multiples of one in this many."""
RIDGE = 0.1
"""Keeps the offset of a class with few validation samples, or none, near zero."""

type Calibration = Mapping[str, np.ndarray]
"""A `scale` for all logits, and an `offset` for each."""


def _log_softmax(values: np.ndarray) -> np.ndarray:
    shifted = values - values.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def fit_calibration(logits: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Temperature scaling with an offset a class, which undoes training on balanced classes.

    One sample's worth of doubt is spread over the targets, so that the scale stays finite when
    every sample is classified correctly.
    """
    count, classes = logits.shape
    centred = logits - logits.mean(1, keepdims=True, dtype=np.float64)
    spread = centred.std() or 1.0
    centred /= spread
    # The targets enter the loss only through these sums, since each row of `centred` sums to 0.
    trust = count / (count + 1)
    of_labels = trust * centred[np.arange(count), labels].sum()
    totals = np.r_[of_labels, trust * (np.bincount(labels, minlength=classes) + 1 / classes)]
    work = np.empty_like(centred)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scale, offset = parameters[0], parameters[1:]
        np.add(np.multiply(centred, scale, out=work), offset, out=work)
        peaks = work.max(1, keepdims=True)
        sums = np.exp(np.subtract(work, peaks, out=work), out=work).sum(1)
        expected = np.r_[np.vecdot(work, centred) @ (1 / sums), (1 / sums) @ work + RIDGE * offset]
        normalisers = peaks.sum() + np.log(sums).sum()
        value = normalisers - parameters @ totals + RIDGE * offset @ offset / 2
        return value / count, (expected - totals) / count

    start, bounds = np.r_[1.0, np.zeros(classes)], [(0, None), *[(None, None)] * classes]
    best = optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-12).x
    return {"scale": best[:1] / spread, "offset": best[1:]}


def probabilities(logits: np.ndarray, calibration: Calibration) -> np.ndarray:
    return np.exp(_log_softmax(logits * calibration["scale"] + calibration["offset"]))


def kept_columns(chances: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """What the calibration figures need of each sample. A label of -1 leaves a sample at zero."""
    squared = np.square(chances).sum(1) - 2 * chances[np.arange(len(labels)), labels] + 1
    columns = {"confidence": chances.max(1), "brier": np.abs(squared) / 2}
    rounded = {name: np.round(v * STEPS) / STEPS * (labels >= 0) for name, v in columns.items()}
    return rounded | {"borne_out": chances.argmax(1) == labels}


def _bins(confidence: np.ndarray) -> np.ndarray:
    return np.clip(confidence * BINS, 0, BINS - 1).astype(int)


def calibration_errors(confidence: np.ndarray, borne_out: np.ndarray) -> np.ndarray:
    """A term for each sample, whose mean is the expected calibration error.

    Each bin keeps its sign, so bootstrap rounds scatter around the figure. With absolute values
    their noise would add up, and the interval could lie wholly above it.
    """
    bins, gaps = _bins(confidence), confidence - borne_out
    return np.asarray(np.sign(np.bincount(bins, gaps))[bins] * gaps)


def reliability(scores: pd.DataFrame) -> pd.DataFrame:
    """For each bin of known test samples: mean `confidence`, share `borne_out`, and `count`."""
    known = scores[(scores["part"] == "test") & (scores["set"] == "known")]
    bins = known.groupby(_bins(known["confidence"].to_numpy()))
    return bins[["confidence", "borne_out"]].mean().assign(count=bins.size())
