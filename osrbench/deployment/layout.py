"""The files of an exported model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import Field

from osrbench.contracts.features import Features
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.features.fusion import Fusion
from osrbench.records.json_files import read_json
from osrbench.records.schema import DetectorInfo, EmbedderInfo, Hash, Strict, if_any
from osrbench.records.store import checksum
from osrbench.storage import atomic
from osrbench.storage.hashing import file_digest, file_digests
from osrbench.storage.outputs import foreign, misplaced

DESCRIPTION = "model.json"
CARD = "README.md"
EMBEDDER = "embedder"
UNFUSED = "unfused"
"""A few training samples' features before the inputs were joined to them, with their head."""
REFERENCE_ROWS = 32


class Guard(Strict):
    """A protected class, or several that are joined."""

    name: str
    rate: float
    threshold: float | None = Field(description="Of its probability. Null if it was held out.")
    groups: int = Field(description="How many independent samples of it set the threshold.")


class Rules(Strict):
    """What turns scores and logits into decisions."""

    threshold: float
    calibration: dict[str, list[float]] = Field({}, description="Not in version 1.")
    protections: list[Guard] = []


class Description(Rules):
    """The content of model.json."""

    model_version: Literal[1, 2]
    classes: list[str] = Field(description="Those that it was trained on.")
    enrolled: list[str] = []
    logit_classes: list[str] = Field([], description="The order of a user's own logits.")
    seed: int
    notice: str
    embedder: EmbedderInfo
    detector: DetectorInfo
    fusion: Fusion | None = if_any(None, "How it reads the columns beside the image.")
    path_column: str = if_any("", "The column that named the images, if a table gave inputs.")
    unnumbered: bool = Field(
        False, description="Whether it was made before detectors had revisions."
    )
    reference_scores: list[float] = Field(description="Of the first validation features.")
    reference_classes: list[int]
    files: dict[str, Hash] = Field(description="Every file that loading reads.")
    card_hash: Hash | None = None
    checksum: Hash | None = Field(None, description="Of the other fields; not in version 1.")

    @property
    def inputs(self) -> list[str]:
        """The columns that it reads beside the image."""
        return [column.name for column in self.fusion.columns] if self.fusion else []

    @property
    def takes_arrays(self) -> bool:
        return self.embedder.family == "precomputed"


def write_features(folder: Path, part: str, features: Features) -> None:
    """Without the groups, so that a model does not tell which samples share a patient."""
    arrays = {**features.arrays, "labels": features.labels}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    (folder / f"{part}.safetensors").write_bytes(safetensors.numpy.save(contiguous))


def read_features(folder: Path, part: str, first_group: int = 0) -> Features:
    """Each sample is its own group."""
    arrays: dict[str, Any] = safetensors.numpy.load((folder / f"{part}.safetensors").read_bytes())
    return Features(groups=first_group + np.arange(len(arrays["labels"])), **arrays)


def describe_files(folder: Path, fields: dict[str, Any], card: str) -> None:
    """Finish a model, once all its other files are in the folder."""
    fields = fields | {"model_version": 2, "files": file_digests(folder)}
    (folder / CARD).write_text(card, "utf-8")
    about = Description.model_validate(fields | {"card_hash": file_digest(folder / CARD)})
    about = Description.model_validate(about.model_dump())  # in which every field counts as set
    about = about.model_copy(update={"checksum": checksum(about)})
    (folder / DESCRIPTION).write_text(about.model_dump_json(indent=1), "utf-8")


def edited(folder: Path, what: str = "settings") -> OsrbenchError:
    return OsrbenchError(
        f"The {what} in {folder / DESCRIPTION} cannot be what was exported. Copy the model again. "
        "To change its thresholds, use: osrbench recalibrate."
    )


def read_description(folder: Path) -> Description:
    about = read_json(Description, folder / DESCRIPTION, "model")
    later = {"calibration", "protections", "enrolled", "logit_classes", "checksum", "fusion"}
    if about.checksum != checksum(about) and (
        about.model_version > 1 or later & about.model_fields_set
    ):
        raise edited(folder)
    present = file_digests(folder)
    if damaged := [name for name, hashed in about.files.items() if present.get(name) != hashed]:
        raise OsrbenchError(
            f"{folder} has missing or damaged files: {a_few(damaged)}. Copy it again."
        )
    return about


def _replacing(out: Path, overwrite: bool) -> list[str]:
    if not foreign(out, ()):
        return []
    try:
        about = read_json(Description, out / DESCRIPTION, "model")
    except OsrbenchError:
        return [f"{out} holds files that are no model's. Choose another folder with --out."]
    card = (out / CARD).is_file() and about.card_hash in (None, file_digest(out / CARD))
    return foreign(out, [DESCRIPTION, *about.files, *[CARD] * card]) or (
        [] if overwrite else [f"{out} is a model already. Add --overwrite to replace it."]
    )


def place_problems(out: Path, overwrite: bool) -> list[str]:
    """Why no model can be written to `out`."""
    return [*atomic.unwritable(out.parent), *misplaced(out), *_replacing(out, overwrite)]


@contextmanager
def drafting(out: Path, overwrite: bool) -> Iterator[Path]:
    with atomic.write_folder(out) as draft:
        yield draft
        refuse(_replacing(out, overwrite))  # files may have come during the training
