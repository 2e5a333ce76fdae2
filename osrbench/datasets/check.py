"""Fetch a dataset, and look a copy over."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from osrbench.contracts.request import DatasetSpec
from osrbench.datasets.images import Unreadable
from osrbench.datasets.loading import load_manifest
from osrbench.errors import refuse


@dataclass(frozen=True)
class DataCheck:
    name: str
    copy: str
    counts: dict[str, int]
    """Samples by class."""
    groups: int
    missing: list[str]
    unreadable: list[str]
    duplicates: list[dict[str, str]]
    """Each set of identical images, as their labels by id."""
    problems: list[str]

    @property
    def conflicts(self) -> list[dict[str, str]]:
        """The duplicates whose labels differ."""
        return [same for same in self.duplicates if len(set(same.values())) > 1]

    @property
    def usable(self) -> bool:
        return not (self.problems or self.unreadable)


def fetch_data(dataset: DatasetSpec, data_dir: str | Path | None = None) -> Path:
    """Download a dataset unless a copy is there, and return its folder."""
    manifest = load_manifest(dataset, data_dir)
    refuse(manifest.problems)
    return manifest.location


def check_data(dataset: DatasetSpec, data_dir: str | Path | None = None) -> DataCheck:
    """Read every image of a copy, and count what is there, missing, unreadable and repeated."""
    manifest = load_manifest(dataset, data_dir, download=False)
    try:
        identities, unreadable = manifest.identities(), []
    except Unreadable as error:
        identities, unreadable = list(manifest.digests), error.problems
    same: dict[str, dict[str, str]] = defaultdict(dict)
    for sample, identity in zip(manifest.samples, identities, strict=True):
        same[identity][sample.id] = sample.label
    return DataCheck(
        manifest.name,
        manifest.copy,
        dict(sorted(Counter(sample.label for sample in manifest.samples).items())),
        len({sample.group or (sample.id,) for sample in manifest.samples}),
        list(manifest.missing),
        unreadable,
        [labels for labels in same.values() if len(labels) > 1],
        list(manifest.problems),
    )
