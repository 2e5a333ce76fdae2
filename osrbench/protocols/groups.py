"""Which samples must stay together."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from osrbench.datasets.grouping import group_keys
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError
from osrbench.storage import cache
from osrbench.storage.hashing import digest


def number_groups(ids: Sequence[str], links: Iterable[tuple[str, str]]) -> np.ndarray:
    """Join linked ids. Groups are numbered by their smallest id, so their names play no part."""
    names = pd.Index(sorted(ids))
    pairs = names.get_indexer(pd.Index([name for pair in links for name in pair])).reshape(-1, 2)
    pairs = pairs[(pairs >= 0).all(1)]
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(names),) * 2)
    numbers = pd.factorize(connected_components(graph, directed=False)[1])[0]
    return numbers[names.get_indexer(pd.Index(ids))]


def _sharing(ids: Sequence[str], keys: Sequence[str]) -> list[tuple[str, str]]:
    first: dict[str, str] = {}
    return [(first.setdefault(key, name), name) for name, key in zip(ids, keys, strict=True) if key]


def _numbers(ids: Sequence[str], links: Sequence[tuple[str, str]]) -> np.ndarray:
    # Importing scipy would add a fifth to a run that finds all else in the cache.
    numbers = cache.value("groups", digest(ids, links), lambda: number_groups(ids, links).tolist())
    return np.array(numbers)


def _mostly_one(numbers: np.ndarray) -> bool:
    return bool(np.bincount(numbers).max() > max(len(numbers) / 2, 10))


def find_groups(
    manifest: Manifest, group_by: str | None, copies: Sequence[str] | None, far: bool = False
) -> tuple[np.ndarray, list[str]]:
    """Each sample's group number, and what the user should know about how they were formed.

    `copies` has a value for each sample that its copies share. A `far` set is never split, so
    nothing is asked about it.
    """
    ids, name = list(manifest.table["id"]), manifest.name
    keys = group_keys(manifest, group_by, ask=not far)
    stated, *further = [_sharing(ids, each) for each in keys.values()] or [[]]
    links = [*stated, *manifest.dataset.duplicates]
    notes = []
    if manifest.own and not keys:
        notes.append("No groups were given, so each sample is its own group.")
    # Each further source of links, with what to say if it leaves little to split.
    steps = []
    for column, more in zip([*keys][1:], further, strict=True):
        notes.append(f"No split divides {column} either.")
        remedy = f"If that column holds no ids, give {name}:ignore={column}."
        steps.append(
            (more, f"Keeping {column} whole", remedy if manifest.own else "Leave out --group-by.")
        )
    if copies is not None:
        repeats = len(copies) - len(set(copies))
        notes.append(f"Copies of one sample are merged into one group: {repeats:,} repeats found.")
        remedy = f"Remove the copies, or give {name}:near_copies=false if they only look alike."
        steps.append((_sharing(ids, copies), "Keeping copies together", remedy))

    numbers = _numbers(ids, [*links, *(link for more, _, _ in steps for link in more)])
    if not far and _mostly_one(numbers) and not _mostly_one(_numbers(ids, links)):
        for more, cause, remedy in steps:
            if _mostly_one(_numbers(ids, links := links + more)):
                raise OsrbenchError(f"{cause} joins most of {name} into one group. {remedy}")
    return numbers, notes
