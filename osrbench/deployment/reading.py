"""From what a user hands a model to features."""

import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from osrbench.contracts.embedder import Embedder
from osrbench.contracts.features import HEAD, Features
from osrbench.contracts.request import listed
from osrbench.datasets import decode
from osrbench.datasets.images import Images
from osrbench.datasets.listing import is_image, walk
from osrbench.datasets.spelling import as_spelt
from osrbench.deployment.layout import Description
from osrbench.errors import OsrbenchError, a_few, collecting, refuse
from osrbench.features.probe import with_head
from osrbench.features.validity import valid_features, well_formed
from osrbench.storage.paths import expanded

BATCH = 256
"""Images whose features are computed again if one of them cannot be read."""

type Input = str | decode.Source | Mapping[str, Any]
type Inputs = Input | Sequence[Input] | Features | pd.DataFrame


class Batch(NamedTuple):
    names: list[str]
    samples: Features


def joined(parts: Sequence[Features]) -> Features:
    spaces = parts[0].arrays.keys() - {*HEAD}
    arrays = {name: np.concatenate([each[name] for each in parts]) for name in spaces}
    return parts[0].replace(**arrays, labels=None, groups=None, network=None)


def _sources(inputs: Any, problems: list[str]) -> Iterator[tuple[str, decode.Source]]:
    """A file goes by its path, and an image in memory by its place in the list."""
    single = isinstance(inputs, bytes) or (isinstance(inputs, np.ndarray) and inputs.ndim < 4)
    for number, each in enumerate([inputs] if single else listed(inputs)):
        if not isinstance(each, str | os.PathLike):
            yield str(number), each
        elif not (path := expanded(os.fspath(each))).is_dir():
            yield str(path), path
        else:
            found = [file for file in walk(path) if is_image(file)]
            problems += [] if found else [f"There are no images in {path}."]
            yield from ((str(file), file) for file in found)


class ImageReader(NamedTuple):
    embedder: Embedder
    about: Description
    train: Features

    def embed(self, sources: Sequence[decode.Source]) -> Features:
        found = self.embedder.embed(Images.of(sources, self.embedder.image_size))
        head = {name: self.train[name] for name in HEAD if self.about.embedder.linear_probe}
        return with_head(valid_features(found, len(sources), self.about.embedder.name), head)

    def __call__(self, inputs: Inputs, problems: list[str]) -> Iterator[Batch]:
        """What cannot be read is left out, and named in `problems`."""
        sources = list(_sources(inputs, problems))
        for start in range(0, len(sources), BATCH):
            batch = sources[start : start + BATCH]
            try:
                samples = self.embed([source for _, source in batch])
            except OsrbenchError:
                if not (batch := [pair for pair in batch if self._is_readable(*pair, problems)]):
                    continue
                samples = self.embed([source for _, source in batch])
            yield Batch([name for name, _ in batch], samples)

    def _is_readable(self, name: str, source: decode.Source, problems: list[str]) -> bool:
        found: list[str] = []
        with collecting(found):
            decode.read(source, self.embedder.image_size)
        problems += [text if isinstance(source, Path) else f"Item {name}: {text}" for text in found]
        return not found


def given_arrays(inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Features):
        return inputs.arrays
    if not isinstance(inputs, str | os.PathLike):
        return inputs if isinstance(inputs, Mapping) else {"embeddings": inputs}
    try:
        path = expanded(os.fspath(inputs))
        if not (path.is_file() and zipfile.is_zipfile(path)):
            raise ValueError("it is no .npz file")
        with np.load(path, allow_pickle=False) as file:
            return dict(file)
    except (ValueError, OSError, MemoryError, zipfile.BadZipFile) as error:
        raise OsrbenchError(f"Cannot read {inputs}: {error}. This model scores arrays.") from None


class ArrayReader(NamedTuple):
    """For a model that was fitted on a user's arrays."""

    about: Description
    train: Features

    def __call__(self, inputs: Inputs, problems: list[str]) -> Iterator[Batch]:
        files = isinstance(inputs, list | tuple) and all(isinstance(i, str | Path) for i in inputs)
        for each in listed(inputs if files else [inputs]):
            with collecting(problems):
                named = isinstance(each, str | Path)
                samples = self.features(arrays := given_arrays(each))
                rows = [f"{each}:{row}" if named else str(row) for row in range(len(samples))]
                ids = np.ravel(arrays.get("ids", [])).astype(str).tolist()
                yield Batch(ids if len(ids) == len(rows) else rows, samples)

    def features(self, arrays: Mapping[str, Any]) -> Features:
        train = self.train
        head = {name: train[name] for name in HEAD if name in train.arrays}
        derived = self.about.embedder.linear_probe or (bool(head) and "logits" not in arrays)
        apart = "features" in arrays or not np.array_equal(train.features, train.embeddings)
        needed = ["embeddings", *["features"] * apart, *["logits"] * (not derived)]
        if missing := [name for name in needed if name not in arrays]:
            raise OsrbenchError(f"This model also needs {a_few(missing)}, as it was fitted on.")
        try:
            given: dict[str, Any] = {n: np.atleast_2d(np.asarray(arrays[n], float)) for n in needed}
        except ValueError, TypeError:
            raise OsrbenchError(f"This model scores arrays of numbers: {a_few(needed)}.") from None
        refuse(
            [
                f"{name} has shape {array.shape}. Give {train[name].shape[1]} numbers a row."
                for name, array in given.items()
                if array.shape[1:] != train[name].shape[1:] or not len(array)
            ]
        )
        if not derived:
            given["logits"] = given["logits"][:, self._columns(arrays)]
        typed: dict[str, Any] = {n: array.astype(train[n].dtype) for n, array in given.items()}
        samples = well_formed(Features(**typed), len(given["embeddings"]), "The caller")
        return with_head(samples, head) if derived else samples.replace(**head)

    def _columns(self, arrays: Mapping[str, Any]) -> list[int]:
        classes = self.about.classes
        stated = np.ravel(arrays.get("classes", self.about.logit_classes)).astype(str).tolist()
        if sorted(order := as_spelt(stated, classes)) != sorted(classes):
            raise OsrbenchError(f"The array classes must name each of {a_few(classes, 20)} once.")
        return [order.index(name) for name in classes]
