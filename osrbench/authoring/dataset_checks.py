"""What a dataset must do, checked on the local copy. Each error says what to change."""

import re

from osrbench.contracts.dataset import Dataset
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.protocols.groups import find_groups
from osrbench.protocols.task import make_task


def _load(dataset: Dataset) -> Manifest:
    return load_manifest(dataset, download=False)


def complete_manifest(dataset: Dataset) -> None:
    refuse(_load(dataset).problems)


def readable_images(dataset: Dataset) -> None:
    images = _load(dataset).images(32)
    images[:: max(1, len(images) // 50)].identities()


def determinism(dataset: Dataset) -> None:
    first, second = _load(dataset), _load(dataset)
    if first.fingerprint != second.fingerprint or not first.table.equals(second.table):
        raise OsrbenchError("Two readings differ. List the samples in a fixed order, unshuffled.")


def splitting(dataset: Dataset) -> None:
    """A dataset of one class serves as a far set, and is never split."""
    manifest = _load(dataset)
    if manifest.table["label"].nunique() > 1:
        groups, _ = find_groups(manifest, None, None)
        make_task(manifest.table.assign(group=groups), unknown=dataset.unknown)


def declared_classes(dataset: Dataset) -> None:
    labels = set(_load(dataset).table["label"])
    if not dataset.partial and (wrong := {*dataset.class_names, *dataset.dangerous} - labels):
        raise OsrbenchError(
            f"`class_names` or `dangerous` has {a_few(sorted(wrong))}, which no sample has as its "
            "label. Spell them as the labels are spelt."
        )


def downloads(dataset: Dataset) -> None:
    for file in (file for source in dataset.sources for file in source):
        if not dataset.folder:
            raise OsrbenchError("Set `folder`, so that the downloads have a place.")
        if isinstance(file.urls, str) or not file.urls:
            raise OsrbenchError(f"Give {file.name} a tuple of addresses.")
        if file.checksum and not re.fullmatch("(sha256|md5):[0-9a-f]{32,64}", file.checksum):
            raise OsrbenchError(f"Write {file.name}'s checksum as sha256:<hex> or md5:<hex>.")


CHECKS = (complete_manifest, readable_images, determinism, splitting, declared_classes, downloads)
