"""What every embedder built on a torch backbone shares."""

import json
import re
from pathlib import Path
from typing import Any, Literal

lazy import torch
lazy from safetensors.torch import load_file, save

from osrbench.contracts.embedder import Embedder
lazy from osrbench.contracts.features import Features
lazy from osrbench.datasets.images import Images
lazy from osrbench.training.backbones import create_backbone
lazy from osrbench.training.network import Network

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"
PRETRAINING = {
    "lvd142m": "LVD-142M",
    "lvd1689m": "LVD-1689M",
    "in1k": "ImageNet-1k",
    "in12k": "ImageNet-12k",
    "in21k": "ImageNet-21k",
    "in22k": "ImageNet-21k",
}


class NetworkEmbedder(Embedder):
    """A backbone, and the heads that `layout` asks for."""

    backbone: str = DINOV2_SMALL
    """Any timm model name, or embeddingnet."""
    weights: Literal["pretrained", "random"] | Path = "pretrained"
    """The starting weights: timm's, random ones, or the path of your own timm checkpoint."""
    normalise: bool = True
    """Scale embeddings to unit length."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Auto is bfloat16 where the device has it natively."""

    def layout(self, classes: int) -> dict[str, Any]:
        """The arguments of `Network` that say what is trained."""
        return {}

    def pretraining(self) -> str:
        if isinstance(self.weights, Path):
            return f"unknown (checkpoint {self.weights.name})"
        if self.weights == "random":
            return "none"
        tag = self.backbone.partition(".")[2]
        known = [PRETRAINING[word] for word in re.split("[_.]", tag) if word in PRETRAINING]
        return ", ".join(known) or f"unknown (timm's {tag or 'default'} weights)"

    def number_format(self) -> str:
        if self.precision == "auto":
            return "bfloat16" if self.context.bfloat16 else "float32"
        return self.precision

    def fit(self, train: Images, validation: Images) -> None:
        self._build(self.weights, int(train.labels.max()) + 1)

    def embed(self, images: Images) -> Features:
        return self.network.embed(images)

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(save(self.network.snapshot()))
        (folder / "network.json").write_text(json.dumps({"classes": self._classes}))

    def load(self, folder: Path) -> None:
        self._build("random", json.loads((folder / "network.json").read_text())["classes"])
        self.network.load_state_dict(load_file(folder / "weights.safetensors"))

    def _build(self, weights: str | Path, classes: int) -> None:
        torch.manual_seed(self.context.seed)
        self._classes = classes
        self.network = Network(
            create_backbone(self.backbone, weights, self.image_size),
            self.context.device,
            getattr(torch, self.number_format()),
            self.normalise,
            **self.layout(classes),
        )
