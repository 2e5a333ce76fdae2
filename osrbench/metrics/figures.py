"""Every metric of one fold, for many weightings of its samples at once.

A weighting is one row of a rounds x samples array. All ones gives the metric itself, and a
bootstrap round counts how often each sample was drawn. What a round leaves undefined is NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from osrbench.metrics import catalogue
from osrbench.metrics.threshold import TOLERANCE, rank

Figures = dict[str, np.ndarray]


@dataclass(frozen=True)
class Scored:
    """Samples in order of score, each with the column of its group in the weights."""

    scores: np.ndarray
    groups: np.ndarray


@dataclass(frozen=True)
class Fold:
    classes: Sequence[str]
    validation: Scored
    known: Scored
    labels: np.ndarray
    predicted: np.ndarray
    in_top3: np.ndarray
    unknown: dict[str, Scored]

    @classmethod
    def of(cls, table: pd.DataFrame, classes: Sequence[str]) -> Fold:
        """From one fold's rows of a scores table, with a `column` for each row's group."""

        def scored(rows: pd.DataFrame) -> Scored:
            return Scored(rows["score"].to_numpy(), rows["column"].to_numpy())

        table = table.sort_values("score", kind="stable")
        sets = {str(name): rows for name, rows in table[table["part"] == "test"].groupby("set")}
        known = sets.pop("known")
        label, first, second, third = (
            pd.Index(classes).get_indexer(pd.Index(known[name]))
            for name in ("label", "predicted", "second", "third")
        )
        return cls(
            classes,
            scored(table[table["part"] == "validation"]),
            scored(known),
            label,
            first,
            (label == first) | (label == second) | (label == third),
            {name: scored(sets[name]) for name in sorted(sets, key=lambda n: (n != "near", n))},
        )


def _running(weights: np.ndarray) -> np.ndarray:
    """Column i holds the weight of the first i samples."""
    totals = np.empty((len(weights), weights.shape[1] + 1))
    totals[:, 0] = 0
    np.cumsum(weights, axis=1, out=totals[:, 1:])
    return totals


def _reaching(running: np.ndarray, target: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The score of the sample that brings each round's running weight to its target."""
    reached = running[:, 1:] >= (target - TOLERANCE)[:, None]
    reached[:, -1] = True
    return scores[reached.argmax(1)]


def _up_to(
    running: np.ndarray, scores: np.ndarray, limit: np.ndarray, strict: bool = False
) -> np.ndarray:
    """Each round's weight of samples that score at most its limit, or less if strict."""
    index = np.searchsorted(scores, limit, "left" if strict else "right")
    return np.asarray(running[np.arange(len(running)), index])


def _by_class(weights: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    cells = np.arange(len(weights))[:, None] * count + keys
    return np.bincount(cells.ravel(), weights.ravel(), len(weights) * count).reshape(-1, count)


def thresholds(fold: Fold, weights: np.ndarray, reject_rate: float) -> np.ndarray:
    """Each round's calibrated threshold. A round that draws too few takes its highest score."""
    running = _running(weights.take(fold.validation.groups, 1))
    target = np.minimum(rank(running[:, -1], reject_rate), running[:, -1])
    return _reaching(running, target, fold.validation.scores)


def figures(fold: Fold, weights: np.ndarray, threshold: np.ndarray, mn: float) -> Figures:
    scores, count = fold.known.scores, len(fold.classes)
    known = weights.take(fold.known.groups, 1)
    correct = known * (fold.labels == fold.predicted)
    actual = _by_class(known, fold.labels, count)
    hits = _by_class(correct, fold.labels, count)
    called = _by_class(known, fold.predicted, count)
    present = (actual > 0).sum(1)
    # With these weights every class that is present counts the same, as MN requires.
    evened = _running(known / (np.maximum(actual, 1) * present[:, None]).take(fold.labels, 1))
    kept, kept_correct = _running(known), _running(correct)
    total = kept[:, -1]
    sensitivity = hits / actual
    specificity = 1 - (called - hits) / (total[:, None] - actual)
    result = {
        "top1": kept_correct[:, -1] / total,
        "top3": known @ fold.in_top3 / total,
        "balanced_accuracy": np.nansum(sensitivity, axis=1) / present,
        "reject_rate": 1 - _up_to(kept, scores, threshold) / total,
        "mn": evened[:, -1] - _up_to(evened, scores, threshold),
    }
    at_mn = _reaching(evened, np.full(len(total), 1 - mn), scores)
    at_95_kept = _reaching(kept, 0.95 * total, scores)
    right_and_kept = _up_to(kept_correct, scores, threshold)

    for name, unknown in fold.unknown.items():
        novel = weights.take(unknown.groups, 1)
        missed = _running(novel)
        size = missed[:, -1]
        below = np.searchsorted(scores, unknown.scores, "left")
        through = np.searchsorted(scores, unknown.scores, "right")
        ties = np.searchsorted(unknown.scores, unknown.scores)
        caught = size - _up_to(missed, unknown.scores, threshold)
        true_alarms = size[:, None] - missed.take(ties, 1)
        alarms = true_alarms + total[:, None] - kept.take(below, 1)
        at_95_caught = _reaching(_running(novel[:, ::-1]), 0.95 * size, unknown.scores[::-1])
        false_alarms = total - _up_to(kept, scores, at_95_caught, strict=True)
        pairs = 2 * size * total
        values = {
            "accuracy": (right_and_kept + caught) / (total + size),
            f"ncs_at_mn{100 * mn:g}".replace(".", "_"): 1
            - _up_to(missed, unknown.scores, at_mn) / size,
            "auroc": (novel * (kept.take(below, 1) + kept.take(through, 1))).sum(1) / pairs,
            "aupr": (novel * true_alarms / np.maximum(alarms, 1)).sum(1) / size,
            "fpr_at_95_caught": false_alarms / total,
            "fnr_at_95_kept": _up_to(missed, unknown.scores, at_95_kept) / size,
            "oscr": (novel * (kept_correct.take(below, 1) + kept_correct.take(through, 1))).sum(1)
            / pairs,
        }
        result[catalogue.key("ncs", name)] = caught / size
        result |= {
            catalogue.key(key, name): np.where(pairs > 0, value, np.nan)
            for key, value in values.items()
        }
    for name, per_class in (("sensitivity", sensitivity), ("specificity", specificity)):
        result |= {f"{name}.{label}": per_class[:, i] for i, label in enumerate(fold.classes)}
    return result
