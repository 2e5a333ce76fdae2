"""A backbone cut into a frozen stem and a trained tail, with its heads."""

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from osrbench.console import progress
from osrbench.contracts.features import Features
from osrbench.datasets.images import Images
from osrbench.training.backbones import Backbone
from osrbench.training.views import flip

CHUNK = 128
"""Images read from the cache at once."""


class Outputs(NamedTuple):
    embeddings: Tensor
    features: Tensor
    logits: Tensor | None


class DropTokens(nn.Module):
    """In training, keep the prefix tokens and a random share of the patch tokens."""

    def __init__(self, share: float, prefix: int) -> None:
        super().__init__()
        self.share, self.prefix = share, prefix

    def forward(self, tokens: Tensor) -> Tensor:
        if not (self.training and self.share):
            return tokens
        count, length, _ = tokens.shape
        draw = torch.rand(count, length, device=tokens.device)
        draw[:, : self.prefix] = torch.arange(-self.prefix, 0, device=tokens.device)
        keep = max(self.prefix + 1, round(length * (1 - self.share)))
        return tokens.take_along_dim(draw.argsort(1)[:, :keep, None], 1)


def _cut(backbone: Backbone, finetune: str, drop: float) -> tuple[nn.Sequential, nn.Sequential]:
    """The part whose output can be cached, and the part that trains."""
    layers = [backbone.model, *(backbone.blocks or ())]
    if finetune == "none":
        return nn.Sequential(*backbone.stages or layers), nn.Sequential()
    if backbone.blocks is None:
        if finetune == "full":
            return nn.Sequential(), nn.Sequential(*layers)
        for group in backbone.layers[: _frozen(len(backbone.layers))]:
            for parameter in group:
                parameter.requires_grad_(False)
        trains = [any(p.requires_grad for p in stage.parameters()) for stage in backbone.stages]
        end = trains.index(True)
        return nn.Sequential(*backbone.stages[:end]), nn.Sequential(*backbone.stages[end:])
    dropping = DropTokens(drop, backbone.prefix)
    if finetune == "full":
        return nn.Sequential(), nn.Sequential(layers[0], dropping, *layers[1:])
    end = 1 + _frozen(len(backbone.blocks) - 1)
    return nn.Sequential(*layers[:end]), nn.Sequential(dropping, *layers[end:])


def _frozen(depth: int) -> int:
    return depth - max(1, round(depth / 3))


def _lower(layers: nn.Module, dtype: torch.dtype) -> None:
    """Batch statistics stay in float32: that costs no time, and a quarter of the error goes."""
    norms = [(m, m.state_dict()) for m in layers.modules() if isinstance(m, nn.BatchNorm2d)]
    layers.to(dtype)
    for norm, exact in norms:
        norm.float().load_state_dict(exact)


