"""A tiny convolutional network, and images in which it finds given features."""

import functools
from collections import OrderedDict
from typing import Any

import numpy as np
lazy import torch
lazy from torch import nn

from osrbench.contracts.features import Network

PATCHES, ROWS = 2, 8
"""An image is 2 x 2 patches of 8 rows, and each pixel of a patch shows one feature."""


def toy_network(features: np.ndarray) -> Network:
    """For non-negative features. Its head is left to be filled in, like a linear probe."""
    module = functools.partial(_module, features.shape[1])
    return Network(module, lambda rows: _images(features[rows]), np.arange(len(features)))


def _images(features: np.ndarray) -> torch.Tensor:
    """Each feature is stronger in some patches than in others, and its mean is the given one."""
    strengths = np.random.default_rng(0).dirichlet(np.full(PATCHES**2, 0.3), features.shape[1])
    maps = features[:, :, None] * strengths * PATCHES**2
    patches = maps.reshape(len(features), ROWS, -1, PATCHES, PATCHES).transpose(0, 3, 1, 4, 2)
    return torch.tensor(patches.reshape(len(features), 1, PATCHES * ROWS, -1).repeat(3, 1)).float()


def _module(width: int) -> Any:
    patch = (ROWS, width // ROWS)
    first, second = nn.Conv2d(3, width, patch, patch, bias=False), nn.Conv2d(width, width, 1)
    first.weight.data = torch.eye(width).view(width, 1, *patch).repeat(1, 3, 1, 1) / 3
    second.weight.data = torch.eye(width)[:, :, None, None]
    nn.init.zeros_(second.bias)  # type: ignore[arg-type]
    # As in real maps, the strongest component is common to all images. Pooling averages it away.
    second.register_forward_hook(lambda _, __, maps: maps + 4 * torch.eye(PATCHES) - 2)
    stages = [first, nn.BatchNorm2d(width), nn.ReLU(), nn.Dropout(0.1), second]
    body = nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    module: Any = nn.Sequential(OrderedDict(body=body, head=nn.Identity()))
    module.head, module.layers, module.std = None, ["body.2", "body.4"], torch.ones(3, 1, 1)
    return module.requires_grad_(False).eval()
