"""Another dataset as a set of unknowns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from osrbench.datasets.manifest import Manifest
from osrbench.errors import a_few
from osrbench.protocols.groups import find_groups
from osrbench.protocols.task import Task, in_hash_order


def far_table(manifest: Manifest) -> pd.DataFrame:
    """The rows to score: its test part if it has one, otherwise all."""
    named = manifest.samples[0].group is not None
    groups, _ = find_groups(manifest, None if named else "none", None)
    table = manifest.table.assign(group=groups)
    tested = table["split"] == "test"
    return in_hash_order(table[tested] if tested.any() else table)


def far_problems(far: Manifest, main: Manifest, task: Task) -> Iterator[str]:
    """Why this set is not unknown to a model of `main`."""
    name, table = far.name, task.far[far.name]
    if name in ("known", "near"):
        yield f"A far set cannot be named {name!r}. Rename it."
    # Published datasets keep their ids when they are resized or re-encoded.
    keys = [
        (main.identities(), far.identities())
        if main.own or far.own
        else (main.table["id"], far.table["id"]),
        (main.digests, far.digests),
    ]
    known = task.table.index[task.table["label"].isin(task.classes)]
    shared = np.zeros(len(table), bool)
    for ours, theirs in keys:
        seen = set(np.asarray(ours)[known])
        shared |= [key in seen for key in np.asarray(theirs)[table.index]]
    if shared.any():
        yield (
            f"The far set {name} shares {shared.sum():,} images with the known classes of "
            f"{main.name} ({a_few(table['id'][shared], 3)}). Choose another far set."
        )
    classes = {label.casefold() for label in task.classes}
    if both := sorted({x for x in table["label"] if x.casefold() in classes}):
        yield (
            f"{a_few(both)} would be both known and, in the far set {name}, unknown. "
            "Choose another far set, or rename its classes if they differ."
        )
