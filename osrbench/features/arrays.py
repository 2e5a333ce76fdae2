"""Features that a user supplies as arrays."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from osrbench.contracts.features import HEAD, Features
from osrbench.contracts.plugin import Context
from osrbench.datasets.arrays import SPACES, ArrayManifest
from osrbench.datasets.manifest import Manifest
from osrbench.datasets.spelling import as_spelt
from osrbench.errors import a_few, refuse
from osrbench.features.source import USUAL_ARRAYS, FoldFeatures, Local
from osrbench.protocols.data import Data
from osrbench.records.provenance import describe, libraries
from osrbench.records.schema import EmbedderInfo, FeaturesInfo
from osrbench.storage.hashing import digest

UNSPLIT = "No split was given: the figures hold only if the model never trained on these rows."


def _arrays(manifest: Manifest) -> ArrayManifest:
    assert isinstance(manifest, ArrayManifest)
    return manifest


class Supplied(Local):
    def __init__(self, data: Data, context: Context) -> None:
        self.main = main = _arrays(data.manifest)
        self.offers = frozenset(main.outputs.arrays) if main.trained_classes else USUAL_ARRAYS
        about = describe(main.dataset)
        about.update(name="precomputed", options={}, changed=[])
        super().__init__(
            data,
            context,
            [UNSPLIT] * (data.task.split != "given"),
            embedder=EmbedderInfo(**about, family="precomputed", pretraining="unknown"),
            features=FeaturesInfo(origin="supplied", name=main.name, hash=main.fingerprint),
            precision="as given",
        )
        refuse(list(self._problems()))

    def features(self, fold: int) -> FoldFeatures:
        key = digest(self.main.fingerprint, self.task.hash, fold, libraries())
        return self._gather(fold, self._read, key, {})

    def _read(self, manifest: Manifest, rows: pd.DataFrame) -> Features:
        """Sort the logits and head by class name: 10 follows 9 as a number, and not as text."""
        main, outputs = self.main, _arrays(manifest).outputs.take(rows.index.to_numpy())
        if not main.trained_classes:
            return Features(outputs.embeddings, features=outputs.features)
        order = np.argsort(main.trained_classes)
        head = {name: main.outputs[name][order] for name in HEAD if name in main.outputs.arrays}
        columns = np.argsort(self._classes_of(_arrays(manifest)))
        return outputs.replace(logits=outputs.logits[:, columns], **head)

    def _classes_of(self, manifest: ArrayManifest) -> list[str]:
        """A far set's logits are in the main file's order, unless it states its own."""
        ours = self.main.trained_classes or ()
        return as_spelt(manifest.trained_classes or ours, ours)

    def _problems(self) -> Iterator[str]:
        main, outputs = self.main, self.main.outputs
        parts = set(main.table["split"].iloc[self.task.rows(0, "validation").index])
        if ("logits" in outputs.arrays or self.task.split == "given") and parts != {"validation"}:
            sign = "logits" if "logits" in outputs.arrays else "a split"
            yield (
                f"{main.name} has {sign}, so a model was trained on some of its rows, and those "
                "cannot set the threshold. Give a split array of train, validation and test, with "
                "validation rows of known classes that the model never saw."
            )
        if seen := sorted(set(main.trained_classes or ()) - set(self.task.classes)):
            yield (
                f"{main.name} has logits, and {a_few(seen)} among its training rows. "
                "A class that the model was trained on cannot be unknown or excluded."
            )
        shapes = {name: outputs[name].shape[1] for name in SPACES if name in outputs.arrays}
        for far in map(_arrays, self.data.far):
            theirs = {name: array.shape[-1] for name, array in far.outputs.arrays.items()}
            if wrong := [name for name, width in shapes.items() if theirs.get(name) != width]:
                yield f"{far.name} needs {a_few(wrong)} as wide as {main.name}'s."
            elif main.trained_classes and sorted(self._classes_of(far)) != sorted(
                main.trained_classes
            ):
                yield f"The array classes of {far.name} must name those that {main.name} trains on."
