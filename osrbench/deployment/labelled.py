"""Another site's labelled samples, as a model sees them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from osrbench.contracts.features import Features
from osrbench.contracts.request import DatasetSpec
from osrbench.datasets.arrays import ArrayManifest
from osrbench.datasets.loading import load_manifest
from osrbench.datasets.manifest import Manifest, copy_keys
from osrbench.datasets.spelling import as_spelt
from osrbench.deployment.loading import Loaded
from osrbench.deployment.reading import Inputs, joined
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.neighbours.search import Neighbours
from osrbench.protocols.groups import find_groups
from osrbench.storage.outputs import misplaced

SAME = 1e-3
"""Features this close, as a share of the usual distance to a training sample, are one sample's."""


@dataclass(frozen=True, eq=False)
class Labelled:
    manifest: Manifest
    table: pd.DataFrame
    """Columns id, label and group, with the labels spelt as the model's."""
    samples: Features
    notes: list[str]

    def require_unseen(self, model: Loaded, seen: Features, purpose: str) -> None:
        usual = np.median(Neighbours(model.train.features).nearest(model.validation.features)[0])
        distances = Neighbours(seen.features).nearest(self.samples.features)[0][:, 0]
        if len(ids := self.table["id"][distances <= SAME * usual]):
            raise OsrbenchError(
                f"{len(ids):,} samples of {self.manifest.name} went into this model "
                f"({a_few(ids, 3)}), so they cannot {purpose}. Remove them and their patients."
            )


def _given(model: Loaded, manifest: Manifest) -> Inputs:
    """The samples as `predict` takes them."""
    if model.about.takes_arrays:
        return manifest.location
    return [
        {name: each.attributes.get(name, "") for name in model.about.inputs} | {"path": each.image}
        if model.about.inputs
        else each.image
        for each in manifest.samples
        if each.image is not None
    ]


def labelled(
    model: Loaded,
    dataset: DatasetSpec,
    group_by: str | None,
    data_dir: str | Path | None,
    out: Path | None,
) -> Labelled:
    """All rows are used, whatever split they have. `out` is where the result is to go."""
    manifest, classes = load_manifest(dataset, data_dir), model.decider.classes
    problems = [*manifest.problems, *(misplaced(out, [manifest.location]) if out else ())]
    if isinstance(manifest, ArrayManifest) != model.about.takes_arrays:
        wanted = "an .npz of arrays" if model.about.takes_arrays else "images"
        problems.append(f"This model scores {wanted}, and {manifest.name} is something else.")
    if absent := [
        name for name in model.about.inputs if name not in manifest.samples[0].attributes
    ]:
        problems.append(f"This model also reads {a_few(absent, 20)}, which {manifest.name} lacks.")
    protected = [each.name for each in model.about.protections]
    table = manifest.table.assign(label=as_spelt(manifest.table["label"], [*protected, *classes]))
    if not table["label"].isin(classes).any():
        problems.append(
            f"No label of {manifest.name} ({a_few(table['label'].unique())}) is one of the model's "
            f"classes ({a_few(classes, 20)}). Name them as the model does."
        )
    refuse(problems)
    groups, notes = find_groups(
        manifest, group_by, copy_keys(manifest)[0] if manifest.own else None
    )
    parts = [batch.samples for batch in model.read(_given(model, manifest), problems)]
    refuse(problems)
    return Labelled(manifest, table.assign(group=groups), joined(parts), [*notes, *manifest.notes])
