"""The baseline for `--input`."""

from pathlib import Path

lazy import numpy as np

import osrbench


class NoImage(osrbench.Embedder):
    """Ignores the image, so that a run with --input shows what the inputs alone achieve."""

    image_size = 1

    def family(self) -> osrbench.Family:
        return "frozen"

    def pretraining(self) -> str:
        return "none"

    def fit(self, train: osrbench.Images, validation: osrbench.Images) -> None:
        """There is nothing to learn."""

    def embed(self, images: osrbench.Images) -> osrbench.Features:
        return osrbench.Features(np.zeros((len(images), 1), np.float32))

    def save(self, folder: Path) -> None:
        """There is nothing to keep."""

    def load(self, folder: Path) -> None:
        """There is nothing to restore."""
