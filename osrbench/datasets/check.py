"""Fetch a dataset, and look a copy over."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from osrbench.contracts.request import DatasetSpec
from osrbench.datasets.grouping import chosen_keys, count_groups, undecided
from osrbench.datasets.images import Unreadable
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.manifest import copy_keys
from osrbench.errors import a_few, refuse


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
    """Each set of copies of one image, as their labels by id."""
    problems: list[str]
    notes: list[str]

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
    samples, problems, notes = manifest.samples, [*manifest.problems], [*manifest.notes]
    try:
        [keys], unreadable = copy_keys(manifest), []
    except Unreadable as error:
        keys, unreadable = list(manifest.digests), error.problems
    same = defaultdict(list)
    for sample, key in zip(samples, keys, strict=True):
        same[key].append(sample)
    copies = [alike for alike in same.values() if len(alike) > 1]
    if crossing := [alike for alike in copies if len({sample.split for sample in alike}) > 1]:
        (problems if manifest.own else notes).append(
            f"The given split leaks: {len(crossing):,} images have copies in more than one part "
            f"({a_few((' and '.join(s.id for s in alike[:2]) for alike in crossing), 3)})."
        )
    if choices := undecided(manifest):
        notes.append(f"It seems to have ids: run it with --group-by {choices[0]}, or none.")
    groups = next(iter(chosen_keys(manifest, None).values()), [""] * len(samples))
    return DataCheck(
        manifest.name,
        manifest.copy,
        dict(sorted(Counter(sample.label for sample in samples).items())),
        count_groups(groups),
        list(manifest.missing),
        unreadable,
        [{sample.id: sample.label for sample in alike} for alike in copies],
        problems,
        notes,
    )
