"""What every source of features provides."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from osrbench.contracts.features import HEAD, Features
from osrbench.contracts.plugin import Context
from osrbench.datasets.manifest import Manifest
from osrbench.errors import OsrbenchError
from osrbench.features import probe
from osrbench.features.probe import fit_probe, with_head
from osrbench.protocols.data import Data
from osrbench.protocols.task import Task
from osrbench.records.provenance import describe
from osrbench.records.schema import (
    DatasetInfo,
    EmbedderInfo,
    FarInfo,
    FeaturesInfo,
    Hash,
    Strict,
    if_any,
)
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest

USUAL_ARRAYS = frozenset({"embeddings", "features", "logits", *HEAD})

type Reader = Callable[[Manifest, pd.DataFrame], Features]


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
        before = self.hash, self._numbers()
        yield
        if (self._hash_now(), self._numbers()) != before:
            raise OsrbenchError("It wrote into the features that it was given. Work on a copy.")

    @property
    def parts(self) -> dict[str, Features]:
        far = {f"far.{name}": features for name, features in self.far.items()}
        return {"train": self.train, "validation": self.validation, "test": self.test, **far}

    def _numbers(self) -> list[bytes]:
        known = (self.train, self.validation)
        return [array.tobytes() for part in known for array in (part.labels, part.groups)]

    def _hash_now(self) -> str:
        hashed = hashlib.sha256()
        for part in self.parts.values():
            for _, array in sorted(part.arrays.items()):
                hashed.update(np.ascontiguousarray(array).data)
        return hashed.hexdigest()


class About(Strict):
    """What a record says of its features, and of the data behind them."""

    dataset: DatasetInfo
    far: list[FarInfo]
    embedder: EmbedderInfo
    features: FeaturesInfo
    outliers: DatasetInfo | None = None
    inputs: list[str] = if_any([], "Never in published features.")
    inputs_hash: Hash | None = if_any(None, "Of their values.")
    seed: int
    precision: str
    notes: list[str]
    notice: str


class Source(ABC):
    """The features of one task: from an embedder, from a user's arrays, or published ones."""

    task: Task
    about: About
    context: Context
    """The run that its detectors work in."""
    folders: Sequence[Path] = ()
    """The datasets' folders that it reads."""
    has_embedder = False
    offers: frozenset[str]
    """The arrays that detectors will find."""
    breakdowns: Mapping[str, Mapping[str, pd.Series]]
    """For the dataset ("") and each far set: the columns that records keep, indexed as the task."""

    @property
    def unfused(self) -> Source:
        """The source of the features before any inputs are joined to them."""
        return self

    @abstractmethod
    def features(self, fold: int) -> FoldFeatures:
        """The work is done now, unless the cache has it."""

    def saved_embedder(self, fold: int) -> Path:
        """The folder of the fitted embedder. Ask before `features`, which then are its own."""
        raise NotImplementedError


def describe_data(manifest: Manifest, size: int) -> dict[str, Any]:
    return describe(manifest.dataset) | {
        "name": manifest.name,
        "fingerprint": manifest.fingerprint,
        "copy": manifest.copy,
        "licence": manifest.dataset.licence,
        "size": size,
        "breakdowns": list(manifest.dataset.breakdowns),
        "dangerous": list(manifest.dataset.dangerous),
        "class_names": dict(manifest.dataset.class_names),
    }


class Local(Source):
    """A source that reads the samples' files on this machine."""

    def __init__(self, data: Data, context: Context, notes: Sequence[str], **about: Any) -> None:
        self.data, self.task, self.context = data, data.task, context
        read = (data.manifest, *data.far)
        self.folders = [each.location for each in read if each.own or each.dataset.folder]
        main, task = data.manifest, data.task
        far = [
            FarInfo(
                **describe_data(each, len(task.far[each.name])), hash=task.far_hashes[each.name]
            )
            for each in data.far
        ]
        dataset = DatasetInfo(**describe_data(main, len(main.samples)))
        self.about = About(
            seed=context.seed,
            dataset=dataset,
            far=far,
            notes=[*data.notes, *notes],
            notice=main.dataset.notice,
            **about,
        )
        self.breakdowns = {
            name: {column: pd.Series(each.attribute(column)) for column in dataset.breakdowns}
            for name, each in {"": main, **{each.name: each for each in data.far}}.items()
        }

    def _gather(self, fold: int, read: Reader, key: str, chosen: dict[str, Any]) -> FoldFeatures:
        """Each part as `read` gives it, with a linear probe if there are no logits."""
        main, task = self.data.manifest, self.task
        train, validation = (
            read(main, task.rows(fold, part)).replace(labels=labels, groups=groups)
            for part, (labels, groups) in task.numbered(fold).items()
        )
        head = {}
        if probed := "logits" not in train.arrays:
            key = digest(key, file_digest(Path(probe.__file__)))
            head = cache.arrays("probe", key, lambda: fit_probe(train.features, train.labels))
        return FoldFeatures(
            with_head(train, head),
            with_head(validation, head),
            with_head(read(main, task.rows(fold, "test")), head),
            {far.name: with_head(read(far, task.far[far.name]), head) for far in self.data.far},
            probed,
            chosen,
        )
