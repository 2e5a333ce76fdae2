"""Drop the digits that no figure depends on. They would be a third of a record."""

from collections.abc import Sequence

import numpy as np

SCORE_BITS, SUITE_BITS = 23, 15
"""About seven digits, and over four in a suite, which keeps thousands of records."""
MOST_BITS = 31
"""A score that needs more stays whole."""


def cut(values: np.ndarray, bits: int) -> np.ndarray:
    """Only the first `bits` of each fraction, rounded towards zero. The range stays float64's."""
    whole = np.ascontiguousarray(values, np.float64).view(np.int64)
    return (whole & -(1 << (52 - bits))).view(np.float64)


def shortened(
    scores: np.ndarray, thresholds: Sequence[float], bits: int = SCORE_BITS
) -> np.ndarray:
    """Scores that compare with each other, and with the thresholds, just as these do.

    Those that cutting to `bits` would tie keep more, and one that is a threshold stays whole.
    """
    distinct, places = np.unique(np.concatenate([scores, thresholds]), return_inverse=True)
    kept, whole = distinct, np.isin(distinct, thresholds)
    for fewer in range(MOST_BITS, bits - 1, -2):
        short = cut(distinct, fewer)
        tied = np.pad(short[1:] == short[:-1], 1)
        kept = np.where(tied[:-1] | tied[1:] | whole, kept, short)
    return kept[places[: len(scores)]]
