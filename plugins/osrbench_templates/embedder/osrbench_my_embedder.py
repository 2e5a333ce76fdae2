from pathlib import Path

import numpy as np

import osrbench


class MyEmbedder(osrbench.Embedder):
    """Thumbnail pixels, less those of the mean training image."""

    image_size = 8

    def family(self) -> osrbench.Family:
        return "frozen"

    def pretraining(self) -> str:
        return "none"

    def fit(self, train: osrbench.Images, validation: osrbench.Images) -> None:
        self.mean = self._vectors(train).mean(0)

    def embed(self, images: osrbench.Images) -> osrbench.Features:
        return osrbench.Features(self._vectors(images) - self.mean)

    def save(self, folder: Path) -> None:
        np.save(folder / "mean.npy", self.mean)

    def load(self, folder: Path) -> None:
        self.mean = np.load(folder / "mean.npy")

    def _vectors(self, images: osrbench.Images) -> np.ndarray:
        rows = [batch.pixels().reshape(len(batch), -1) for batch in images.batches(256)]
        return np.concatenate(rows).astype(np.float32) / 255
