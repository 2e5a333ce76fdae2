"""Metrics and their 95% intervals, as a pure function of a scores table."""

import warnings
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from osrbench.errors import OsrbenchError
from osrbench.metrics.figures import Figures, Fold, figures, thresholds

METRIC_VERSION = 1
ROUNDS = 1000
CELLS = 1 << 18
"""Rounds x samples worked on at once: few enough to stay in the processor's cache."""


def _sources(scores: pd.DataFrame) -> tuple[np.ndarray, dict[str, int]]:
    """A column of the weights for each row's group, and how many columns each source has.

    The dataset is one source and each far set another, so adding a far set moves no other figure.
    """
    source = scores["set"].where(~scores["set"].isin(["known", "near"]), "").to_numpy()
    columns, sizes = np.empty(len(scores), np.int64), dict[str, int]()
    for name in sorted(set(source)):
        rows = source == name
        groups, inverse = np.unique(scores["group"].to_numpy()[rows], return_inverse=True)
        columns[rows] = inverse + sum(sizes.values())
        sizes[name] = len(groups)
    return columns, sizes


def _weightings(sizes: dict[str, int], rounds: int, step: int) -> Iterator[np.ndarray]:
    """All ones, then the rounds. RandomState's stream is the same in every numpy release."""
    yield np.ones((1, sum(sizes.values())))
    streams = [(np.random.RandomState(zlib.crc32(name.encode())), n) for name, n in sizes.items()]
    for start in range(0, rounds, step):
        draws = [
            np.concatenate([np.bincount(r.randint(n, size=n), minlength=n) for r, n in streams])
            for _ in range(min(step, rounds - start))
        ]
        yield np.array(draws, dtype=np.float64)


def replicates(
    scores: pd.DataFrame,
    reject_rate: float = 0.05,
    fixed: Sequence[float] | None = None,
    rounds: int = ROUNDS,
    among: np.ndarray | None = None,
    mn: float = 0.05,
) -> Figures:
    """Each metric's mean over folds: first on the table itself, then in each round.

    A round draws groups once for all folds and, unless the thresholds are `fixed`, calibrates
    again. `among` picks the test rows to measure, leaving calibration as it is.
    """
    if not np.isfinite(scores["score"]).all():
        raise OsrbenchError("The scores table has NaN or infinite scores.")
    columns, sizes = _sources(scores)
    if among is not None:  # the others get the last column, whose weight is zero
        columns = np.where(among | (scores["part"] == "validation"), columns, -1)
    table = scores.assign(column=columns)
    classes = sorted({*table["label"][table["set"] == "known"], *table["predicted"]})
    folds = {n: Fold.of(table[table["fold"] == n], classes) for n in sorted(set(table["fold"]))}
    chunks = []
    with np.errstate(divide="ignore", invalid="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice")
        for weights in _weightings(sizes, rounds, max(1, CELLS * len(folds) // len(table))):
            weights = np.pad(weights, ((0, 0), (0, 1)))
            each = []
            for n, fold in folds.items():
                limit = (
                    np.full(len(weights), fixed[n])
                    if fixed
                    else thresholds(fold, weights, reject_rate)
                )
                each.append(figures(fold, weights, limit, mn))
            keys = list(dict.fromkeys(key for fold in each for key in fold))
            absent = np.full(len(weights), np.nan)
            chunks.append(np.nanmean([[f.get(k, absent) for k in keys] for f in each], axis=0))
    return dict(zip(keys, np.hstack(chunks).round(12).clip(0, 1) + 0.0, strict=True))


def _support(test: pd.DataFrame, key: str) -> int:
    """How many independent groups a metric rests on."""
    known = test[test["set"] == "known"]
    kind, _, name = key.partition(".")
    if kind in ("sensitivity", "specificity"):
        return known["group"][(known["label"] == name) == (kind == "sensitivity")].nunique()
    if not name:
        return known["group"].nunique()
    unknown = test[test["set"] == ("near" if kind == "near" else name.rpartition(".")[0])]
    count = unknown["group"].nunique()
    return count if key.endswith(".ncs") else min(count, known["group"].nunique())


def evaluate(
    scores: pd.DataFrame,
    reject_rate: float = 0.05,
    fixed: Sequence[float] | None = None,
    among: np.ndarray | None = None,
    mn: float = 0.05,
) -> dict[str, dict[str, float]]:
    """Every metric that a scores table defines, as `{key: {"value", "low", "high"}}`.

    `fixed` holds each fold's threshold, if the detector set them itself. `among` is a mask of the
    rows to measure, for a breakdown. `mn=0.0492` gives `ncs_at_mn4_92` in place of `ncs_at_mn5`.
    """
    test = scores[(scores["part"] == "test") & (True if among is None else among)]
    summary = {}
    for key, values in replicates(scores, reject_rate, fixed, among=among, mn=mn).items():
        if np.isnan(value := values[0]):
            continue
        low, high = np.nanquantile(values[1:], [0.025, 0.975])
        if value in (0, 1):
            # Resampling cannot show an error that was never seen: use the exact binomial bound.
            unseen = 1 - 0.025 ** (1 / _support(test, key))
            low, high = min(low, max(value - unseen, 0)), max(high, min(value + unseen, 1))
        summary[key] = {"value": float(value), "low": float(low), "high": float(high)}
    return summary
