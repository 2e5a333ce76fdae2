"""The features of one fold. Training and embedding happen only if the cache lacks them."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from osrbench.console import say
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.features import HEAD, Features
from osrbench.datasets.arrays import Arrays
from osrbench.datasets.images import Images, decoder_version
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError
from osrbench.features.probe import fit_probe, with_head
from osrbench.runner.experiment import Experiment
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digests, plain


@dataclass(frozen=True, eq=False)
class FoldFeatures:
    train: Features
    validation: Features
    test: Features
    far: Mapping[str, Features]
    probed: bool
    chosen: dict[str, Any]

    @cached_property
    def hash(self) -> str:
        return self._hash_now()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Detectors share these arrays, and torch can write to them although they are read-only."""
        before = self.hash
        yield
        if self._hash_now() != before:
            raise OsrbenchError("It wrote into the features that it was given. Work on a copy.")

    def _hash_now(self) -> str:
        hashed = hashlib.sha256()
        for part in (self.train, self.validation, self.test, *self.far.values()):
            for _, array in sorted(part.arrays.items()):
                hashed.update(np.ascontiguousarray(array).data)
        return hashed.hexdigest()


def valid_features(features: Features, count: int, name: str) -> Features:
    """Refuse an embedder's output before it is cached or scored."""
    for space, array in features.arrays.items():
        if space not in HEAD and (array.ndim != 2 or len(array) != count):
            raise OsrbenchError(f"{name} gave {space} of shape {array.shape} for {count} images.")
        if not np.isfinite(array).all():
            raise OsrbenchError(f"{name} gave NaN or infinite {space}.")
    if "logits" in features.arrays and not set(HEAD) <= set(features.arrays):
        raise OsrbenchError(f"{name} gave logits without head_weight and head_bias.")
    return features


class _Retrained(Exception):
    """The cache lost the weights, and training them again gave others, as a GPU may.

    Features from the old ones must not be mixed with those from the new.
    """


class Fit:
    """An embedder and the one fold that it is fitted on."""

    def __init__(self, experiment: Experiment, fold: int) -> None:
        self.experiment, self.fold = experiment, fold
        manifest, task, about = experiment.manifest, experiment.task, experiment.description
        self.name = about["embedder"]["name"]
        self.rows = {part: task.rows(fold, part) for part in ("train", "validation")}
        # Numbered afresh, so that nothing about test samples reaches a plugin or a key.
        both = pd.concat(self.rows.values())
        labels = pd.Index(task.classes).get_indexer(pd.Index(both["label"]))
        groups = pd.factorize(both["group"])[0]
        cut = len(self.rows["train"])
        self.known = {
            "train": (labels[:cut], groups[:cut]),
            "validation": (labels[cut:], groups[cut:]),
        }
        machine = about["environment"]
        self.scope = digest(about["embedder"]["code"], machine["device"], machine["libraries"])
        self.key = digest(
            [about["embedder"], about["seed"], machine, decoder_version(), cut],
            [manifest.digests[both.index].tolist(), labels.tolist(), groups.tolist()],
            None if experiment.embedder else manifest.fingerprint,
        )

    def features(self) -> FoldFeatures:
        try:
            return self._features()
        except _Retrained:
            return self._features()

    def _features(self) -> FoldFeatures:
        experiment, manifest = self.experiment, self.experiment.manifest
        outcome = self._outcome() if experiment.embedder else {}
        self._weights = outcome.get("weights")
        known = {
            part: self._embed(manifest, self.rows[part]).replace(labels=labels, groups=groups)
            for part, (labels, groups) in self.known.items()
        }
        train, head = known["train"], {}
        if probed := "logits" not in train.arrays:
            key = digest(self.key, self._weights)
            head = cache.arrays("probe", key, lambda: fit_probe(train.features, train.labels))
        test = self._embed(manifest, experiment.task.rows(self.fold, "test"))
        far = {
            each.manifest.name: self._embed(each.manifest, each.table) for each in experiment.far
        }
        return FoldFeatures(
            with_head(train, head),
            with_head(known["validation"], head),
            with_head(test, head),
            {name: with_head(features, head) for name, features in far.items()},
            probed,
            outcome.get("chosen", {}),
        )

    @cached_property
    def folder(self) -> Path:
        """What the fitted embedder saved."""
        return cache.folder("weights", self.key, self._train) / "embedder"

    @property
    def _unfitted(self) -> Embedder:
        assert self.experiment.embedder
        return self.experiment.embedder

    @cached_property
    def _fitted(self) -> Embedder:
        """Always loaded from its files, so that a cold cache and a warm one act alike."""
        embedder = self._unfitted.fresh(self.experiment.context)
        embedder.load(self.folder)
        return embedder

    def _outcome(self) -> dict[str, Any]:
        """The weights' hash and what fitting chose, cached so that a warm run reads no weights."""

        def read() -> dict[str, Any]:
            chosen = json.loads(self.folder.with_name("chosen.json").read_bytes())
            return {"weights": digest([*file_digests(self.folder).values()]), "chosen": chosen}

        return cache.value("fits", self.key, read)

    def _images(self, manifest: Manifest, rows: pd.DataFrame) -> Images:
        return manifest.images(self._unfitted.image_size, self.scope)[rows.index.to_numpy()]

    def _train(self, folder: Path) -> None:
        train, validation = (
            replace(self._images(self.experiment.manifest, self.rows[part]), _labels=y, _groups=g)
            for part, (y, g) in self.known.items()
        )
        context, unfinished = self.experiment.context, cache.entry("checkpoints", self.key)
        say(
            f"Fitting {self.name} on {len(train):,} images (fold {self.fold}, {context.device}, "
            f"{self._unfitted.number_format()})."
        )
        embedder = self._unfitted.fresh(replace(context, _checkpoint=unfinished / "state"))
        embedder.fit(train, validation)
        (folder / "embedder").mkdir()
        embedder.save(folder / "embedder")
        (folder / "chosen.json").write_text(json.dumps(plain(embedder.chosen)))
        for outdated in (unfinished, cache.entry("fits", self.key)):
            shutil.rmtree(outdated, ignore_errors=True)

    def _embed(self, manifest: Manifest, rows: pd.DataFrame) -> Features:
        main = self.experiment.manifest.dataset
        if isinstance(manifest.dataset, Arrays) and isinstance(main, Arrays):
            return main.in_class_order(manifest.dataset.outputs.take(rows.index.to_numpy()))

        def compute() -> Mapping[str, np.ndarray]:
            embedder = self._fitted
            if self._outcome()["weights"] != self._weights:
                raise _Retrained
            features = embedder.embed(self._images(manifest, rows))
            return valid_features(features, len(rows), self.name).arrays

        key = digest(self.key, self._weights, manifest.digests[rows.index].tolist())
        return Features(**cache.arrays("features", key, compute))


def embed_folds(experiment: Experiment) -> list[FoldFeatures]:
    return [Fit(experiment, fold).features() for fold in range(len(experiment.task.parts))]
