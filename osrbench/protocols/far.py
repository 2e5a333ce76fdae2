"""Another dataset as a set of unknowns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from osrbench.datasets.grouping import has_column
from osrbench.datasets.manifest import Manifest, copy_keys
from osrbench.datasets.spelling import canonical
from osrbench.errors import a_few
from osrbench.protocols.groups import find_groups
from osrbench.protocols.task import Task, in_hash_order

STRAYS = 0.001
"""The largest share of a far set that is left out for being known. More is refused."""


def far_table(manifest: Manifest, group_by: str | None = None) -> pd.DataFrame:
    """The rows to score: its test part if it has one, otherwise all.

    `group_by` is the main dataset's, and counts if a user's far set has that column too.
    """
    column = group_by if manifest.own and group_by and has_column(manifest, group_by) else None
    copies = copy_keys(manifest)[0] if manifest.own else None
    groups, _ = find_groups(manifest, column, copies, far=True)
    table = manifest.table.assign(group=groups)
    tested = table["split"] == "test"
    return in_hash_order(table[tested] if tested.any() else table)


def without_strays(far: Manifest, main: Manifest, task: Task, table: pd.DataFrame) -> pd.DataFrame:
    """Large collections share a few images by accident, as CIFAR-10 and CIFAR-100 do."""
    shared = _shared(far, main, task, table)
    return table[~shared] if shared.mean() <= STRAYS else table


def _shared(far: Manifest, main: Manifest, task: Task, table: pd.DataFrame) -> np.ndarray:
    """Which rows of the far set's `table` are images of the known classes."""
    # Published datasets keep their ids when they are resized or re-encoded.
    keys = [
        copy_keys(main, far) if main.own or far.own else (main.table["id"], far.table["id"]),
        (main.digests, far.digests),
    ]
    known = task.table.index[task.table["label"].isin(task.classes)]
    shared = np.zeros(len(table), bool)
    for ours, theirs in keys:
        seen = set(np.asarray(ours)[known])
        shared |= [key in seen for key in np.asarray(theirs)[table.index]]
    return shared


def far_problems(far: Manifest, main: Manifest, task: Task) -> Iterator[str]:
    """Why this set is not unknown to a model of `main`."""
    name, table = far.name, task.far[far.name]
    if name in ("known", "near"):
        yield f"A far set cannot be named {name!r}. Rename it."
    if (shared := _shared(far, main, task, table)).any():
        yield (
            f"The far set {name} shares {shared.sum():,} images with the known classes of "
            f"{main.name} ({a_few(table['id'][shared], 3)}). Choose another far set."
        )
    classes = {canonical(label) for label in task.classes}
    if both := sorted({x for x in set(table["label"]) if canonical(x) in classes}):
        yield (
            f"{a_few(both)} would be both known and, in the far set {name}, unknown. "
            "Choose another far set, or rename its classes if they differ."
        )
