"""The third step: from features to one detector's scores, figures and record."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.features.source import FoldFeatures
from osrbench.metrics.bootstrap import METRIC_VERSION, evaluate
from osrbench.metrics.confusion import confusion
from osrbench.metrics.probabilities import kept_columns, probabilities
from osrbench.metrics.threshold import calibrate
from osrbench.records.entry import name_for
from osrbench.records.precision import shortened
from osrbench.records.protection import wanted
from osrbench.records.referrals import protections
from osrbench.records.schema import DetectorInfo, Setup
from osrbench.runner.chances import calibration, protection_columns
from osrbench.runner.detection import ask, fitted, require_independence
from osrbench.runner.planning import Experiment
from osrbench.storage.hashing import digest, plain


@contextmanager
def timed(timings: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[name] = round(time.perf_counter() - start, 3)


def features_hash(folds: Sequence[FoldFeatures]) -> str:
    return digest([fold.hash for fold in folds])


def answer_columns(
    rows: pd.DataFrame, scores: np.ndarray, ranking: np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    columns: dict[str, Any] = {name: rows[name] for name in ("id", "group", "label")}
    likeliest = [*np.array(classes)[ranking.T], ""]
    columns |= dict(zip(("predicted", "second", "third"), likeliest, strict=False))
    return columns | {"score": scores, "rejected": False}


def score_fold(
    experiment: Experiment, fold: int, features: FoldFeatures, detector: Detector
) -> tuple[pd.DataFrame, float]:
    """One fold's rows of the scores table, and its threshold."""
    task, calibrated = experiment.source.task, calibration(features)

    def scored(rows: pd.DataFrame, samples: Features, far: str = "", **fixed: Any) -> pd.DataFrame:
        answers = ask(detector, samples)
        if samples is features.test:
            require_independence(detector, samples, answers)
        columns = {"id": rows["id"], "fold": fold, **fixed}
        columns |= answer_columns(rows, answers.scores, answers.ranking, task.classes)
        # Values that no figure reads are kept as zeros, which take no room.
        chances = probabilities(samples.logits, calibrated) * (not far)
        labels = pd.Index(task.classes).get_indexer(pd.Index(rows["label"]))
        measured = np.where(samples is features.test, labels, -1)
        columns |= kept_columns(chances, measured)
        columns |= protection_columns(chances, task.classes, wanted(experiment.setup))
        for name, values in experiment.source.breakdowns[far].items():
            columns[f"attribute.{name}"] = values[rows.index]
        return pd.DataFrame(columns)

    validation, test = task.rows(fold, "validation"), task.rows(fold, "test")
    parts = [
        scored(validation, features.validation, part="validation", set="known"),
        scored(test, features.test, part="test", set=task.sets(test)),
        *(scored(t, features.far[n], n, part="test", set=n) for n, t in task.far_rows.items()),
    ]
    threshold = detector.fixed_threshold()
    if threshold is None:
        threshold = calibrate(parts[0]["score"].to_numpy(), experiment.request.reject_rate)
    table = pd.concat(parts, ignore_index=True)
    return table.assign(rejected=table["score"] > threshold), float(threshold)


class Scores(NamedTuple):
    table: pd.DataFrame
    thresholds: list[float]
    calibrated: bool
    chosen: list[dict[str, Any]]


def score_folds(
    experiment: Experiment, folds: Sequence[FoldFeatures], detector: Detector
) -> Scores:
    tables, thresholds, chosen = [], [], []
    for number, fold in enumerate(folds):
        with fold.guarded():
            ready = fitted(detector, experiment.context, fold.train, fold.validation)
            table, threshold = score_fold(experiment, number, fold, ready)
        tables.append(table)
        thresholds.append(threshold)
        chosen.append(ready.chosen)
    # In this order the table packs a fifth smaller.
    scores = pd.concat(tables).sort_values(["set", "id", "fold"], ignore_index=True)
    scores["score"] = shortened(scores["score"].to_numpy(), thresholds)
    return Scores(scores, thresholds, ready.fixed_threshold() is None, plain(chosen))


def record_fields(
    setup: Setup, about: DetectorInfo, scores: Scores, timings: dict[str, float]
) -> dict[str, Any]:
    """All that follows from the settings and the scores."""
    table, thresholds, calibrated, chosen = scores
    with timed(timings, "metrics"):
        fixed = None if calibrated else thresholds
        metrics = evaluate(table, setup.protocol.options.reject_rate, fixed)
    return setup.model_dump() | {
        "schema_version": 2,
        "metric_version": METRIC_VERSION,
        "name": name_for(setup, about),
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "detector": about.model_dump() | {"calibrated": calibrated, "chosen": chosen},
        "thresholds": thresholds,
        "metrics": metrics,
        "confusion": confusion(table, setup.task.classes),
        "protections": list(protections(table, thresholds)),
        "timings": timings,
    }


def score(
    experiment: Experiment,
    folds: Sequence[FoldFeatures],
    detector: Detector,
    about: DetectorInfo,
    timings: dict[str, float],
) -> tuple[dict[str, Any], pd.DataFrame]:
    """One detector's record fields and scores table."""
    with timed(timings, "detector"):
        scores = score_folds(experiment, folds, detector)
    fields = record_fields(experiment.setup, about, scores, timings)
    fields["embedder"] |= {"linear_probe": folds[0].probed, "chosen": [f.chosen for f in folds]}
    return fields | {"features_hash": features_hash(folds)}, scores.table