class Network(nn.Module):
    """Images to embeddings, features and logits. A size of 0 leaves that head out."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        backbone: Backbone,
        device: str,
        dtype: torch.dtype,
        normalise: bool,
        finetune: str = "none",
        token_drop: float = 0.0,
        embedding_size: int = 0,
        classes: int = 0,
    ) -> None:
        super().__init__()
        self.device, self.dtype, self.normalise = torch.device(device), dtype, normalise
        self.stem, self.tail = _cut(backbone, finetune, token_drop)
        # A CNN's later layers magnify the rounding of its first ones, so those stay in float32.
        self.exact = len(backbone.stages) // 4
        _lower(self.stem.requires_grad_(False)[self.exact :], dtype)
        width = backbone.width
        self.projection = nn.Linear(width, embedding_size) if embedding_size else nn.Identity()
        self.classifier = nn.Linear(width, classes) if classes else None
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean).view(-1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(backbone.std).view(-1, 1, 1))
        self.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self.modules():
            if hasattr(module, "fused_attn") and device == "cpu" and dtype == torch.bfloat16:
                module.fused_attn = False  # type: ignore[assignment]  # plain products are faster

    def train(self, mode: bool = True) -> Network:
        """Frozen layers keep their batch statistics too."""
        super().train(mode)
        for module in self.modules():
            own = list(module.parameters(recurse=False))
            if own and not any(parameter.requires_grad for parameter in own):
                module.training = False
        self.stem.eval()
        return self

    def snapshot(self) -> dict[str, Tensor]:
        """A copy of the weights, fit to be saved."""
        plain = torch.contiguous_format
        return {
            k: v.to("cpu", copy=True, memory_format=plain) for k, v in self.state_dict().items()
        }

    def forward(self, inputs: Tensor) -> Outputs:
        """From the stem's output, or from normalised images if there is no stem."""
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            features = self.tail(_laid_out(inputs.float())).float()
        embeddings = self.projection(features)
        return Outputs(
            functional.normalize(embeddings) if self.normalise else embeddings,
            features,
            self.classifier(features) if self.classifier else None,
        )

    def on_device(self, array: np.ndarray) -> Tensor:
        """From pinned memory the copy is queued, so the next batch is read while a GPU works."""
        tensor, gpu = torch.from_numpy(array), self.device.type == "cuda"
        return (tensor.pin_memory() if gpu else tensor).to(self.device, non_blocking=gpu)

    def normalised(self, images: Images, view: int) -> Tensor:
        """N x 3 x size x size on the device, in one of the fixed flips."""
        pixels = self.on_device(images.pixels())
        return (flip(pixels, view).permute(0, 3, 1, 2) - self.mean) / self.std

    @torch.no_grad()
    def through_stem(self, images: Tensor) -> Tensor:
        if not self.stem:
            return images
        early, late = self.stem[: self.exact], self.stem[self.exact :]
        batches = _padded(images, self._batch_size(images.shape[-1]))
        outputs = [late(early(batch).to(self.dtype)) for batch in batches]
        return torch.cat(outputs)[: len(images)].to(self.dtype)

    def inputs(self, images: Images, view: int = 0) -> Tensor:
        """What `forward` takes. The stem runs once for each image and flip."""
        if not self.stem:
            return self.normalised(images, view)

        def compute(missing: Images) -> np.ndarray:
            output = self.through_stem(self.normalised(missing, view))
            return output.contiguous().view(torch.uint8).cpu().numpy()  # numpy has no bfloat16

        stored = images.cached(f"{self._stem_hash}-{view}", compute)
        return self.on_device(stored).view(self.dtype)

    @torch.no_grad()
    def infer(self, images: Images, description: str | None = None) -> Outputs:
        self.eval()
        chunks = images.batches(CHUNK)
        parts = []
        for chunk in progress(chunks, description) if description else chunks:
            batches = _padded(self.inputs(chunk), self._batch_size(images.size))
            parts.append(_join([self(batch) for batch in batches], len(chunk)))
        return _join(parts, len(images))

    def embed(self, images: Images) -> Features:
        named = self.infer(images, f"Embedding {len(images):,} images")._asdict()
        if self.classifier:
            named |= {"head_weight": self.classifier.weight, "head_bias": self.classifier.bias}
        return Features(
            **{k: v.detach().cpu().numpy().copy() for k, v in named.items() if v is not None}
        )

    def _batch_size(self, image_size: int) -> int:
        """On a CPU, batches that fit its cache are several times faster than large ones."""
        if self.device.type != "cpu":
            return CHUNK
        return next((n for n in (64, 32, 16, 8) if n * image_size**2 <= 4 * 224**2), 4)

    @cached_property
    def _stem_hash(self) -> str:
        """Covers the architecture, the weights, their precision and the input scaling."""
        hashed = hashlib.sha256(repr(self.stem).encode())
        for tensor in (self.mean, self.std, *self.stem.state_dict().values()):
            hashed.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        return hashed.hexdigest()


def _padded(inputs: Tensor, size: int) -> list[Tensor]:
    """Batches of exactly `size`. Rounding depends on a batch's shape, and results must not."""
    *batches, last = inputs.split(size)
    if len(last) < size:
        last = last[torch.arange(size, device=last.device) % len(last)]
    return [_laid_out(batch) for batch in (*batches, last)]


def _laid_out(batch: Tensor) -> Tensor:
    layout = torch.channels_last if batch.ndim == 4 else torch.contiguous_format
    return batch.contiguous(memory_format=layout)


def _join(parts: list[Outputs], count: int) -> Outputs:
    logits = [part.logits for part in parts if part.logits is not None]
    return Outputs(
        torch.cat([part.embeddings for part in parts])[:count],
        torch.cat([part.features for part in parts])[:count],
        torch.cat(logits)[:count] if logits else None,
    )
