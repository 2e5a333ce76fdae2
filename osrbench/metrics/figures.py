"""Every metric of one fold, for many weightings of its samples at once.

A weighting is one column of a groups x rounds array. All ones gives the metric itself, and a
bootstrap round counts how often each group was drawn. What a round leaves undefined is NaN.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from osrbench.metrics import catalogue
from osrbench.metrics.tally import Running, Tally, by_class
from osrbench.metrics.threshold import TOLERANCE, rank

Figures = dict[str, np.ndarray]
SAMPLE = np.dtype(
    [("score", float), ("group", int), ("label", int), ("predicted", int), ("in_top3", bool)]
)
"""Its group is a row of the weights, and its classes are places in the list of classes."""


@dataclass(frozen=True)
class Fold:
    """Each part's samples, in order of score."""

    classes: Sequence[str]
    validation: np.ndarray
    known: np.ndarray
    unknown: Mapping[str, np.ndarray]


def thresholds(fold: Fold, weights: np.ndarray, reject_rate: float) -> np.ndarray:
    """Each round's calibrated threshold. A round that draws too few takes its highest score."""
    tally = Tally(weights, fold.validation)
    return tally.reaching(np.minimum(rank(tally.total, reject_rate), tally.total))


class _Known:
    """What the metrics need of the known test samples. Each part is computed when first used."""

    def __init__(self, fold: Fold, weights: np.ndarray, threshold: np.ndarray, mn: float) -> None:
        self.samples, self.count = fold.known, len(fold.classes)
        self.weights, self.threshold, self.mn = weights, threshold, mn
        self.is_correct = fold.known["label"] == fold.known["predicted"]
        self.all = Tally(weights, fold.known)

    @cached_property
    def correct(self) -> Tally:
        return Tally(self.weights, self.samples[self.is_correct])

    @cached_property
    def actual(self) -> np.ndarray:
        return by_class(self.weights, self.samples, "label", self.count)

    @cached_property
    def present(self) -> np.ndarray:
        return (self.actual > 0).sum(0)

    def _mistakes(self, by: str) -> np.ndarray:
        return by_class(self.weights, self.samples[~self.is_correct], by, self.count)

    @cached_property
    def sensitivity(self) -> np.ndarray:
        return (self.actual - self._mistakes("label")) / self.actual

    @cached_property
    def specificity(self) -> np.ndarray:
        return 1 - self._mistakes("predicted") / (self.all.total - self.actual)

    @cached_property
    def evened(self) -> Tally:
        """The most novel samples, weighted so that every class that is present counts the same.

        They are all those above a threshold, and enough to weigh more than `mn`.
        """
        factors, count = 1 / (np.maximum(self.actual, 1) * self.present), len(self.samples)
        above = count - self.all.scores.searchsorted(self.threshold.min())
        size = max(int(above), int(3 * self.mn * count), 1)
        while True:
            top = Tally(self.weights, self.samples[-size:], factors)
            if size >= count or not (top.total <= self.mn + 2 * TOLERANCE).any():
                return top
            size *= 2

    def formulas(self) -> dict[str, Callable[[], np.ndarray]]:
        total, missed = self.all.total, self.samples[~self.samples["in_top3"]]
        return {
            "top1": lambda: self.correct.total / total,
            "top3": lambda: (total - Running(self.weights, missed).total) / total,
            "balanced_accuracy": lambda: np.nansum(self.sensitivity, axis=0) / self.present,
            "reject_rate": lambda: 1 - self.all.up_to(self.threshold) / total,
            "mn": lambda: self.evened.total - self.evened.up_to(self.threshold),
        }


def _of_set(known: _Known, novel: Tally) -> dict[str, Callable[[], np.ndarray]]:
    kept, limit = known.all, known.threshold
    caught = novel.total - novel.up_to(limit)
    # All but NCS set unknowns against knowns, and need some of each.
    size, total = np.where(kept.total * novel.total > 0, [novel.total, kept.total], np.nan)

    def ncs_at_mn() -> np.ndarray:
        return 1 - novel.up_to(known.evened.reaching(known.evened.total - known.mn)) / size

    def fpr() -> np.ndarray:
        first_caught = novel.reaching(np.floor(size - 0.95 * size + TOLERANCE) + 1)
        return (total - kept.up_to(first_caught, strict=True)) / total

    return {
        "ncs": lambda: caught / novel.total,
        "accuracy": lambda: (known.correct.up_to(limit) + caught) / (total + size),
        f"ncs_at_mn{100 * known.mn:g}".replace(".", "_"): ncs_at_mn,
        "auroc": lambda: kept.pairs_below(novel) / (size * total),
        "aupr": lambda: kept.precision(novel) / size,
        "fpr_at_95_caught": fpr,
        "fnr_at_95_kept": lambda: novel.up_to(kept.reaching(0.95 * total)) / size,
        "oscr": lambda: known.correct.pairs_below(novel) / (size * total),
    }


def figures(
    fold: Fold, weights: np.ndarray, threshold: np.ndarray, mn: float, keys: Sequence[str] | None
) -> Figures:
    """Those of `keys` that the fold has, or else all."""
    known = _Known(fold, weights, threshold, mn)
    formulas = known.formulas()
    for name, samples in fold.unknown.items():
        of_set = _of_set(known, Tally(weights, samples))
        formulas |= {catalogue.key(key, name): formula for key, formula in of_set.items()}
    for name in ("sensitivity", "specificity"):
        for number, label in enumerate(fold.classes):
            formulas[f"{name}.{label}"] = partial(lambda n, c: getattr(known, n)[c], name, number)
    return {key: formulas[key]() for key in keys or formulas if key in formulas}
