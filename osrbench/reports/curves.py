"""Curves over every threshold, as means over the folds, like the figures that sum them up."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from osrbench.metrics.threshold import rank

AXES = {
    "roc": ("Knowns rejected", "Unknowns caught"),
    "oscr": ("Unknowns accepted", "Knowns accepted and named correctly"),
    "threshold": (
        "Validation samples rejected (the reject rate)",
        "Rising: unknowns caught\nFalling: knowns accepted and named correctly",
    ),
}
"""What each kind of curve shows across, and upwards."""
KINDS = ("roc", "oscr")
"""Those that `trade_offs` gives, in its order."""
SHARES = np.linspace(0, 1, 41) ** 2
"""Where the site reads curves: densest at the low rates, at which detectors are used."""


class FoldScores(NamedTuple):
    """One fold's scores, each part in ascending order."""

    validation: np.ndarray
    known: np.ndarray
    correct: np.ndarray
    """Of the known samples whose class is named correctly."""
    unknown: np.ndarray

    def accepted(self, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The shares of knowns accepted, of knowns accepted and correct, and of unknowns."""
        known, correct, unknown = (np.searchsorted(s, limits, "right") for s in self[1:])
        return known / len(self.known), correct / len(self.known), unknown / len(self.unknown)

    def limits(self) -> np.ndarray:
        """From rejecting all to rejecting none."""
        return np.r_[-np.inf, np.union1d(self.known, self.unknown)]


def _folds(scores: pd.DataFrame, unknown_set: str) -> Iterator[FoldScores]:
    def where(column: str, value: object) -> np.ndarray:
        return (scores[column] == value).to_numpy()

    known = where("part", "test") & where("set", "known")
    correct = known & where("label", scores["predicted"])
    parts = (where("part", "validation"), known, correct, where("set", unknown_set))
    values, folds = scores["score"].to_numpy(), scores["fold"].to_numpy()
    for fold in np.unique(folds[parts[-1]]):
        yield FoldScores(*(np.sort(values[part & (folds == fold)]) for part in parts))


def trade_offs(scores: pd.DataFrame, unknown_set: str, at: np.ndarray) -> dict[str, np.ndarray]:
    """The heights of the ROC and OSCR curves. Their areas are the record's AUROC and OSCR."""
    heights = []
    for fold in _folds(scores, unknown_set):
        kept, correct, missed = fold.accepted(fold.limits())
        roc = np.interp(at, 1 - kept[::-1], 1 - missed[::-1])
        heights.append([roc, np.interp(at, missed, correct)])
    return dict(zip(KINDS, np.mean(heights, 0), strict=True))


def by_reject_rate(scores: pd.DataFrame, unknown_set: str, rates: np.ndarray) -> np.ndarray:
    """Unknowns caught, and knowns accepted and correct, had each rate set the threshold."""
    heights = []
    for fold in _folds(scores, unknown_set):
        count = len(fold.validation)
        ranks = np.clip([rank(count, rate) for rate in rates], 1, count).astype(int)
        _, correct, missed = fold.accepted(fold.validation[ranks - 1])
        heights.append([1 - missed, correct])
    return np.mean(heights, 0)


def at_threshold(scores: pd.DataFrame, unknown_set: str) -> dict[str, tuple[float, float]]:
    """Where the record's own thresholds lie on the ROC and OSCR curves."""
    test = scores[scores["part"] == "test"]
    test = test.assign(right=~test["rejected"] & (test["label"] == test["predicted"]))
    shares = test.groupby(["set", "fold"])[["rejected", "right"]].mean().groupby("set").mean()
    caught, rejected = shares["rejected"][unknown_set], shares["rejected"]["known"]
    return {"roc": (rejected, caught), "oscr": (1 - caught, shares["right"]["known"])}
