"""A record's list of each test image's nearest training images."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from osrbench.features.source import FoldFeatures
from osrbench.neighbours.search import Neighbours
from osrbench.protocols.task import Task
from osrbench.storage import cache
from osrbench.storage.hashing import digest

NEAREST = 3


def _places(fold: FoldFeatures) -> np.ndarray:
    def search() -> dict[str, np.ndarray]:
        among, count = Neighbours(fold.train.embeddings), min(NEAREST, len(fold.train))
        return {"places": among.nearest(fold.test.embeddings, count)[1]}

    return cache.arrays("features", digest("nearest", NEAREST, fold.hash), search)["places"]


def nearest_training(task: Task, folds: Sequence[FoldFeatures]) -> pd.DataFrame:
    """A few rows for each test sample of each fold, the nearest in the embeddings first."""
    tables = []
    for number, places in enumerate(map(_places, folds)):
        train, test = (task.rows(number, part)["id"].to_numpy() for part in ("train", "test"))
        pairs = {"id": test.repeat(places.shape[1]), "neighbour": train[places.ravel()]}
        tables.append(pd.DataFrame({"fold": number, **pairs}))
    return pd.concat(tables, ignore_index=True)
