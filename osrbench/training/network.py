"""A backbone cut into a frozen stem and a trained tail, with its heads."""

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from osrbench.arithmetic import exact_float32
from osrbench.console import progress
from osrbench.contracts.features import Features
from osrbench.datasets.images import Images
from osrbench.training.cutting import cut, lower
from osrbench.training.objective import Objective
from osrbench.training.source import Backbone
from osrbench.training.views import flip


def chunk_size(image_size: int) -> int:
    """How many images are read at once."""
    return max(8, min(128, 128 * 512**2 // image_size**2))


class Outputs(NamedTuple):
    embeddings: Tensor
    features: Tensor
    logits: Tensor | None

    def take(self, rows: slice | Tensor) -> Outputs:
        return Outputs._make(None if part is None else part[rows] for part in self)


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
        objective: Objective | None = None,
    ) -> None:
        super().__init__()
        self.device, self.dtype, self.normalise = torch.device(device), dtype, normalise
        self.stem, self.tail = cut(backbone, finetune, token_drop)
        # A CNN's later layers magnify the rounding of its first ones, so those stay in float32.
        self.exact = len(backbone.stages) // 4
        lower(self.stem.requires_grad_(False)[self.exact :], dtype)
        width = backbone.width
        self.projection = nn.Linear(width, embedding_size) if embedding_size else nn.Identity()
        self.objective, self.pixels = objective, backbone.pixels
        self.cpu_batch = backbone.cpu_batch
        wanted = classes and (objective is None or objective.classifier)
        self.classifier = nn.Linear(width, classes) if wanted else None
        if objective:
            starts = objective.parameters(classes, embedding_size or width)
            self.learned = objective.learned = nn.ParameterDict(starts)
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean).view(-1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(backbone.std).view(-1, 1, 1))
        self.layout = torch.channels_last if backbone.channels_last else torch.contiguous_format
        self.to(self.device, memory_format=self.layout)  # type: ignore[call-overload]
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
            features = self.tail(self._laid_out(inputs.float())).float()
        return self.heads(features)

    def heads(self, features: Tensor) -> Outputs:
        embeddings = self.projection(features)
        if self.normalise:
            embeddings = functional.normalize(embeddings)
        if self.objective and self.objective.head():
            features = self.objective.head_input(embeddings)
        head = self.linear_head()
        return Outputs(embeddings, features, functional.linear(features, *head) if head else None)

    def linear_head(self) -> tuple[Tensor, Tensor] | None:
        """The weight and bias that give the logits."""
        if self.objective and (own := self.objective.head()):
            return own
        return (self.classifier.weight, self.classifier.bias) if self.classifier else None

    def on_device(self, array: np.ndarray) -> Tensor:
        """From pinned memory the copy is queued, so the next batch is read while a GPU works."""
        tensor, gpu = torch.from_numpy(array), self.device.type == "cuda"
        return (tensor.pin_memory() if gpu else tensor).to(self.device, non_blocking=gpu)

    def normalised(self, images: Images, view: int) -> Tensor:
        """N x 3 x size x size on the device, in one of the fixed flips."""
        pixels = self.on_device(self.pixels(images) if self.pixels else images.pixels())
        return (flip(pixels, view).permute(0, 3, 1, 2) - self.mean) / self.std

    @torch.no_grad()
    @exact_float32()
    def through_stem(self, images: Tensor) -> Tensor:
        if not self.stem:
            return images
        early, late = self.stem[: self.exact], self.stem[self.exact :]
        batches = self._padded(images, self._batch_size(images.shape[-1]))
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
    @exact_float32()
    def infer(self, images: Images, description: str | None = None) -> Outputs:
        self.eval()
        chunks = images.batches(chunk_size(images.size))
        parts = []
        for chunk in progress(chunks, description) if description else chunks:
            batches = self._padded(self.inputs(chunk), self._batch_size(images.size))
            parts.append(_join([self(batch) for batch in batches], len(chunk)))
        return _join(parts, len(images))

    def embed(self, images: Images) -> Features:
        named = self.infer(images, f"Embedding {len(images):,} images")._asdict()
        if head := self.linear_head():
            named |= {"head_weight": head[0], "head_bias": head[1]}
        return Features(
            **{k: v.detach().cpu().numpy().copy() for k, v in named.items() if v is not None}
        )

    def _batch_size(self, image_size: int) -> int:
        """On a CPU, batches that fit its cache are several times faster than large ones."""
        if self.device.type != "cpu":
            return chunk_size(image_size)
        fitting = (n for n in (64, 32, 16, 8) if n * image_size**2 <= 4 * 224**2)
        return min(next(fitting, 4), self.cpu_batch)

    def _padded(self, inputs: Tensor, size: int) -> list[Tensor]:
        """Batches of exactly `size`. Rounding depends on a batch's shape, and results must not."""
        *batches, last = inputs.split(size)
        if len(last) < size:
            last = last[torch.arange(size, device=last.device) % len(last)]
        return [self._laid_out(batch) for batch in (*batches, last)]

    def _laid_out(self, batch: Tensor) -> Tensor:
        layout = self.layout if batch.ndim == 4 else torch.contiguous_format
        return batch.contiguous(memory_format=layout)

    @cached_property
    def _stem_hash(self) -> str:
        """Covers the architecture, the weights, their precision and the input scaling."""
        hashed = hashlib.sha256(repr((self.stem, self.pixels)).encode())
        for tensor in (self.mean, self.std, *self.stem.state_dict().values()):
            hashed.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        return hashed.hexdigest()


def _join(parts: list[Outputs], count: int) -> Outputs:
    logits = [part.logits for part in parts if part.logits is not None]
    return Outputs(
        torch.cat([part.embeddings for part in parts])[:count],
        torch.cat([part.features for part in parts])[:count],
        torch.cat(logits)[:count] if logits else None,
    )
