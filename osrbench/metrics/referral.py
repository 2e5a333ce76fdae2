"""Refer the samples that might be of a protected class, and count those that are missed.

A sample is referred if it is rejected, if it is named as a protected class, or if the probability
of one reaches a threshold. Arrays have a row for each sample and a column for each bootstrap round.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from osrbench.metrics.columns import Columns
from osrbench.metrics.figures import Figures
from osrbench.metrics.probabilities import calibration_errors
from osrbench.metrics.protected import members, protected_in, protection_column
from osrbench.metrics.threshold import TOLERANCE


def groups_needed(rate: float) -> int:
    return math.ceil(rate / (1 - rate) - TOLERANCE)


def _exceeding(ordered: np.ndarray, mass: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The value at which each round's running mass exceeds what is allowed, or else the last."""
    passed = (mass.cumsum(0) <= allowed + TOLERANCE).sum(0)
    return np.asarray(ordered[np.minimum(passed, len(ordered) - 1)])


def referral_thresholds(
    chance: np.ndarray,
    member: np.ndarray,
    group: np.ndarray,
    weights: np.ndarray,
    caught: np.ndarray,
    rate: float,
) -> np.ndarray:
    """From validation samples in order of `chance`. `caught` says which members need no threshold.

    This is conformal risk control over G groups: with one more group, all of it missed, the share
    missed must still be at most 1 - rate. Too few groups cannot show that. Then no member may lie
    below the threshold, nor may more than that share of all the samples' probability.
    """
    drawn, lowest = weights[group[member]], chance[member]
    groups = weights[np.unique(group[member])].sum(0)
    allowed = ((groups + 1) * (1 - rate) - 1) * drawn.sum(0) / np.maximum(groups, 1)
    enough, cautious = groups >= groups_needed(rate), np.ones(weights.shape[1])
    if not enough.all():
        mass = weights[group] * chance[:, None]
        cautious = _exceeding(chance, mass, (1 - rate) * mass.sum(0))
    if not member.any():
        return cautious
    cautious = np.minimum(cautious, lowest[(drawn > 0).argmax(0)])
    return np.where(enough, _exceeding(lowest, drawn * ~caught, allowed), cautious)


class Protected(NamedTuple):
    name: str
    rate: float
    chance: np.ndarray
    member: np.ndarray
    called: np.ndarray
    """Which samples are predicted to be one of its classes."""
    fixed: float | None
    """Its threshold, unless the validation samples set it. A held-out class's is infinite."""


@dataclass(frozen=True)
class Referral:
    table: Columns
    protected: Sequence[Protected]
    test: np.ndarray
    """The dataset's own test samples that are measured."""

    @classmethod
    def of(cls, table: Columns, among: np.ndarray | None = None) -> Referral:
        protected, near = [], table.has("set", "near")
        own = table.known | near
        for name, rate, fixed in protected_in(map(str, table.scores)):
            classes = members(name, {*table.classes, *table.texts("label", near)})
            member, called = table.has("label", *classes) & own, table.has("predicted", *classes)
            chance = table.scores[protection_column(name, rate, fixed)].to_numpy()
            fixed = np.inf if fixed is None and near[member].any() else fixed
            protected.append(Protected(name, rate, chance, member, called, fixed))
        return cls(table, protected, table.test & own & (True if among is None else among))

    def thresholds(
        self, each: Protected, fold: int, weights: np.ndarray, limit: np.ndarray
    ) -> np.ndarray:
        """`limit` is each round's threshold for rejection."""
        if each.fixed is not None:
            return np.full(len(limit), each.fixed)
        table = self.table
        rows = np.flatnonzero(~table.test & (table.fold == fold))
        rows = rows[np.argsort(each.chance[rows], kind="stable")]
        ours = rows[member := each.member[rows]]
        caught = each.called[ours, None] | (table.score[ours, None] > limit)
        group = table.groups[0][rows]
        return referral_thresholds(each.chance[rows], member, group, weights, caught, each.rate)

    def referred(
        self, rows: np.ndarray, fold: int, weights: np.ndarray, limit: np.ndarray
    ) -> np.ndarray:
        found = self.table.score[rows, None] > limit
        for each in self.protected:
            chance = np.where(each.called[rows], np.inf, each.chance[rows])
            found |= chance[:, None] >= self.thresholds(each, fold, weights, limit)
        return found

    def counts(self, weights: np.ndarray, limits: Mapping[int, np.ndarray]) -> Figures:
        """The weight of the test samples behind each figure, summed over the folds."""
        table, counts = self.table, dict[str, np.ndarray]()
        for fold, limit in limits.items():
            rows = np.flatnonzero(self.test & (table.fold == fold))
            drawn = weights.take(table.groups[0][rows], 0)
            referred = drawn * self.referred(rows, fold, weights, limit)
            found = {"all": drawn, "referred": referred}
            for each in self.protected:
                ours = each.member[rows]
                named = each.called[rows[ours], None] & (table.score[rows[ours], None] <= limit)
                found[f"all.{each.name}"] = drawn[ours]
                found[f"named.{each.name}"] = drawn[ours] * named
                found[f"missed.{each.name}"] = drawn[ours] - referred[ours]
            counts = {key: counts.get(key, 0) + v.sum(0, np.int32) for key, v in found.items()}
        return counts

    def _calibration(self, weights: np.ndarray) -> Figures:
        table, rows = self.table, self.test & self.table.known
        columns = ("confidence", "borne_out", "brier")
        confidence, borne_out, brier = (table.scores[name].to_numpy()[rows] for name in columns)
        terms = (calibration_errors(confidence, borne_out), brier, np.ones(len(brier)))
        groups, places = np.unique(table.groups[0][rows], return_inverse=True)
        error, squared, total = np.array([np.bincount(places, t) for t in terms]) @ weights[groups]
        return {"ece": error / total, "brier": squared / total}

    def figures(
        self, weights: np.ndarray, limits: Mapping[int, np.ndarray], keys: Sequence[str] | None
    ) -> Figures:
        """Pooled over the folds, since a fold has few samples of a rare class, or in a bin."""
        found: Figures = {}
        asked = {key.partition(".")[0] for key in keys or ("ece", "referred")}
        if "brier" in self.table.scores and asked & {"ece", "brier"}:
            found |= self._calibration(weights)
        if self.protected and asked & {"referred", "named", "missed"}:
            counts = self.counts(weights, limits)
            for key, count in counts.items():
                name, dot, label = key.partition(".")
                found |= {} if name == "all" else {key: count / counts[f"all{dot}{label}"]}
        return {key: found[key] for key in keys or found if key in found}

    def supports(self) -> dict[str, int]:
        """How many independent groups each figure rests on."""
        rows = {"referred": self.test} | dict.fromkeys(("ece", "brier"), self.table.known)
        rows |= {f"{n}.{p.name}": p.member for p in self.protected for n in ("named", "missed")}
        return {key: len(np.unique(self.table.groups[0][v & self.test])) for key, v in rows.items()}
