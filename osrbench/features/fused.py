"""The features of any other source, joined to the columns that `--input` names."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from osrbench.contracts.request import Request
from osrbench.datasets.inputs import chosen_inputs, listed_samples
from osrbench.errors import OsrbenchError
from osrbench.features.encoding import fit_column
from osrbench.features.fusion import Fusion, fit_fusion
from osrbench.features.source import FoldFeatures, Local, Source
from osrbench.storage.hashing import digest

BORROWED = "Each far sample has the inputs of a known test sample, so only its image can expose it."


def _values(source: Source, request: Request) -> pd.DataFrame:
    if isinstance(source, Local):
        dataset, samples = source.data.manifest.dataset, source.data.manifest.samples
    else:
        try:
            dataset, samples = listed_samples(request.dataset or "", request.data_dir)
        except OsrbenchError as error:
            raise OsrbenchError(f"--input needs the dataset's table. {error}") from None
    return chosen_inputs(request.input, dataset, samples, source.task.table, request.group_by)


class Fused(Source):
    def __init__(self, source: Source, request: Request) -> None:
        self._source, self.task, self.context = source, source.task, source.context
        self.folders, self.breakdowns = source.folders, source.breakdowns
        self.has_embedder, self.offers = source.has_embedder, source.offers - {"network"}
        self._values = values = _values(source, request)
        for fold in range(len(self.task.parts)):  # refused now, and not after the training
            train = self.task.rows(fold, "train")
            for name in values.columns:
                fit_column(name, values.loc[train.index, name].tolist(), train["group"].tolist())
        self.about = source.about.model_copy(
            update={
                "inputs": [*values.columns],
                "inputs_hash": digest(values.to_numpy().tolist()),
                "notes": [*source.about.notes, *[BORROWED] * bool(self.task.far)],
            }
        )

    @property
    def unfused(self) -> Source:
        return self._source

    def saved_embedder(self, fold: int) -> Path:
        return self._source.saved_embedder(fold)

    def fusion(self, fold: int, features: FoldFeatures) -> Fusion:
        """`features` are the other source's."""
        return fit_fusion(features.train, features.validation, self.values(fold, "train"))

    def features(self, fold: int) -> FoldFeatures:
        features = self._source.features(fold)
        fuse = self.fusion(fold, features)
        train, validation, test, *far = (
            fuse(samples, self.values(fold, part)) for part, samples in features.parts.items()
        )
        fused = dict(zip(features.far, far, strict=True))
        return replace(features, train=train, validation=validation, test=test, far=fused)

    def values(self, fold: int, part: str) -> pd.DataFrame:
        """The plain cells of one of `FoldFeatures.parts`."""
        if part.startswith("far."):
            return self._borrowed(fold, part.removeprefix("far."))
        return self._values.loc[self.task.rows(fold, part).index]

    def _borrowed(self, fold: int, far: str) -> pd.DataFrame:
        """Blanks in their place would tell a detector which samples are far."""
        test = self.task.rows(fold, "test")
        known = self._values.loc[test.index[self.task.sets(test) == "known"]]
        # Tasks keep their rows in the order of the ids' hashes, so this pairs them at random.
        return known.iloc[np.arange(len(self.task.far[far])) % len(known)]
