"""Which images an epoch shows, and how they are altered."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

FLIPS = ((), (2,), (1,), (1, 2))
"""The axes of N x H x W x 3 that each view reverses."""


def flip(pixels: Tensor, view: int) -> Tensor:
    return pixels.flip(FLIPS[view]) if view else pixels


def warp(images: Tensor, rotation: float, zoom: float) -> Tensor:
    """Rotate and zoom each of N x 3 x H x W images at random, mirroring at the edges."""
    draw = 2 * torch.rand(2, len(images), device=images.device) - 1
    angle, scale = torch.deg2rad(draw[0] * rotation), 1 + draw[1] * zoom
    cos, sin, zero = angle.cos() / scale, angle.sin() / scale, torch.zeros_like(angle)
    matrices = torch.stack([cos, -sin, zero, sin, cos, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    warped = functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return warped.contiguous(memory_format=torch.channels_last)


def epoch_plan(
    labels: np.ndarray, balance: str, views: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that one epoch trains on, in order, and the view of each."""
    counts = np.bincount(labels)
    rows = np.arange(len(labels))
    if balance == "downsample":
        members = [np.flatnonzero(labels == label) for label in range(len(counts))]
        rows = np.concatenate([random.choice(m, counts.min(), replace=False) for m in members])
    if balance == "sample":
        shares = np.sqrt(counts * np.median(counts)).round().astype(int)
        members = [random.permutation(np.flatnonzero(labels == c)) for c in range(len(counts))]
        rows = np.concatenate([np.resize(m, n) for m, n in zip(members, shares, strict=True)])
    shown = random.integers(views, size=len(rows))
    if balance == "flips":
        minority = np.flatnonzero(2 * counts[labels] < counts.max())
        rows = np.concatenate([rows, minority, minority])
        shown = np.concatenate([shown, shown[minority] ^ 1, shown[minority] ^ 2])
    order = random.permutation(len(rows))
    return rows[order], shown[order]


def class_weights(labels: np.ndarray, balance: str) -> np.ndarray:
    """1/sqrt(count) or all equal, with a mean of one over the samples."""
    weights = np.bincount(labels) ** (-0.5 if balance == "weights" else 0.0)
    scaled: np.ndarray = weights / weights[labels].mean()
    return scaled
