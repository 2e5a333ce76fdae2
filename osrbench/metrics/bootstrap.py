"""Metrics and their 95% intervals, as a pure function of a scores table."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from osrbench.errors import OsrbenchError
from osrbench.metrics import catalogue, draws
from osrbench.metrics.columns import Columns, Scores
from osrbench.metrics.figures import Figures, figures, thresholds
from osrbench.metrics.referral import Referral
from osrbench.threads import in_place_of_blas_threads

METRIC_VERSION = 1
ROUNDS = 1000
CELLS = 1 << 23
"""Samples x rounds worked on at once."""


def replicates(
    scores: Scores,
    reject_rate: float = 0.05,
    fixed: Sequence[float] | None = None,
    rounds: int = ROUNDS,
    among: np.ndarray | None = None,
    mn: float = 0.05,
    keys: Sequence[str] | None = None,
    family: str | None = None,
) -> Figures:
    """Each metric's mean over folds: first on the table itself, then in each round.

    A round draws groups once for all folds and, unless the thresholds are `fixed`, calibrates
    again. `among` picks the test rows to measure, leaving calibration as it is, and `keys` the
    metrics. Tables of one `family` draw a group equally often, whichever other groups they have.
    """
    table = Columns.of(scores)
    if not np.isfinite(table.score).all():
        raise OsrbenchError("The scores table has NaN or infinite scores.")
    folds = table.folds(None if among is None else np.asarray(among))
    referral = Referral.of(table, None if among is None else np.asarray(among))
    step = max(1, CELLS * len(folds) // len(table.score))
    drawn = enumerate(draws.weights(table.groups[1], family, rounds, step))
    drawing = threading.Lock()

    @np.errstate(divide="ignore", invalid="ignore")
    def next_rounds(_: int) -> tuple[int, list[str], np.ndarray]:
        with drawing:  # the rounds come from one stream, in order
            place, weights = next(drawn)
        each, limits, absent = [], {}, np.full(weights.shape[1], np.nan)
        for n, fold in folds.items():
            limits[n] = (
                np.full_like(absent, fixed[n]) if fixed else thresholds(fold, weights, reject_rate)
            )
            each.append(figures(fold, weights, limits[n], mn, keys))
        names = list(dict.fromkeys(key for fold in each for key in fold))
        pooled = referral.figures(weights, limits, keys)
        values = np.array([[fold.get(key, absent) for key in names] for fold in each])
        mean = np.nansum(values, 0) / (~np.isnan(values)).sum(0) if len(each) > 1 else values[0]
        rows = np.array([*mean, *pooled.values()]).reshape(-1, len(absent))
        return place, [*names, *pooled], rows.round(12).clip(0, 1) + 0.0

    _, names, chunks = zip(
        *sorted(in_place_of_blas_threads(next_rounds, range(0, rounds + 1, step))), strict=True
    )
    return dict(zip(names[0], np.hstack(chunks), strict=True))


def intervals(rounds: Mapping[str, np.ndarray]) -> dict[str, dict[str, float]]:
    """Each figure on the table itself, and the middle 95% of the rounds that define it."""
    if not rounds:
        return {}
    values = np.array(list(rounds.values()))
    ordered = np.sort(values[:, 1:])  # NaN comes last
    last = np.maximum((~np.isnan(ordered)).sum(1, keepdims=True) - 1, 0)
    share, below = np.modf(last * [0.025, 0.975])
    low, high = (
        np.take_along_axis(ordered, i.astype(int), 1) for i in (below, below + (share > 0))
    )
    ends = np.c_[values[:, 0], low + (high - low) * share].tolist()
    return {
        key: dict(zip(("value", "low", "high"), row, strict=True))
        for key, row in zip(rounds, ends, strict=True)
    }


def interval(values: np.ndarray) -> dict[str, float]:
    return intervals({"": values})[""]


def _supports(table: Columns, test: np.ndarray, keys: Sequence[str]) -> list[int]:
    """How many independent groups each metric rests on."""
    groups, known, count = table.groups[0], test & table.known, len(table.classes)
    sets = {n: len(np.unique(groups[test & table.has("set", n)])) for n in table.coded("set")[1]}
    pairs = np.unique(groups[known] * count + table.places("label", table.classes)[known])
    group, label = np.divmod(pairs, count)
    alone = np.bincount(group)[group] == 1
    of_class = {
        "sensitivity": np.bincount(label, minlength=count),
        "specificity": sets["known"] - np.bincount(label[alone], minlength=count),
    }
    places = {name: place for place, name in enumerate(table.classes)}
    pooled = Referral.of(table, test).supports()
    return [
        pooled[key]
        if key in pooled
        else int(of_class[name][places[label]])
        if label is not None
        else min(sets[of or "known"], sets[of if of and name == "ncs" else "known"])
        for key, (name, of, label) in zip(keys, map(catalogue.parse, keys), strict=True)
    ]


def evaluate(
    scores: Scores,
    reject_rate: float = 0.05,
    fixed: Sequence[float] | None = None,
    among: np.ndarray | None = None,
    mn: float = 0.05,
) -> dict[str, dict[str, float]]:
    """Every metric that a scores table defines, as `{key: {"value", "low", "high"}}`.

    `fixed` holds each fold's threshold, if the detector set them itself. `among` is a mask of the
    rows to measure, for a breakdown. `mn=0.0492` gives `ncs_at_mn4_92` in place of `ncs_at_mn5`.
    """
    table = Columns.of(scores)
    rounds = replicates(table, reject_rate, fixed, among=among, mn=mn)
    summary = intervals({key: values for key, values in rounds.items() if not np.isnan(values[0])})
    # Resampling cannot show an error that was never seen: use the exact binomial bound.
    extreme = [key for key, metric in summary.items() if metric["value"] in (0, 1)]
    test = table.test if among is None else table.test & np.asarray(among)
    for key, support in zip(
        extreme, _supports(table, test, extreme) if extreme else (), strict=True
    ):
        metric, unseen = summary[key], 1 - 0.025 ** (1 / support)
        metric["low"] = min(metric["low"], max(metric["value"] - unseen, 0.0))
        metric["high"] = max(metric["high"], min(metric["value"] + unseen, 1.0))
    return summary
