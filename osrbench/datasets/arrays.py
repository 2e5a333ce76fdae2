"""The outputs of a user's own model, in an .npz file."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from osrbench.contracts.dataset import Sample
from osrbench.contracts.features import HEAD, Features
from osrbench.datasets import archives
from osrbench.datasets.listing import Files
from osrbench.datasets.manifest import Manifest, array_digest, require_ids_and_labels
from osrbench.datasets.own import OwnData, part_named, relative_ids
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.storage.hashing import file_digest

SPACES = ("embeddings", "features", "logits")
COLUMNS = ("labels", "ids", "groups", "split")


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as zipped:
            if sum(info.file_size for info in zipped.infolist()) > archives.allowance(path):
                raise archives.too_large(path)
        with np.load(path, allow_pickle=False) as file:
            return {name: file[name] for name in file.files}
    except (ValueError, *archives.DAMAGED) as error:
        raise OsrbenchError(
            f"Cannot read {path}: {error}. Write it with numpy.savez, and give text as "
            "numpy.array(values, dtype=str)."
        ) from None


def _text(values: np.ndarray) -> list[str]:
    """Labels saved as 3.0 or b"cat" read as 3 and cat."""
    if values.dtype.kind == "f":
        return ["" if np.isnan(v) else str(v).removesuffix(".0") for v in values.tolist()]
    return [str(v) for v in (np.char.decode(values) if values.dtype.kind == "S" else values)]


def _shape_problems(arrays: dict[str, np.ndarray]) -> Iterator[str]:
    count = len(arrays["embeddings"]) if arrays["embeddings"].ndim else 0
    for name, array in arrays.items():
        numeric = name in SPACES + HEAD
        dimensions = 2 if name in (*SPACES, "head_weight") else 1
        if name not in SPACES + HEAD + COLUMNS:
            continue
        if numeric and array.dtype.kind not in "fiub":
            yield f"{name} must hold numbers, not {array.dtype}."
        elif (
            array.ndim != dimensions or not array.size or (name not in HEAD and len(array) != count)
        ):
            yield f"{name} has shape {array.shape}. It needs {dimensions} axes, one row a sample."
    if "head_bias" in arrays and "head_weight" not in arrays:
        yield "head_bias needs head_weight."


@dataclass(frozen=True, eq=False)
class ArrayManifest(Manifest):
    """Samples that have a model's outputs, and no image."""

    outputs: Features
    trained_classes: Sequence[str] | None
    """What the columns of the logits stand for, if there are logits."""

    @cached_property
    def digests(self) -> np.ndarray:
        return np.array([array_digest(row) for row in self.outputs.embeddings], dtype=object)

    @cached_property
    def fingerprint(self) -> str:
        return file_digest(self.location)

    def identities(self) -> list[str]:
        return list(self.digests)


def _outputs(path: Path, arrays: dict[str, np.ndarray]) -> Features:
    given = {name: arrays[name] for name in SPACES + HEAD if name in arrays}
    if "head_weight" in given:
        weight, features = given["head_weight"], given.get("features", given["embeddings"])
        bias = given.setdefault("head_bias", np.zeros(len(weight), weight.dtype))
        if weight.shape != (len(bias), features.shape[1]):
            raise OsrbenchError(
                f"{path}: head_weight has shape {weight.shape}. It needs one row a class "
                f"and one column for each of the {features.shape[1]} features."
            )
        given.setdefault("logits", features @ weight.T + bias)
    return Features(**given)


class Arrays(OwnData):
    """Arrays embeddings and labels, and optionally ids, groups, split, features, logits, head."""

    def samples(self, files: Files) -> Sequence[Sample]:
        return self.manifest().samples

    def manifest(self) -> ArrayManifest:
        path, arrays = self.path, _load(self.path)
        if missing := [name for name in ("embeddings", "labels") if name not in arrays]:
            raise OsrbenchError(f"{path} has no {a_few(missing)} (found: {a_few(arrays, 9)}).")
        refuse([f"{path}: {problem}" for problem in _shape_problems(arrays)])
        count = len(arrays["labels"])
        columns = {n: _text(a) for n, a in arrays.items() if a.shape == (count,) and n not in HEAD}
        ids = columns.get("ids") or [f"{row:0{len(str(count))}}" for row in range(count)]
        if all(Path(name).is_absolute() for name in ids):
            ids = relative_ids([Path(name) for name in ids])
        parts = [part_named(t, f"{path}, row {i}") for i, t in enumerate(columns.get("split", []))]
        problems = [
            f"{path}: {name} is NaN or infinite in rows {a_few(bad)}. Mend or remove them."
            for name in SPACES + HEAD
            if name in arrays and len(bad := np.unique(np.nonzero(~np.isfinite(arrays[name]))[0]))
        ]
        outputs, names, samples = _outputs(path, arrays), None, []
        if "logits" in outputs.arrays and "train" in parts:
            names = _text(np.unique(arrays["labels"][np.array(parts) == "train"]))
            if {outputs.logits.shape[1], len(outputs.arrays.get("head_bias", names))} != {
                len(names)
            }:
                raise OsrbenchError(
                    f"{path}: the logits and head need one column for each of the "
                    f"{len(names)} training classes, in sorted order: {a_few(names)}."
                )
        for row, name in enumerate(ids):
            cells = {column: values[row] for column, values in columns.items()}
            part = parts[row] if parts else None
            samples.append(Sample(name, cells["labels"], None, cells.get("groups"), part, cells))
        require_ids_and_labels(path.name, samples)
        return ArrayManifest(
            self, path.name, "own", path, samples, (), problems, True, outputs, names
        )
