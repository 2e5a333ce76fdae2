"""What every embedder built on a torch network shares."""

import json
import re
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

lazy import pydantic
lazy import torch
lazy from safetensors.torch import load_file, save

from osrbench.contracts.embedder import Embedder
from osrbench.errors import OsrbenchError
from osrbench.storage.hashing import digest, file_digests
from osrbench.training.allocator import keep_freed_memory
lazy from osrbench.contracts.features import Features
lazy from osrbench.datasets.images import Images
lazy from osrbench.training.backbones import create_backbone
lazy from osrbench.training.live import Live
lazy from osrbench.training.network import Network
lazy from osrbench.training.source import Backbone, Source

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"
PRETRAINING = {
    "lvd142m": "LVD-142M",
    "lvd1689m": "LVD-1689M",
    "in1k": "ImageNet-1k",
    "in12k": "ImageNet-12k",
    "in21k": "ImageNet-21k",
    "in22k": "ImageNet-21k",
}


def _channels(value: Any) -> Any:
    """One number for all three channels, or one for each, as text or in any sequence."""
    value = value.tolist() if hasattr(value, "tolist") else value
    numbers = re.findall(r"[^\s,;/()\[\]]+", str(value))
    return numbers * 3 if len(numbers) == 1 else numbers


type RGB = Annotated[tuple[float, float, float], pydantic.BeforeValidator(_channels)]


class TorchEmbedder(Embedder):
    """A network from `_backbone`, and the heads that `layout` asks for."""

    live = True

    weights: Literal["pretrained", "random"] | Path = "pretrained"
    """The starting weights: the published ones, random ones, or the path of your own checkpoint."""
    weights_key: str | None = None
    """Which weights to take from a checkpoint that holds several, such as teacher."""
    mean: RGB | None = None
    """What is subtracted from pixels of 0 to 1, as in 0.485,0.456,0.406. None: the model's own."""
    std: RGB | None = None
    """What they are then divided by."""
    normalise: bool = True
    """Scale embeddings to unit length."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Auto is bfloat16 where the device has it natively."""

    @property
    @abstractmethod
    def architecture(self) -> str:
        """The name of the model."""

    @abstractmethod
    def _backbone(self, source: Source, classes: int) -> Backbone: ...

    def layout(self, classes: int) -> dict[str, Any]:
        """The arguments of `Network` that say what is trained."""
        return {}

    def validate(self) -> None:
        if (self.mean is None) != (self.std is None):
            raise OsrbenchError("Give both mean and std, or neither.")
        if self.mean and self.std and (max(*self.mean, *self.std) > 1 or min(self.std) < 1e-3):
            raise OsrbenchError(
                "mean and std apply to pixels of 0 to 1, so neither is above 1, and std is above "
                "0. Divide values that are meant for 0 to 255 by 255."
            )

    def fingerprint(self) -> str:
        folder = Path(self.architecture.removeprefix("hf:"))
        local = self.architecture.startswith("hf:") and (folder / "config.json").is_file()
        return digest(file_digests(folder)) if local else ""

    def number_format(self) -> str:
        if self.precision == "auto":
            return "bfloat16" if self.context.bfloat16 else "float32"
        return self.precision

    def fit(self, train: Images, validation: Images) -> None:
        self._build(self.weights, int(train.labels.max()) + 1)

    def embed(self, images: Images) -> Features:
        return self.network.embed(images)

    def module(self) -> Live:
        return Live(self.network, self.image_size)

    def inputs(self, images: Images) -> torch.Tensor:
        return self.network.normalised(images, 0).contiguous()

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(save(self.network.snapshot()))
        (folder / "network.json").write_text(json.dumps(self._about))
        if self._config:
            (folder / "config.json").write_text(json.dumps(self._config))

    def load(self, folder: Path) -> None:
        about = json.loads((folder / "network.json").read_text())
        self._build("random", about["classes"], saved=folder, version=about.get("version", 1))
        self.network.load_state_dict(load_file(folder / "weights.safetensors"))

    def _build(self, weights: str | Path, classes: int, **more: Any) -> None:
        keep_freed_memory()
        torch.manual_seed(self.context.seed)
        source = Source(self.architecture, self.image_size, weights, self.weights_key, **more)
        backbone = self._backbone(source, classes)
        if self.mean:
            backbone = replace(backbone, mean=self.mean, std=self.std)
        elif source.saved:  # they are loaded with the weights
            backbone = replace(backbone, mean=(0.0,) * 3, std=(1.0,) * 3)
        elif not backbone.mean:
            raise OsrbenchError(
                f"{source.name} does not say how its inputs are normalised. Give the mean and std "
                "that it was trained with: mean=0,std=1 if its pixels are just 0 to 1."
            )
        self._about = {"classes": classes, "version": source.version}
        self._config = backbone.config
        dtype = getattr(torch, self.number_format())
        self.network = Network(
            backbone, self.context.device, dtype, self.normalise, **self.layout(classes)
        )


class NetworkEmbedder(TorchEmbedder):
    """A backbone's pooled features."""

    backbone: str = DINOV2_SMALL
    """A timm name, hf-hub:ID for timm's on the hub, hf:ID for transformers, or embeddingnet."""

    @property
    def architecture(self) -> str:
        return self.backbone

    def pretraining(self) -> str:
        if isinstance(self.weights, Path):
            return f"unknown (checkpoint {self.weights.name})"
        if self.weights == "random":
            return "none"
        tag = self.backbone.partition(".")[2]
        known = [PRETRAINING[word] for word in re.split("[_.]", tag) if word in PRETRAINING]
        if ":" in self.backbone:
            return ", ".join(known) or f"unknown (the weights of {Path(self.backbone).name})"
        return ", ".join(known) or f"unknown (timm's {tag or 'default'} weights)"

    def _backbone(self, source: Source, classes: int) -> Backbone:
        return create_backbone(source)
