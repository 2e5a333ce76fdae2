"""What a record does not hold, and its dataset does: the images, and the user's own columns."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from osrbench.contracts.request import DatasetSpec
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError, a_few, suggest
from osrbench.records.schema import Record


def _spec(record: Record, dataset: DatasetSpec | None) -> DatasetSpec:
    """A path alone is read with the options that the run had."""
    if dataset is None and record.dataset.copy_kind == "own":
        raise OsrbenchError(
            f"The record does not say where {record.dataset.name} lies. Give it with --dataset."
        )
    if dataset is None:
        return record.dataset.spec()
    if isinstance(dataset, str | Path) and Path(dataset).exists():
        return f"{dataset}{record.dataset.spec().removeprefix(record.dataset.name)}"
    return dataset


def load_originals(
    record: Record, scores: pd.DataFrame, dataset: DatasetSpec | None, data_dir: str | Path | None
) -> Manifest:
    """The record's dataset. A public one may be another copy, such as a resized one."""
    manifest = load_manifest(_spec(record, dataset), data_dir, download=False)
    ids = scores["id"][scores["set"].isin(["known", "near"])]
    if absent := sorted({*ids} - {*manifest.table["id"]}):
        reason = f"it lacks {a_few(absent, 3)}"
    elif manifest.own and manifest.fingerprint != record.dataset.fingerprint:
        reason = "its images or labels have changed"
    else:
        return manifest
    raise OsrbenchError(
        f"{manifest.name} is not the data of this record: {reason}. Give that data, or run again."
    )


def columns(manifest: Manifest) -> pd.DataFrame:
    """By the samples' ids, as the user wrote them."""
    cells = [dict(sample.attributes) for sample in manifest.samples]
    return pd.DataFrame(cells, index=pd.Index(manifest.table["id"])).fillna("")


def with_attributes(scores: pd.DataFrame, manifest: Manifest, names: Sequence[str]) -> pd.DataFrame:
    """The scores with more columns for breakdowns. As in a record, patients' ids become numbers."""
    choices = {name for sample in manifest.samples for name in sample.attributes}
    for name in names:
        if name not in choices:
            raise OsrbenchError(f"{manifest.name} has no column {name!r}. {suggest(name, choices)}")
        values = pd.Series(manifest.attribute(name), pd.Index(manifest.table["id"]))
        scores = scores.assign(**{f"attribute.{name}": scores["id"].map(values).fillna("")})
    return scores
