"""Features from an embedder. Training and embedding happen only if the cache lacks them."""

import functools
import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from osrbench.console import say
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.features import Features, Network
from osrbench.datasets.images import Images, decoder_version
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError
from osrbench.features.outliers import Outliers
from osrbench.features.source import USUAL_ARRAYS, FoldFeatures, Local
from osrbench.features.validity import valid_features
from osrbench.protocols.data import Data
from osrbench.records.entry import MAY_HAVE_SEEN
from osrbench.records.provenance import core_hash, describe, libraries
from osrbench.records.schema import EmbedderInfo, FeaturesInfo
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digests, plain


class _Retrained(OsrbenchError):
    """The cache lost the weights, and training them again gave others, as a GPU may.

    Features from the old ones must not be mixed with those from the new.
    """


class Embedded(Local):
    has_embedder = True

    def __init__(self, data: Data, embedder: Embedder, outliers: Outliers | None) -> None:
        self.embedder, self.outliers, task = embedder, outliers, data.task
        marked = data.manifest.table["split"][task.rows(0, "validation").index]
        self._apart = bool((marked == "validation").all())
        embedder.take_task(task.classes, self._apart)
        described = describe(embedder)
        if fingerprint := embedder.fingerprint():
            described["code"] = digest(described["code"], fingerprint)
        self.offers = USUAL_ARRAYS | {*embedder.spaces, *["network"] * embedder.live}
        pretraining = embedder.pretraining()
        seen = data.task.unknown and any(s in pretraining for s in data.manifest.dataset.seen_by)
        super().__init__(
            data,
            embedder.context,
            [f"The backbone's pretraining, {pretraining}, {MAY_HAVE_SEEN}"] * bool(seen),
            embedder=EmbedderInfo(**described, family=embedder.family(), pretraining=pretraining),
            features=FeaturesInfo(origin="trained"),
            outliers=outliers.about if outliers else None,
            precision=embedder.number_format(),
        )
        code = [self.about.embedder.code, core_hash("training", "neighbours"), libraries()]
        self._scope = digest(code, self.context.device.partition(":")[0])

    def features(self, fold: int) -> FoldFeatures:
        try:
            return self._features(fold)
        except _Retrained:
            return self._features(fold)

    def saved_embedder(self, fold: int) -> Path:
        train = functools.partial(self._train, fold)
        return cache.folder("weights", self._key(fold), train) / "embedder"

    def _features(self, fold: int) -> FoldFeatures:
        outcome = self._outcome(fold)
        key = digest(self._key(fold), outcome["weights"])

        def load() -> Embedder:
            """Always loaded from its files, so that a cold cache and a warm one act alike."""
            embedder = self.embedder.fresh(self.context)
            embedder.load(self.saved_embedder(fold))
            if self._outcome(fold)["weights"] != outcome["weights"]:
                raise _Retrained("The cache lost the weights during this run. Run it again.")
            return embedder

        # The second outlives this call, and holds a network only once a detector has asked for it.
        fitted, live = functools.cache(load), functools.cache(load)

        def embed(manifest: Manifest, rows: pd.DataFrame) -> Features:
            def compute() -> Mapping[str, np.ndarray]:
                features = fitted().embed(self._images(manifest, rows))
                return valid_features(features, len(rows), self.about.embedder.name).arrays

            of_rows = digest(key, manifest.digests[rows.index].tolist())
            images = functools.cache(lambda: self._images(manifest, rows))
            network = Network(
                lambda: live().module(),
                lambda some: live().inputs(images()[some]),
                np.arange(len(rows)),
            )
            return Features(network=network, **cache.arrays("features", of_rows, compute))

        return self._gather(fold, embed, key, outcome["chosen"])

    def _key(self, fold: int) -> str:
        """A hash of all that the fit depends on, of which nothing is about test samples."""
        about, digests = self.about, self.data.manifest.digests
        known = [
            (digests[self.task.rows(fold, part).index].tolist(), labels.tolist(), groups.tolist())
            for part, (labels, groups) in self.task.numbered(fold).items()
        ]
        settings = [about.embedder.model_dump(), about.seed, about.precision, decoder_version()]
        return digest(self._scope, settings, known, about.outliers and about.outliers.fingerprint)

    def _outcome(self, fold: int) -> dict[str, Any]:
        """The weights' hash and what fitting chose, cached so that a warm run reads no weights."""

        def read() -> dict[str, Any]:
            folder = self.saved_embedder(fold)
            chosen = json.loads(folder.with_name("chosen.json").read_bytes())
            return {"weights": digest([*file_digests(folder).values()]), "chosen": chosen}

        return cache.value("fits", self._key(fold), read)

    def _images(self, manifest: Manifest, rows: pd.DataFrame) -> Images:
        return manifest.images(self.embedder.image_size, self._scope)[rows.index.to_numpy()]

    def _train(self, fold: int, folder: Path) -> None:
        main, key = self.data.manifest, self._key(fold)
        train, validation = (
            replace(self._images(main, self.task.rows(fold, part)), _labels=labels, _groups=groups)
            for part, (labels, groups) in self.task.numbered(fold).items()
        )
        say(
            f"Fitting {self.about.embedder.name} on {len(train):,} images "
            f"(fold {fold}, {self.context.device}, {self.about.precision})."
        )
        unfinished = cache.entry("checkpoints", key)
        embedder = self.embedder.fresh(replace(self.context, _checkpoint=unfinished / "state"))
        embedder.take_task(self.task.classes, self._apart)
        if self.outliers:
            embedder.outliers = self._images(self.outliers.manifest, self.outliers.rows)
        embedder.fit(train, validation)
        (folder / "embedder").mkdir()
        embedder.save(folder / "embedder")
        (folder / "chosen.json").write_text(json.dumps(plain(embedder.chosen)))
        for outdated in (unfinished, cache.entry("fits", key)):
            shutil.rmtree(outdated, ignore_errors=True)
