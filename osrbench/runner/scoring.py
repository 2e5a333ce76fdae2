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
from osrbench.metrics.threshold import calibrate
from osrbench.records.entry import name_for
from osrbench.records.precision import shortened
from osrbench.records.schema import DetectorInfo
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


def score_fold(
    experiment: Experiment, fold: int, features: FoldFeatures, detector: Detector
) -> tuple[pd.DataFrame, float]:
    """One fold's rows of the scores table, and its threshold."""
    task = experiment.source.task

    def scored(rows: pd.DataFrame, samples: Features, far: str = "", **fixed: Any) -> pd.DataFrame:
        answers = ask(detector, samples)
        if samples is features.test:
            require_independence(detector, samples, answers)
        likeliest = [*np.array(task.classes)[answers.ranking.T], ""]
        columns = {"id": rows["id"], "fold": fold, **fixed}
        columns |= {"group": rows["group"], "label": rows["label"]}
        columns |= dict(zip(("predicted", "second", "third"), likeliest, strict=False))
        columns |= {"score": answers.scores, "rejected": False}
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


def score(
    experiment: Experiment,
    folds: Sequence[FoldFeatures],
    detector: Detector,
    about: DetectorInfo,
    timings: dict[str, float],
) -> tuple[dict[str, Any], pd.DataFrame]:
    """One detector's record fields and scores table."""
    setup = experiment.setup
    with timed(timings, "detector"):
        scores, thresholds, calibrated, chosen = score_folds(experiment, folds, detector)
    with timed(timings, "metrics"):
        fixed = None if calibrated else thresholds
        metrics = evaluate(scores, experiment.request.reject_rate, fixed)
    embedder = {"linear_probe": folds[0].probed, "chosen": [fold.chosen for fold in folds]}
    fields = setup.model_dump() | {
        "schema_version": 2,
        "metric_version": METRIC_VERSION,
        "name": name_for(setup, about),
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "embedder": setup.embedder.model_dump() | embedder,
        "detector": about.model_dump() | {"calibrated": calibrated, "chosen": chosen},
        "thresholds": thresholds,
        "metrics": metrics,
        "confusion": confusion(scores, setup.task.classes),
        "timings": timings,
        "features_hash": features_hash(folds),
    }
    return fields, scores
