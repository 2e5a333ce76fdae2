"""Another dataset as a set of unknowns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from osrbench.datasets.arrays import Arrays
from osrbench.datasets.manifest import Manifest
from osrbench.errors import a_few
from osrbench.protocols.groups import find_groups
from osrbench.protocols.task import Task, in_hash_order
from osrbench.storage.hashing import digest


@dataclass(frozen=True, eq=False)
class FarSet:
    manifest: Manifest
    table: pd.DataFrame
    """The rows to score: its test part if it has one, otherwise all."""

    @classmethod
    def of(cls, manifest: Manifest) -> FarSet:
        named = manifest.samples[0].group is not None
        groups, _ = find_groups(manifest, None if named else "none", None)
        table = manifest.table.assign(group=groups)
        tested = table["split"] == "test"
        return cls(manifest, in_hash_order(table[tested] if tested.any() else table))

    @property
    def hash(self) -> str:
        return digest(self.table["id"].tolist(), self.table["group"].tolist())

    def problems(self, main: Manifest, task: Task) -> Iterator[str]:
        """Why this set is not unknown to a model of `main`."""
        far, name = self.manifest, self.manifest.name
        if name in ("known", "near"):
            yield f"A far set cannot be named {name!r}. Rename it."
        if isinstance(far.dataset, Arrays) != isinstance(main.dataset, Arrays):
            yield f"{main.name} and the far set {name} must both be images, or both .npz files."
            return
        # Published datasets keep their ids when they are resized or re-encoded.
        keys = [
            (main.identities(), far.identities())
            if main.own or far.own
            else (main.table["id"], far.table["id"]),
            (main.digests, far.digests),
        ]
        known = task.table.index[task.table["label"].isin(task.classes)]
        shared = np.zeros(len(self.table), bool)
        for ours, theirs in keys:
            seen = set(np.asarray(ours)[known])
            shared |= [key in seen for key in np.asarray(theirs)[self.table.index]]
        if shared.any():
            yield (
                f"The far set {name} shares {shared.sum():,} images with the known classes of "
                f"{main.name} ({a_few(self.table['id'][shared], 3)}). Choose another far set."
            )
        classes = {label.casefold() for label in task.classes}
        if both := sorted({x for x in self.table["label"] if x.casefold() in classes}):
            yield (
                f"{a_few(both)} would be both known and, in the far set {name}, unknown. "
                "Choose another far set, or rename its classes if they differ."
            )
