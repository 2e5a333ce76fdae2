"""The two tables of a record."""

from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.decomposition import PCA

from osrbench.contracts.detector import Detector
from osrbench.contracts.features import Features
from osrbench.datasets.manifest import Manifest
from osrbench.features.embedded import FoldFeatures
from osrbench.metrics.threshold import calibrate
from osrbench.records.precision import cut
from osrbench.runner.detection import ask
from osrbench.runner.experiment import Experiment
from osrbench.storage import cache
from osrbench.storage.hashing import digest

PLOTTED = 1500
"""The most points of each set that the projection keeps."""
PLOTTED_BITS = 10
"""Three digits, which place a point within a pixel."""
PCA_ROWS = 5000


def score_fold(
    experiment: Experiment, fold: int, features: FoldFeatures, detector: Detector
) -> tuple[pd.DataFrame, float]:
    """One fold's rows of the scores table, and its threshold."""
    task, main = experiment.task, experiment.manifest

    def scored(
        manifest: Manifest, rows: pd.DataFrame, samples: Features, **fixed: Any
    ) -> pd.DataFrame:
        answers = ask(detector, samples)
        likeliest = [*np.array(task.classes)[answers.ranking.T], ""]
        columns = {"id": rows["id"], "fold": fold, **fixed}
        columns |= {"group": rows["group"], "label": rows["label"]}
        columns |= dict(zip(("predicted", "second", "third"), likeliest, strict=False))
        columns |= {"score": answers.scores, "rejected": False}
        for name in main.dataset.breakdowns:
            columns[f"attribute.{name}"] = manifest.attribute(name)[rows.index]
        return pd.DataFrame(columns)

    validation, test = task.rows(fold, "validation"), task.rows(fold, "test")
    parts = [
        scored(main, validation, features.validation, part="validation", set="known"),
        scored(main, test, features.test, part="test", set=task.sets(test)),
    ]
    for far, (name, rows) in zip(experiment.far, experiment.far_rows.items(), strict=True):
        parts.append(scored(far.manifest, rows, features.far[name], part="test", set=name))
    threshold = detector.fixed_threshold()
    if threshold is None:
        threshold = calibrate(parts[0]["score"].to_numpy(), experiment.request.reject_rate)
    table = pd.concat(parts, ignore_index=True)
    return table.assign(rejected=table["score"] > threshold), float(threshold)


def _principal_axes(embeddings: np.ndarray) -> dict[str, np.ndarray]:
    padded = np.pad(embeddings, ((0, 0), (0, 1)))  # so that one dimension has two axes as well
    with np.errstate(divide="ignore", invalid="ignore"):
        pca = PCA(2, svd_solver="randomized", random_state=0).fit(padded)
    return {"centre": pca.mean_[:-1], "axes": pca.components_[:, :-1]}


def projection(experiment: Experiment, features: FoldFeatures) -> pd.DataFrame:
    """The first fold on the two principal components of its training embeddings."""
    training = features.train.embeddings[:PCA_ROWS]
    pca = cache.arrays("features", digest("pca", features.hash), lambda: _principal_axes(training))
    train, test = experiment.task.rows(0, "train"), experiment.task.rows(0, "test")
    parts: list[tuple[Any, pd.DataFrame, Features]] = [
        ("train", train, features.train),
        (experiment.task.sets(test), test, features.test),
        *((f.manifest.name, f.table, features.far[f.manifest.name]) for f in experiment.far),
    ]
    tables = []
    for sets, rows, samples in parts:
        x, y = cut((samples.embeddings - pca["centre"]) @ pca["axes"].T, PLOTTED_BITS).T
        tables.append(pd.DataFrame({"set": sets, "label": rows["label"], "x": x, "y": y}))
    table = pd.concat(tables, ignore_index=True)
    return table[table["set"] != "known"].groupby("set").head(PLOTTED)
