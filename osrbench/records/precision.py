"""Drop the digits that no figure depends on. They would be a third of a record."""

from collections.abc import Sequence

import numpy as np

SCORE_BITS = 23
"""Those of a float32, about seven digits."""


def cut(values: np.ndarray, bits: int) -> np.ndarray:
    """Only the first `bits` of each fraction, rounded towards zero. The range stays float64's."""
    whole = np.ascontiguousarray(values, np.float64).view(np.int64)
    return (whole & -(1 << (52 - bits))).view(np.float64)


def shortened(scores: np.ndarray, thresholds: Sequence[float]) -> np.ndarray:
    """Scores that compare with each other, and with the thresholds, just as these do.

    Those that cutting would tie stay whole, and so does one that is a threshold.
    """
    distinct, places = np.unique(np.concatenate([scores, thresholds]), return_inverse=True)
    short = cut(distinct, SCORE_BITS)
    tied = np.pad(short[1:] == short[:-1], 1)
    whole = tied[:-1] | tied[1:] | np.isin(distinct, thresholds)
    return np.where(whole, distinct, short)[places[: len(scores)]]
