"""A record's picture of the embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.decomposition import PCA

from osrbench.contracts.features import Features
from osrbench.features.source import FoldFeatures
from osrbench.protocols.task import Task
from osrbench.records.precision import cut
from osrbench.storage import cache
from osrbench.storage.hashing import digest

PLOTTED = 1500
"""The most points of each set that the projection keeps."""
PLOTTED_BITS = 10
"""Three digits, which place a point within a pixel."""
PCA_ROWS = 5000


def _principal_axes(embeddings: np.ndarray) -> dict[str, np.ndarray]:
    padded = np.pad(embeddings, ((0, 0), (0, 1)))  # so that one dimension has two axes as well
    with np.errstate(divide="ignore", invalid="ignore"):
        pca = PCA(2, svd_solver="randomized", random_state=0).fit(padded)
    return {"centre": pca.mean_[:-1], "axes": pca.components_[:, :-1]}


def projected(parts: Sequence[tuple[Any, pd.DataFrame, Features]], key: str) -> pd.DataFrame:
    """Each part has its sets, rows and features. The first gives the two principal components."""
    training = parts[0][2].embeddings[:PCA_ROWS]
    pca = cache.arrays("features", digest("pca", key), lambda: _principal_axes(training))
    tables = []
    for sets, rows, samples in parts:
        x, y = cut((samples.embeddings - pca["centre"]) @ pca["axes"].T, PLOTTED_BITS).T
        tables.append(pd.DataFrame({"set": sets, "label": rows["label"], "x": x, "y": y}))
    table = pd.concat(tables, ignore_index=True)
    return table[table["set"] != "known"].groupby("set").head(PLOTTED)


def projection(task: Task, features: FoldFeatures) -> pd.DataFrame:
    """The first fold on the two principal components of its training embeddings."""
    train, test = task.rows(0, "train"), task.rows(0, "test")
    parts: list[tuple[Any, pd.DataFrame, Features]] = [
        ("train", train, features.train),
        (task.sets(test), test, features.test),
        *((name, rows, features.far[name]) for name, rows in task.far.items()),
    ]
    return projected(parts, features.hash)
