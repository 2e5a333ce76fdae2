"""Where a network comes from, and how it is cut."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from osrbench.datasets.images import Images


@dataclass(frozen=True)
class Source:
    name: str
    size: int
    weights: str | Path
    """pretrained, random, or a file."""
    weights_key: str | None = None
    saved: Path | None = None
    """The folder of a fitted embedder, whose config.json stands in for the hub's."""
    version: int = 2
    """In version 1, which exported models may have, every vision transformer is pooled alike."""


@dataclass(frozen=True)
class Backbone:
    model: nn.Module
    width: int
    """How many features it gives."""
    layers: list[list[nn.Parameter]]
    """Its parameters in groups, from the input to the output."""
    stages: list[nn.Module]
    """Modules that do in turn what `model` does, as many as it can be cut into."""
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    config: dict[str, Any] | None = None
    """What building a hub's model takes, without the hub."""
    blocks: nn.Sequential | None = None
    """A vision transformer's blocks, norm and pooling. `model` then ends at the tokens."""
    prefix: int = 0
    """How many class and register tokens come before the patch tokens."""
    channels_last: bool = True
    """That layout is quicker, but users' code may not expect it."""
    cpu_batch: int = 64
    """The most images that a CPU takes at once."""
    pixels: Callable[[Images], np.ndarray] | None = None
    """Its own way to resize images. Its repr keys the cache."""
