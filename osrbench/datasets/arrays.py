"""The outputs of a user's own model, in an .npz file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from osrbench.contracts.dataset import Sample
from osrbench.contracts.features import HEAD, Features
from osrbench.datasets import archives
from osrbench.datasets.columns import SPLIT_NAME
from osrbench.datasets.listing import Files
from osrbench.datasets.logits import better_order
from osrbench.datasets.manifest import Manifest, array_digest, require_ids_and_labels
from osrbench.datasets.own import Item, OwnData
from osrbench.datasets.paths import readable, without_machine
from osrbench.datasets.spelling import as_spelt
from osrbench.datasets.tables import Row, column_name, require_modest
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.storage.hashing import file_digest

SPACES = ("embeddings", "features", "logits")
COLUMNS = ("labels", "ids", "groups", "split")


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        if not path.is_file():
            raise ValueError("it is not a regular file")
        require_modest(path)
        with np.load(path, allow_pickle=False) as file:
            arrays = {column_name(name): np.asarray(file[name]) for name in file.files}
    # A header may claim any size.
    except (ValueError, MemoryError, OverflowError, *archives.DAMAGED) as error:
        raise OsrbenchError(
            f"Cannot read {path}: {error}. Write it with numpy.savez, and give text as "
            "numpy.array(values, dtype=str)."
        ) from None
    # A table's column is often saved as N x 1.
    return {
        name: array[:, 0] if array.shape[1:] == (1,) and name not in SPACES + HEAD else array
        for name, array in arrays.items()
    }


def _text(values: np.ndarray) -> list[str]:
    """Labels saved as 3.0 or b"cat" read as 3 and cat."""
    if values.dtype.kind == "f":
        return ["" if np.isnan(v) else str(v).removesuffix(".0") for v in values.tolist()]
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8", "surrogateescape")
    return [readable(str(value)) for value in values]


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
    given: dict[str, Any] = {name: arrays[name] for name in SPACES + HEAD if name in arrays}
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

    group_column = "groups"

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        path, arrays = self.location, _load(self.location)
        if missing := [name for name in ("embeddings", "labels") if name not in arrays]:
            raise OsrbenchError(f"{path} has no {a_few(missing)} (found: {a_few(arrays, 9)}).")
        refuse([f"{path}: {problem}" for problem in _shape_problems(arrays)])
        return arrays

    def items(self) -> list[Item]:
        count = len(self._arrays["labels"])
        others = {n: a for n, a in self._arrays.items() if n not in (*SPACES, *HEAD, "classes")}
        columns = {name: _text(array) for name, array in others.items() if array.shape == (count,)}
        for name in sorted(others.keys() - columns.keys()):
            if name in self.ignored:
                columns[name] = [""] * count
            elif SPLIT_NAME.fullmatch(name) and not (self.split or "split" in columns):
                raise OsrbenchError(
                    f"{self.name} seems to have a split of its own in {name}. To keep it, add an "
                    "array named split that says train, validation or test for each row. "
                    f"To split anew, give {self.name}:ignore={name}."
                )
        numbers = [f"{row:0{len(str(count))}}" for row in range(count)]
        items = []
        for number, name in enumerate(
            without_machine(columns.pop("ids")) if "ids" in columns else numbers
        ):
            row = Row({column: values[number] for column, values in columns.items()})
            row.where = f"{self.location}, row {number}"
            items.append(Item(name, row["labels"], None, row))
        return items

    def manifest(self, far: bool = False) -> ArrayManifest:
        path, arrays = self.location, self._arrays
        samples = self.samples(Files(path, []))
        require_ids_and_labels(self.name, samples)
        problems = [
            f"{path}: {name} is NaN or infinite in rows {a_few(bad)}. Mend or remove them."
            for name in SPACES + HEAD
            if name in arrays and len(bad := np.unique(np.nonzero(~np.isfinite(arrays[name]))[0]))
        ]
        outputs = _outputs(path, arrays)
        names = _text(arrays["classes"].ravel()) if "classes" in arrays else None
        if "logits" not in outputs.arrays:
            names = None
        elif not far:
            names = self._column_classes(samples, outputs, names, bool(problems))
        return ArrayManifest(
            *(self, self.name, "own", path, samples, (), problems, True, outputs, names),
            notes=self.notes,
            near_copies=False,
        )

    def _column_classes(
        self, samples: Sequence[Sample], outputs: Features, given: list[str] | None, flawed: bool
    ) -> list[str] | None:
        """What the columns of the logits stand for, checked against the training rows."""
        rows = np.flatnonzero([sample.split == "train" for sample in samples])
        if not len(rows):
            return None
        labels = [sample.label for sample in samples if sample.split == "train"]
        first = np.unique(self._arrays["labels"][rows], return_index=True)[1]
        trained = [*dict.fromkeys(labels[row] for row in first)]
        names = trained if given is None else as_spelt(given, trained)
        if sorted(names) != sorted(trained):
            raise OsrbenchError(
                f"{self.location}: classes ({a_few(names, 9)}) must name each class of the "
                f"training rows once, as labels does ({a_few(trained, 9)})."
            )
        if {outputs.logits.shape[1], len(outputs.arrays.get("head_bias", names))} != {len(names)}:
            raise OsrbenchError(
                f"{self.location}: the logits and head need one column for each of the "
                f"{len(names)} training classes: {a_few(names)}."
            )
        numbers = {name: number for number, name in enumerate(names)}
        truth = np.array([numbers[label] for label in labels])
        if not flawed and (order := better_order(outputs.logits[rows], truth)) is not None:
            doubt = (
                f"The logits of {self.name} fit its training rows clearly better in the order "
                f"{a_few((names[c] for c in order), 20)} than in the order {a_few(names, 20)}."
            )
            if given is None:
                raise OsrbenchError(f"{doubt} Add an array classes, with the class of each column.")
            self.notes.append(f"{doubt} Check its array classes.")
        return names
