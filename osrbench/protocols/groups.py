"""Which samples must stay together."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from osrbench.datasets.manifest import Manifest
from osrbench.datasets.tables import Row, column_name
from osrbench.errors import OsrbenchError, a_few, suggest
from osrbench.storage import cache
from osrbench.storage.hashing import digest

GROUP_LIKE = re.compile(
    r"(patient|pat|pt|subject|subj|participant|person|individual|lesion|case|study|visit|animal"
    r"|specimen|slide|donor|group|user)s?[_.-]?(ids?|uid|no\.?|nr|num|number|code|name|key|#)?"
    r"|id[_.-]?(patient|subject|lesion|case)|pid|mrn"
)


def _names(manifest: Manifest, group_by: str | None) -> list[str]:
    """Each sample's group as its table spells it, or nothing."""
    first = manifest.samples[0]
    if group_by is not None and group_by.lower() == "none":
        return [""] * len(manifest.samples)
    if group_by is None:
        if manifest.own and first.group is None:
            if suspects := [
                name for name in first.attributes if GROUP_LIKE.fullmatch(name.lower())
            ]:
                raise OsrbenchError(
                    f"{manifest.name} has a column {suspects[0]!r} and no group, so related images "
                    f"could be both trained and tested on. Add --group-by {suspects[0]}, or "
                    "--group-by none if the samples are independent."
                )
            return [""] * len(manifest.samples)
        names = [sample.group or "" for sample in manifest.samples]
    else:
        column = group_by if group_by in first.attributes else column_name(group_by)
        if column not in first.attributes:
            raise OsrbenchError(
                f"{manifest.name} has no column {group_by!r}. {suggest(column, first.attributes)}"
            )
        names = list(manifest.attribute(column))
    blank = [sample for sample, name in zip(manifest.samples, names, strict=True) if not name]
    if manifest.own and blank:
        places = [s.attributes.where if isinstance(s.attributes, Row) else s.id for s in blank]
        raise OsrbenchError(f"No group is given for {a_few(places, 3)}. Give every sample one.")
    return [" ".join(name.casefold().split()) for name in names]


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


def find_groups(
    manifest: Manifest, group_by: str | None, identities: Sequence[str] | None
) -> tuple[np.ndarray, list[str]]:
    """Each sample's group number, and what the user should know about how they were formed."""
    ids, names = list(manifest.table["id"]), _names(manifest, group_by)
    links = [*_sharing(ids, names), *manifest.dataset.duplicates]
    notes = []
    if manifest.own and not any(names):
        notes.append("No groups were given, so each sample is its own group.")
    if identities is not None:
        links += _sharing(ids, identities)
        repeats = len(identities) - len(set(identities))
        notes.append(f"Identical samples are merged into one group: {repeats:,} repeats found.")
    # Importing scipy would add a fifth to a run that finds all else in the cache.
    numbers = cache.value("groups", digest(ids, links), lambda: number_groups(ids, links).tolist())
    return np.array(numbers), notes
