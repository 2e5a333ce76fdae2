"""Metrics and their 95% intervals, as a pure function of a scores table."""

import itertools
import threading
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from osrbench.errors import OsrbenchError
from osrbench.metrics import catalogue
from osrbench.metrics.figures import Figures, Fold, figures, thresholds
from osrbench.threads import in_place_of_blas_threads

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


def _weightings(sizes: dict[str, int], rounds: int) -> Iterator[np.ndarray]:
    """All ones, then the rounds, each with a last column of zero.

    RandomState's stream is the same in every numpy release.
    """
    yield np.r_[np.ones(sum(sizes.values())), 0]
    streams = [(np.random.RandomState(zlib.crc32(name.encode())), n) for name, n in sizes.items()]
    for _ in range(rounds):
        drawn = [np.bincount(random.randint(n, size=n), minlength=n) for random, n in streams]
        yield np.concatenate([*drawn, [0.0]])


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
    weightings, drawing = _weightings(sizes, rounds), threading.Lock()
    step = max(1, CELLS * len(folds) // len(table))
    starts = itertools.count(0, step)

    @np.errstate(divide="ignore", invalid="ignore")
    def next_rounds(_: int) -> tuple[int, list[str], np.ndarray]:
        with drawing:  # the rounds come from one stream, in order
            start, weights = next(starts), np.array(list(itertools.islice(weightings, step)))
        each = []
        for n, fold in folds.items():
            limit = (
                np.full(len(weights), fixed[n]) if fixed else thresholds(fold, weights, reject_rate)
            )
            each.append(figures(fold, weights, limit, mn))
        keys = list(dict.fromkeys(key for fold in each for key in fold))
        absent = np.full(len(weights), np.nan)
        values = np.array([[fold.get(key, absent) for key in keys] for fold in each])
        return start, keys, np.nansum(values, 0) / (~np.isnan(values)).sum(0)

    _, keys, chunks = zip(
        *sorted(in_place_of_blas_threads(next_rounds, range(0, rounds + 1, step))), strict=True
    )
    return dict(zip(keys[0], np.hstack(chunks).round(12).clip(0, 1) + 0.0, strict=True))


def _support(test: pd.DataFrame, key: str) -> int:
    """How many independent groups a metric rests on."""
    known = test[test["set"] == "known"]
    name, unknown_set, label = catalogue.parse(key)
    if label is not None:
        return known["group"][(known["label"] == label) == (name == "sensitivity")].nunique()
    count = test["group"][test["set"] == (unknown_set or "known")].nunique()
    return count if name == "ncs" else min(count, known["group"].nunique())


def interval(values: np.ndarray) -> dict[str, float]:
    """The figure on the table itself, and the middle 95% of its rounds."""
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return {"value": float(values[0]), "low": float(low), "high": float(high)}


def summarise(rounds: Figures, test: pd.DataFrame) -> dict[str, dict[str, float]]:
    """The metrics of `replicates`, measured on these test rows."""
    summary = {key: interval(values) for key, values in rounds.items() if not np.isnan(values[0])}
    for key, metric in summary.items():
        if (value := metric["value"]) in (0, 1):
            # Resampling cannot show an error that was never seen: use the exact binomial bound.
            unseen = 1 - 0.025 ** (1 / _support(test, key))
            metric["low"] = float(min(metric["low"], max(value - unseen, 0)))
            metric["high"] = float(max(metric["high"], min(value + unseen, 1)))
    return summary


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
    return summarise(replicates(scores, reject_rate, fixed, among=among, mn=mn), test)
