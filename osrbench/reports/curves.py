"""Curves over every threshold, from one fold's test rows."""

import numpy as np
import pandas as pd

POINTS = 400


def thresholds(scores: pd.Series) -> np.ndarray:
    """From rejecting all to rejecting none: dense where the scores are, and in their tails."""
    inside = np.quantile(scores, np.linspace(0, 1, POINTS), method="lower")
    spaced = np.linspace(inside[0], inside[-1], POINTS)
    return np.unique(np.r_[np.nextafter(inside[0], -np.inf), inside, spaced])


def accepted(rows: pd.DataFrame, limits: np.ndarray, only_correct: bool = False) -> np.ndarray:
    """The share of rows that each threshold accepts, and that are classified correctly if asked."""
    counted = rows[rows["label"] == rows["predicted"]] if only_correct else rows
    return np.searchsorted(np.sort(counted["score"]), limits, "right") / len(rows)
