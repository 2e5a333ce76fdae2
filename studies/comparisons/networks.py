"""The architectures of the published checkpoints that docs/comparisons.md measures.

Layers have the names that the checkpoints use. Both run channels-last, which is quicker on a CPU.
"""

from collections import OrderedDict

import torch
from torch import nn
from torch.nn import functional

GROWTH, LAYERS_A_BLOCK = 12, 16


class Chain(nn.Sequential):
    def __init__(self, **layers):
        super().__init__(OrderedDict(layers))


class NineConvolutions(nn.Module):
    """The benchmark's usual network, as Vaze et al. trained it."""

    def __init__(self, num_classes):
        super().__init__()
        widths = [3, 64, 64, *[128] * 7]
        for n in range(1, 10):
            stride = 1 if n % 3 else 2
            self.add_module(f"conv{n}", nn.Conv2d(*widths[n - 1 : n + 1], 3, stride, 1, bias=False))
            self.add_module(f"bn{n}", nn.BatchNorm2d(widths[n]))
        self.bn10 = nn.BatchNorm2d(128)  # in the checkpoints, and never used
        self.dropout = nn.Dropout2d(0.2)
        self.fc = nn.Linear(128, num_classes, bias=False)

    def forward(self, images):
        maps = images.contiguous(memory_format=torch.channels_last)
        for n in range(1, 10):
            maps = self.dropout(maps) if n % 3 == 1 else maps
            maps = self.get_submodule(f"bn{n}")(self.get_submodule(f"conv{n}")(maps))
            maps = functional.leaky_relu_(maps, 0.2)
        return self.fc(maps.mean((2, 3)))


def _unit(number, width, channels, kernel):
    return {
        f"bn{number}": nn.BatchNorm2d(width),
        f"relu{number}": nn.ReLU(inplace=True),
        f"conv{number}": nn.Conv2d(width, channels, kernel, padding="same", bias=False),
    }


class Bottleneck(Chain):
    def __init__(self, width):
        super().__init__(**_unit(1, width, 4 * GROWTH, 1), **_unit(2, 4 * GROWTH, GROWTH, 3))

    def forward(self, maps):
        return torch.cat([maps, super().forward(maps)], 1)


class DenseNet(Chain):
    """DenseNet-BC of depth 100 (Huang et al., CVPR 2017), for images of 32 pixels."""

    def __init__(self, num_classes):
        width = 2 * GROWTH
        layers = {"conv1": nn.Conv2d(3, width, 3, padding=1, bias=False)}
        for n in (1, 2, 3):
            block = [Bottleneck(width + i * GROWTH) for i in range(LAYERS_A_BLOCK)]
            layers[f"block{n}"] = Chain(layer=nn.Sequential(*block))
            width += LAYERS_A_BLOCK * GROWTH
            if n < 3:
                layers[f"trans{n}"] = Chain(**_unit(1, width, width // 2, 1), pool=nn.AvgPool2d(2))
                width //= 2
        super().__init__(
            **layers,
            bn1=nn.BatchNorm2d(width),
            relu=nn.ReLU(inplace=True),
            pool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            fc=nn.Linear(width, num_classes),
        )

    def forward(self, images):
        return super().forward(images.contiguous(memory_format=torch.channels_last))
