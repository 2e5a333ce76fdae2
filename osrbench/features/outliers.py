"""Images of no class, which some embedders train on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from osrbench.contracts import registry
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.request import Request
from osrbench.datasets.arrays import ArrayManifest
from osrbench.datasets.copies import copy_numbers
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.manifest import Manifest
from osrbench.datasets.spelling import canonical
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.features.source import describe_data
from osrbench.protocols.data import Data
from osrbench.protocols.task import in_hash_order
from osrbench.records.schema import DatasetInfo


@dataclass(frozen=True, eq=False)
class Outliers:
    manifest: Manifest
    rows: pd.DataFrame
    """Its training part if it has one, otherwise all."""

    @property
    def about(self) -> DatasetInfo:
        return DatasetInfo(**describe_data(self.manifest, len(self.rows)))


def _require_unscored(outliers: Outliers, data: Data) -> None:
    manifest, scored = outliers.manifest, [data.manifest, *data.far]
    remedy = "Outliers are trained on, so choose others."
    if manifest.name in [each.name for each in scored]:
        raise OsrbenchError(f"{manifest.name} is scored in this run. {remedy}")
    classes = {canonical(label) for each in scored for label in each.table["label"]}
    if both := sorted({label for label in outliers.rows["label"] if canonical(label) in classes}):
        raise OsrbenchError(f"{manifest.name} has the scored classes {a_few(both)}. {remedy}")
    ours, *theirs = copy_numbers(*(each.images(0) for each in (manifest, *scored)))
    shared = outliers.rows["id"][np.isin(ours[outliers.rows.index], np.concatenate(theirs))]
    if len(shared):
        raise OsrbenchError(f"{a_few(shared, 3)} of {manifest.name} is scored too. {remedy}")


def load_outliers(
    request: Request, data: Data, embedder: Embedder, download: bool
) -> Outliers | None:
    if embedder.needs_outliers != (request.outliers is not None):
        needed = "trains on outliers. Name them with" if embedder.needs_outliers else "does not use"
        raise OsrbenchError(f"{registry.name_of(embedder)} {needed} --outliers.")
    if request.outliers is None:
        return None
    manifest = load_manifest(request.outliers, request.data_dir, far=True, download=download)
    refuse(
        ["Outliers must be images."] if isinstance(manifest, ArrayManifest) else manifest.problems
    )
    trained = manifest.table["split"] == "train"
    outliers = Outliers(manifest, in_hash_order(manifest.table[trained | (not trained.any())]))
    _require_unscored(outliers, data)
    return outliers
