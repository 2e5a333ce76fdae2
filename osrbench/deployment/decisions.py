"""From features to a model's decisions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.deployment.enrolment import Enrolment, OldClasses
from osrbench.deployment.layout import Rules
from osrbench.metrics.probabilities import probabilities
from osrbench.metrics.protected import members
from osrbench.runner.chances import chance_of
from osrbench.runner.detection import ask

UNLIKE = "unlike the training data"


class Decisions(NamedTuple):
    scores: np.ndarray
    ranking: np.ndarray
    """Up to three class numbers for each sample, likeliest first."""
    chances: np.ndarray
    risks: dict[str, np.ndarray]
    """The probability of each protected class, as its threshold was set: before any enrolment."""
    referrals: dict[str, np.ndarray]
    """For each reason to refer, the samples that it holds for."""


class Decider:
    def __init__(self, detector: Detector, rules: Rules, classes: Sequence[str]) -> None:
        self.detector, self.rules = detector, rules
        self.trained, self.classes = [*classes], [*classes]
        self._enrolment: Enrolment | None = None

    def enrol(self, names: Sequence[str], samples: Features, old: OldClasses) -> None:
        """The labels of `samples` are places in `names`. They replace any enrolled before."""
        self.classes = [*self.trained, *names]
        predicted = ask(self.detector, old.validation).ranking[:, 0]
        at_stake = (predicted == old.validation.labels) & ~self._is_protected(predicted)
        self._enrolment = Enrolment(old, samples, at_stake)

    def _is_protected(self, numbers: np.ndarray, *names: str) -> np.ndarray:
        """As one of these protected classes, or as any."""
        asked = names or [each.name for each in self.rules.protections]
        ours = {label for name in asked for label in members(name, self.classes)}
        return np.asarray(np.array([label in ours for label in self.classes])[numbers])

    def __call__(self, samples: Features) -> Decisions:
        rules, answers = self.rules, ask(self.detector, samples)
        scores, ranking = answers.scores, answers.ranking
        calibration = {name: np.array(values) for name, values in rules.calibration.items()}
        chances = probabilities(samples.logits, calibration)
        risks = {p.name: chance_of(p.name, chances, self.trained) for p in rules.protections}
        if self._enrolment:
            claims = self._enrolment.claims(samples, self._is_protected(ranking[:, 0]))
            chances = np.hstack([chances * claims.chances[:, :1], claims.chances[:, 1:]])
            ranking = self._with_enrolled(ranking, chances, claims.taken)
            scores = np.where(claims.close, np.minimum(scores, rules.threshold), scores)

        referrals = {
            f"might be {each.name}": self._is_protected(ranking[:, 0], each.name)
            | (risks[each.name] >= (np.inf if each.threshold is None else each.threshold))
            for each in rules.protections
        }
        # The thresholds of protected classes count on every rejection, even one that is undone.
        doubted = answers.scores if rules.protections else scores
        referrals[UNLIKE] = doubted > rules.threshold
        return Decisions(scores, ranking, chances, risks, referrals)

    def _with_enrolled(
        self, ranking: np.ndarray, chances: np.ndarray, taken: np.ndarray
    ) -> np.ndarray:
        """The likeliest enrolled class comes first if it takes a sample, and else by its chance."""
        best = len(self.trained) + chances[:, len(self.trained) :].argmax(1)
        both = np.column_stack([ranking, best])
        ordered = np.take_along_axis(chances, both, 1)
        likelier = (ordered[:, 1:-1] >= ordered[:, -1:]).sum(1)
        places = np.tile(np.arange(both.shape[1], dtype=float), (len(both), 1))
        places[:, -1] = np.where(taken, -1, likelier + 0.5)
        return np.take_along_axis(both, places.argsort(1)[:, :3], 1)
