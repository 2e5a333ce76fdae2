"""Resize images as a user's network saw them in training."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from osrbench.datasets.images import Images


@dataclass(frozen=True)
class Resizing:
    """torchvision's Resize((size, size)), or its Resize(shorter) and CenterCrop(size)."""

    size: int
    shorter: int | Literal["stretch"]
    interpolation: str

    def __call__(self, images: Images) -> np.ndarray:
        return images.cached(repr(self), lambda missing: missing.transformed(self._resized))

    def _resized(self, image: Image.Image) -> np.ndarray:
        size, method = self.size, Image.Resampling[self.interpolation.upper()]
        if self.shorter == "stretch":
            return np.asarray(image.resize((size, size), method))
        sides = [self.shorter * side // min(image.size) for side in image.size]
        left, top = (round((side - size) / 2) for side in sides)
        # Only the crop is computed, so that a thin strip of an image needs no great memory.
        across, down = image.width / sides[0], image.height / sides[1]
        box = (left * across, top * down, (left + size) * across, (top + size) * down)
        box = (box[0], box[1], min(box[2], image.width), min(box[3], image.height))
        return np.asarray(image.resize((size, size), method, box))
