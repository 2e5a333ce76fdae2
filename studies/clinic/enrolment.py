"""Enrol each board's held-out class from a few photos, and measure what that gains and costs.

    python studies/clinic/enrolment.py leaderboards/skin/pad-ufes-20 --features snn-dinov2 \
        --embedder softmax --embedder frozen --out studies/clinic/enrolment.csv

A draw takes one photo from each of a few patients, and tests on all the other patients. Rows
whose `space` is `features` are what `osrbench enrol` does. The others use the embeddings instead.
Figures are percentages. Intervals resample the patients, once for all tasks, and the draws.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.deployment.decisions import Decider
from osrbench.deployment.enrolment import OldClasses
from osrbench.deployment.rules import HeldOut, set_rules
from osrbench.leaderboards.board import load_board
from osrbench.leaderboards.suite import boards_in
from osrbench.records.protection import wanted
from osrbench.runner.detection import fitted
from osrbench.runner.planning import Experiment, plan

PHOTOS, DRAWS, ROUNDS = (1, 5, 10, 20), 20, 1000
SPARE_PATIENTS = 5
"""The fewest that must be left to test on."""


class Remembering(Detector):
    """A detector's answers, so that it is asked once and not in every draw."""

    def fit(self, train: Features) -> None:
        self.answers: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def learn(self, detector: Detector, samples: Features) -> None:
        shown = samples.replace(embeddings=samples[detector.space], labels=None, groups=None)
        self.answers[samples.logits.tobytes()] = detector.score(shown), detector.classify(shown)

    def score(self, samples: Features) -> np.ndarray:
        return self.answers[samples.logits.tobytes()][0]

    def classify(self, samples: Features) -> np.ndarray:
        return self.answers[samples.logits.tobytes()][1]


def outcomes(decider: Decider, test: Features, labels: np.ndarray) -> dict[str, np.ndarray]:
    """1 or 0 for each test sample, and NaN for those that a figure is not about."""
    decisions, protected = decider(test), [each.name for each in decider.rules.protections]
    right = np.array(decider.classes)[decisions.ranking[:, 0]] == labels
    named = right & (decisions.scores <= decider.rules.threshold)
    referred = np.any([*decisions.referrals.values()], axis=0)
    old = np.isin(labels, decider.trained)
    figures = {
        "recall": (named, ~old),
        "old_top1": (right, old),
        "protected_named": (named, old & np.isin(labels, protected)),
        "protected_missed": (~referred, np.isin(labels, protected)),
        "referred": (referred, np.ones_like(old)),
    }
    return {name: np.where(among, holds, np.nan) for name, (holds, among) in figures.items()}


def in_rounds(values: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The mean of draws x samples, on the data and then in each round."""
    with np.errstate(invalid="ignore"):
        means = (np.nan_to_num(values) @ weights) / (~np.isnan(values) @ weights)
    means = np.where(np.isnan(means), means[:, :1], means)
    return (means * draws).sum(0) / draws.sum(0)


def measure(experiment: Experiment, detector: str) -> Iterator[tuple[str, int, str, np.ndarray]]:
    task, fold = experiment.source.task, experiment.source.features(0)
    ready = fitted(
        registry.create(Detector, detector), experiment.context, fold.train, fold.validation
    )
    held_out = HeldOut.of(ready, fold.validation, experiment.request.reject_rate)
    rules = set_rules([held_out], task.classes, wanted(experiment.setup))
    memory = Remembering()
    memory.fit(fold.train)
    for samples in (fold.validation, fold.test):
        memory.learn(ready, samples)

    rows = task.rows(0, "test")
    labels, groups = rows["label"].to_numpy(str), rows["group"].to_numpy()
    new = np.flatnonzero(np.isin(labels, task.unknown))
    patients = np.unique(groups[new])
    # Seeded by the patient, so that every task and embedder weighs a patient alike.
    weights = np.array(
        [np.r_[1, np.random.default_rng(g).poisson(1, ROUNDS)] for g in groups], float
    )
    before = outcomes(Decider(memory, rules, task.classes), fold.test, labels)

    spaces, alike = {}, np.array_equal(fold.train.features, fold.train.embeddings)
    for space in ("features",) if alike else ("features", "embeddings"):
        train, validation, test = (
            part.replace(features=part[space]) for part in (fold.train, fold.validation, fold.test)
        )
        spaces[space] = OldClasses(train, validation), test

    for (space, (old, test)), photos in itertools.product(spaces.items(), PHOTOS):
        if photos + SPARE_PATIENTS > len(patients):
            continue
        random, found = np.random.default_rng([photos, len(new)]), defaultdict(list)
        for _ in range(DRAWS):
            chosen = random.choice(patients, photos, replace=False)
            shots = [random.choice(new[groups[new] == patient]) for patient in chosen]
            decider, others = Decider(memory, rules, task.classes), ~np.isin(groups, chosen)
            samples = test.take(shots).replace(labels=np.zeros(photos, int))
            decider.enrol(task.unknown, samples, old)
            for name, after in outcomes(decider, test, labels).items():
                key = name if name == "recall" else f"{name}_change"
                found[key].append(np.where(others, after - before[name], np.nan))
        draws = np.c_[np.ones(DRAWS), random.multinomial(DRAWS, [1 / DRAWS] * DRAWS, ROUNDS).T]
        for key, values in found.items():
            if not np.isnan(values).all():
                yield space, photos, key, in_rounds(np.array(values), weights, draws)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--embedder", action="append", default=[])
    parser.add_argument("--features", action="append", default=[])
    parser.add_argument("--detector", default="knn-fusion")
    parser.add_argument("--protect", action="append")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_suffix(".csv"))
    asked = parser.parse_args(arguments)
    sources = [(kind, name) for kind in ("features", "embedder") for name in getattr(asked, kind)]
    sources = sources or [("embedder", None)]  # the dataset's own

    rounds = defaultdict(dict)
    for (kind, name), folder in itertools.product(sources, boards_in(asked.suite)):
        print(name or "", folder.name, flush=True)
        experiment = plan(
            {kind: name, "device": asked.device, "protect": asked.protect}, load_board(folder)
        )
        for space, photos, figure, values in measure(experiment, asked.detector):
            rounds[name or experiment.setup.embedder.name, space, photos, figure][folder.name] = (
                100 * values
            )
    table = []
    for key, tasks in rounds.items():
        shown = tasks if key[1:4:2] == ("features", "recall") else {}
        for task, values in {"mean": np.mean([*tasks.values()], axis=0), **shown}.items():
            count = len(tasks) if task == "mean" else 1
            table.append((*key, task, count, values[0], *np.quantile(values[1:], [0.025, 0.975])))
    columns = ["embedder", "space", "photos", "figure", "task", "tasks", "value", "low", "high"]
    pd.DataFrame(table, columns=columns).to_csv(asked.out, index=False, float_format="%.1f")


if __name__ == "__main__":
    main()
