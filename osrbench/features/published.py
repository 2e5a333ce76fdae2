"""A board's published features: the numbers of one embedder, which anyone can score again."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import Field, JsonValue
from safetensors import SafetensorError

from osrbench.contracts.features import HEAD, Features
from osrbench.contracts.plugin import Context
from osrbench.datasets.source import Download
from osrbench.errors import OsrbenchError, refuse, suggest
from osrbench.features.probe import with_head
from osrbench.features.source import About, FoldFeatures, Source
from osrbench.features.validity import well_formed
from osrbench.protocols.task import Task
from osrbench.records.json_files import read_json
from osrbench.records.schema import FeaturesInfo, Hash, Strict
from osrbench.storage import atomic, cache
from osrbench.storage.hashing import digest, file_digest
lazy from osrbench.datasets.download import download

FEATURES, MANIFEST = "features", "features.json"
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}"
ROUNDING = 1e-3
"""An array is stored in 16 bits unless that moves a value by this share of the largest."""


class Unavailable(OsrbenchError):
    """A file of the features is neither here nor to be had."""


class File(Strict):
    path: str = Field(pattern=f"^{NAME}$", description="Beside the manifest.")
    urls: list[str] = Field(description="Where to get it if it is not there.")
    size: int
    sha256: Hash


class FeaturesManifest(Strict):
    """The content of features.json."""

    features_version: Literal[1]
    task_hash: Hash
    about: About
    arrays: list[str]
    linear_probe: bool
    chosen: list[dict[str, JsonValue]]
    files: list[File] = Field(description="One a fold.")
    breakdowns: dict[str, dict[str, list[str]]] = Field(description="In the task's order.")


def _tables(task: Task) -> dict[str, pd.DataFrame]:
    return {"": task.table, **task.far}


class Published(Source):
    def __init__(self, board: Path, name: str, task: Task, context: Context) -> None:
        names = [file.parent.name for file in (board / FEATURES).glob(f"*/{MANIFEST}")]
        if name not in names:
            raise OsrbenchError(
                f"{board} has no published features {name!r}. {suggest(name, names)}"
            )
        self.task, self.folder = task, board / FEATURES / name
        self.manifest = stored = read_json(FeaturesManifest, self.folder / MANIFEST, "manifest")
        refuse([] if self._fits_the_task() else [f"{self.folder} is not of this board's task."])
        if context.seed not in (0, stored.about.seed):
            raise OsrbenchError(f"{name} has seed {stored.about.seed}. Leave out --seed.")
        hashed = digest([file.sha256 for file in stored.files])
        origin = FeaturesInfo(origin="published", name=name, hash=hashed)
        self.about = stored.about.model_copy(update={"features": origin})
        self.context = Context(stored.about.seed, context.device)
        self.offers = frozenset(stored.arrays)
        self.breakdowns = {
            of: {k: pd.Series(v, rows.index, object) for k, v in stored.breakdowns[of].items()}
            for of, rows in _tables(task).items()
        }

    def features(self, fold: int) -> FoldFeatures:
        task, path = self.task, self._located(self.manifest.files[fold])
        try:
            stored = safetensors.numpy.load(path.read_bytes())
        except SafetensorError as error:
            raise OsrbenchError(f"Cannot read {path}: {error}.") from None
        head = {name: stored[name] for name in HEAD if name in stored}

        def read(part: str, rows: pd.DataFrame) -> Features:
            paths = (key.rpartition("/") for key in stored)
            arrays = {name: stored[f"{part}/{name}"] for of, _, name in paths if of == part}
            if "embeddings" not in arrays:
                refuse([] if "features" in arrays else [f"{path} has no features for {part}."])
                arrays["embeddings"] = _unit(arrays["features"])
            samples = Features(network=None, **arrays, **head)
            return with_head(well_formed(samples, len(rows), str(path)), head)

        train, validation = (
            read(part, task.rows(fold, part)).replace(labels=labels, groups=groups)
            for part, (labels, groups) in task.numbered(fold).items()
        )
        far = {name: read(f"far.{name}", rows) for name, rows in task.far.items()}
        test, about = read("test", task.rows(fold, "test")), self.manifest
        return FoldFeatures(train, validation, test, far, about.linear_probe, about.chosen[fold])

    def _fits_the_task(self) -> bool:
        stored, task = self.manifest, self.task
        columns = stored.about.dataset.breakdowns
        found = {of: {k: len(v) for k, v in each.items()} for of, each in stored.breakdowns.items()}
        return (
            stored.task_hash == task.hash
            and {far.name: far.hash for far in stored.about.far} == task.far_hashes
            and len(stored.files) == len(stored.chosen) == len(task.parts)
            and found == {of: dict.fromkeys(columns, len(t)) for of, t in _tables(task).items()}
        )

    def _located(self, file: File) -> Path:
        path = self.folder / file.path
        if not path.is_file():
            path = cache.entry("published", file.sha256) / file.path
            if path.is_file() and file_digest(path) != file.sha256:
                path.unlink()
        if not path.is_file():
            self._download(file, path.parent)
        if file_digest(path) != file.sha256:
            raise OsrbenchError(f"{path} does not have the hash in {MANIFEST}. Copy it again.")
        return path

    def _download(self, file: File, folder: Path) -> None:
        missing = f"{self.folder / file.path} is missing"
        if not file.urls:
            raise Unavailable(f"{missing}, and {MANIFEST} gives no address for it.")
        if os.environ.get("OSRBENCH_OFFLINE", "") not in ("", "0"):
            raise Unavailable(f"{missing}, and OSRBENCH_OFFLINE forbids getting {file.urls[0]}.")
        wanted = Download(file.path, tuple(file.urls), file.size, f"sha256:{file.sha256}")
        try:
            download([[wanted]], folder)
        except OsrbenchError as error:
            raise Unavailable(*error.problems) from None


def _unit(features: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(features.astype(np.float64), axis=-1, keepdims=True)
    return (features / np.maximum(lengths, 1e-12)).astype(np.float32)


def _is_unit_of(features: np.ndarray, embeddings: np.ndarray) -> bool:
    return features.shape == embeddings.shape and np.allclose(
        _unit(features), embeddings, atol=1e-6
    )


def _halved(array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        half = array.astype(np.float16)
    return half if np.abs(half - array).max() <= ROUNDING * np.abs(array).max() else array


def _stored(fold: FoldFeatures) -> Iterator[tuple[str, np.ndarray]]:
    """Without what follows from the rest: logits that have a head, and a space that repeats."""
    head = {name: fold.train[name] for name in HEAD if name in fold.train.arrays}
    yield from head.items()
    for part, samples in fold.parts.items():
        derived = {*HEAD, *["logits"] * bool(head)}
        if np.array_equal(samples.features, samples.embeddings):
            derived.add("features")
        elif _is_unit_of(samples.features, samples.embeddings):
            derived.add("embeddings")
        for name in samples.arrays.keys() - derived:
            yield f"{part}/{name}", _halved(samples[name])


def require_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise OsrbenchError(f"{name!r} cannot name features. Give letters and digits with --name.")


def write_features(folder: Path, source: Source, urls: Sequence[str]) -> None:
    """`urls` are folders on the web to which the files will be copied."""
    files, chosen, task = [], [], source.task
    with atomic.write_folder(folder) as draft:
        for number in range(len(task.parts)):
            fold = source.features(number)
            data = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in _stored(fold)})
            hashed = hashlib.sha256(data).hexdigest()
            name = f"fold{number}-{hashed[:12]}.safetensors"  # unique, so one host can hold all
            (draft / name).write_bytes(data)
            addresses = [f"{url.rstrip('/')}/{name}" for url in urls]
            files.append(File(path=name, urls=addresses, size=len(data), sha256=hashed))
            chosen.append(fold.chosen)
        manifest = FeaturesManifest(
            features_version=1,
            task_hash=task.hash,
            about=source.about,
            arrays=sorted(fold.train.arrays),
            linear_probe=fold.probed,
            chosen=chosen,
            files=files,
            breakdowns={
                of: {k: v[rows.index].tolist() for k, v in source.breakdowns[of].items()}
                for of, rows in _tables(task).items()
            },
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")
