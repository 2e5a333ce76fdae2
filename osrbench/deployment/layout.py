"""The files of an exported model."""

from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
from pydantic import Field

from osrbench.contracts.features import Features
from osrbench.records.schema import DetectorInfo, EmbedderInfo, Hash, Strict

DESCRIPTION = "model.json"
CARD = "README.md"
EMBEDDER = "embedder"
REFERENCE_ROWS = 32


class Description(Strict):
    """The content of model.json."""

    model_version: Literal[1]
    classes: list[str]
    threshold: float
    seed: int
    notice: str
    embedder: EmbedderInfo
    detector: DetectorInfo
    reference_scores: list[float] = Field(description="Of the first validation features.")
    reference_classes: list[int]
    files: dict[str, Hash] = Field(description="Every file that loading reads.")


def write_features(folder: Path, part: str, features: Features) -> None:
    """Without the groups, so that a model does not tell which samples share a patient."""
    arrays = {**features.arrays, "labels": features.labels}
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    (folder / f"{part}.safetensors").write_bytes(safetensors.numpy.save(contiguous))


def read_features(folder: Path, part: str, first_group: int = 0) -> Features:
    """Each sample is its own group."""
    arrays = safetensors.numpy.load((folder / f"{part}.safetensors").read_bytes())
    return Features(groups=first_group + np.arange(len(arrays["labels"])), **arrays)
