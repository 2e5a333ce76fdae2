"""Small, easy problems for the conformance checks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from osrbench.authoring.toy_network import toy_network
from osrbench.contracts.features import Features
from osrbench.datasets.images import Images

CLASSES = 4
BLOCK = 8
WIDTH = 64


def toy_features(
    labels: np.ndarray,
    seed: int,
    strength: float = 1.0,
    width: int = WIDTH,
    spaces: Sequence[str] = (),
) -> Features:
    """Each class lights up a block of non-negative features, and the head reads those blocks.

    The label `CLASSES` is the unknown: its block is one that the head ignores.
    """
    blocks = np.arange(width) // BLOCK
    noise = np.abs(np.random.default_rng(seed).normal(0, 0.15, (len(labels), width)))
    features = (strength * (blocks == labels[:, None]) + noise).astype(np.float32)
    weight = (blocks == np.arange(CLASSES)[:, None]).astype(np.float32)
    head = Features(features, head_weight=weight - weight.mean(0), head_bias=np.zeros(CLASSES, "f"))
    extra = {name: features for name in spaces if name not in (*head.arrays, "logits", "network")}
    return with_features(
        head.replace(labels=labels, groups=np.arange(len(labels)), **extra), features
    )


def with_features(samples: Features, features: np.ndarray) -> Features:
    """The samples with other features in every space, and the logits that follow from them."""
    spaces = {name: features.copy() for name in samples.arrays if not name.startswith("head_")}
    logits = features @ samples.head_weight.T
    return samples.replace(**spaces | {"logits": logits}, network=toy_network(features))


def toy_images(count: int, size: int, seed: int) -> Images:
    """Noisy squares that are mostly red, green or blue."""
    labels = np.arange(count) % 3
    noise = np.random.default_rng(seed).integers(0, 100, (count, 32, 32, 3))
    pixels = (noise + 150 * np.eye(3)[labels][:, None, None]).astype(np.uint8)
    return replace(Images.of(list(pixels), size), _labels=labels, _groups=np.arange(count))
