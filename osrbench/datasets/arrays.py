"""The outputs of a user's own model, in an .npz file."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from osrbench.contracts.dataset import Sample
from osrbench.contracts.features import HEAD, Features
from osrbench.datasets import archives
from osrbench.datasets.listing import Files
from osrbench.datasets.own import OwnData, part_named, relative_ids
from osrbench.errors import OsrbenchError, a_few, refuse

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


class Arrays(OwnData):
    """Arrays embeddings and labels, and optionally ids, groups, split, features, logits, head."""

    outputs: Features
    trained_classes: Sequence[str] | None
    """What the columns of the logits stand for, if there are logits."""
    problems: list[str]

    def samples(self, files: Files) -> Iterator[Sample]:
        arrays = _load(self.path)
        if missing := [name for name in ("embeddings", "labels") if name not in arrays]:
            raise OsrbenchError(f"{self.path} has no {a_few(missing)} (found: {a_few(arrays, 9)}).")
        refuse([f"{self.path}: {problem}" for problem in _shape_problems(arrays)])
        count = len(arrays["labels"])
        columns = {n: _text(a) for n, a in arrays.items() if a.shape == (count,) and n not in HEAD}
        ids = columns.get("ids") or [f"{row:0{len(str(count))}}" for row in range(count)]
        if all(Path(name).is_absolute() for name in ids):
            ids = relative_ids([Path(name) for name in ids])
        parts = [
            part_named(t, f"{self.path}, row {i}") for i, t in enumerate(columns.get("split", []))
        ]
        self.problems = [
            f"{self.path}: {name} is NaN or infinite in rows {a_few(bad)}. Mend or remove them."
            for name in SPACES + HEAD
            if name in arrays and len(bad := np.unique(np.nonzero(~np.isfinite(arrays[name]))[0]))
        ]
        self._read_outputs(arrays, np.array(parts))
        for row, name in enumerate(ids):
            cells = {column: values[row] for column, values in columns.items()}
            image = self.outputs.embeddings[row]
            part = parts[row] if parts else None
            yield Sample(name, cells["labels"], image, cells.get("groups"), part, cells)

    def _read_outputs(self, arrays: dict[str, np.ndarray], parts: np.ndarray) -> None:
        given = {name: arrays[name] for name in SPACES + HEAD if name in arrays}
        self.trained_classes = None
        if "head_weight" in given:
            weight, features = given["head_weight"], given.get("features", given["embeddings"])
            bias = given.setdefault("head_bias", np.zeros(len(weight), weight.dtype))
            if weight.shape != (len(bias), features.shape[1]):
                raise OsrbenchError(
                    f"{self.path}: head_weight has shape {weight.shape}. It needs one row a class "
                    f"and one column for each of the {features.shape[1]} features."
                )
            given.setdefault("logits", features @ weight.T + bias)
        if "logits" in given and "train" in parts.tolist():
            names = _text(np.unique(arrays["labels"][parts == "train"]))
            if {given["logits"].shape[1], len(given.get("head_bias", names))} != {len(names)}:
                raise OsrbenchError(
                    f"{self.path}: the logits and head need one column for each of the "
                    f"{len(names)} training classes, in sorted order: {a_few(names)}."
                )
            self.trained_classes = names
        self.outputs = Features(**given)

    def in_class_order(self, outputs: Features) -> Features:
        """Sort the logits and head by class name: 10 follows 9 as a number, and not as text."""
        if not self.trained_classes:
            return Features(outputs.embeddings, features=outputs.features)
        order = np.argsort(self.trained_classes)
        head = {name: self.outputs[name][order] for name in HEAD if name in self.outputs.arrays}
        return outputs.replace(logits=outputs.logits[:, order], **head)
