"""Build a backbone: a module from normalised images to pooled features."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn
lazy import timm

from osrbench.errors import OsrbenchError
from osrbench.training.anatomy import parts, try_out
from osrbench.training.checkpoints import load_weights
from osrbench.training.models import Transformer, named_model
from osrbench.training.source import Backbone, Source

EMBEDDINGNET = "embeddingnet"
HALF = (0.5, 0.5, 0.5)


class TokenPool(nn.Module):
    """The class token, if there is one, joined to the mean patch token."""

    def __init__(self, prefix: int) -> None:
        super().__init__()
        self.prefix = prefix

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        mean = tokens[:, self.prefix :].float().mean(1)
        return torch.cat([tokens[:, 0].float(), mean], 1) if self.prefix else mean


class OwnPool(nn.Module):
    """A vision transformer's own pooling, for one whose `attn_pool` or `fc_norm` was trained."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.attn_pool, self.fc_norm = transformer.attn_pool, transformer.fc_norm
        self.kind, self.first = transformer.global_pool, transformer.num_prefix_tokens
        if transformer.pool_include_prefix:
            self.first = 0

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        if self.attn_pool is not None:
            return self.fc_norm(self.attn_pool(tokens[:, self.first :]))
        pool = timm.models.vision_transformer.global_pool_nlc
        return self.fc_norm(pool(tokens, self.kind, self.first))


class Tokens(nn.Module):
    """A vision transformer up to its first block."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        transformer.blocks, transformer.norm = nn.Sequential(), nn.Identity()
        transformer.fc_norm, transformer.attn_pool = nn.Identity(), None
        self.transformer = transformer

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        tokens: torch.Tensor = self.transformer.forward_features(images)
        return tokens


def _embeddingnet(source: Source) -> Backbone:
    if source.weights == "pretrained":
        raise OsrbenchError(f"{EMBEDDINGNET} has no pretrained weights. Add weights=random.")
    # At 512 pixels its first linear layer takes a gigabyte.
    if not (source.saved or 16 <= source.size <= 512):
        raise OsrbenchError(f"{EMBEDDINGNET} needs an image_size of at least 16, and at most 512.")
    side = ((source.size - 4) // 2 - 4) // 2
    layers = [
        nn.Sequential(nn.Conv2d(3, 32, 5), nn.PReLU(), nn.MaxPool2d(2)),
        nn.Sequential(nn.Conv2d(32, 64, 5), nn.PReLU(), nn.MaxPool2d(2), nn.Flatten()),
        nn.Sequential(nn.Linear(64 * side * side, 256), nn.PReLU()),
        nn.Sequential(nn.Linear(256, 256), nn.PReLU()),
    ]
    model, groups = nn.Sequential(*layers), [list(layer.parameters()) for layer in layers]
    if isinstance(source.weights, Path):
        load_weights(model, source.weights, source.weights_key, headless=True)
    return Backbone(model, 256, groups, [*layers], HALF, HALF)


@torch.no_grad()
def _stages(model: nn.Module, image: torch.Tensor, features: torch.Tensor) -> list[nn.Module]:
    """The model's parts, if running them in turn gives its features. Otherwise the model itself."""
    stages = [
        part
        for child in model.children()
        for part in (child if type(child) is nn.Sequential else [child])
    ]
    whole = {*model.parameters()} == {p for stage in stages for p in stage.parameters()}
    with suppress(Exception):  # parts that do not fit together can fail in any way
        if whole and torch.equal(nn.Sequential(*stages)(image), features):
            return stages
    return [model]


def _cut_transformer(source: Source, model: Any) -> Backbone:
    patch, prefix = model.patch_embed.patch_size[0], model.num_prefix_tokens
    if source.size % patch:
        raise OsrbenchError(f"{source.name} needs an image_size that is a multiple of {patch}.")
    own = source.version > 1 and bool(model.attn_pool or [*model.fc_norm.parameters()])
    pool = OwnPool(model) if own else TokenPool(prefix)
    width = model.embed_dim * (2 if prefix and not own else 1)
    blocks = nn.Sequential(*model.blocks, nn.Sequential(model.norm, pool))
    return Backbone(Tokens(model), width, [], [], blocks=blocks, prefix=prefix)


def _cut(source: Source, model: Any) -> Backbone:
    foreign = isinstance(model, Transformer)
    if not foreign and type(model) is timm.models.VisionTransformer:
        return _cut_transformer(source, model)
    image = torch.linspace(-1, 1, 3 * source.size**2).view(1, 3, source.size, source.size)
    features = try_out(model.eval(), image, source.name)
    if foreign:
        layers = [group for part in parts([model]) if (group := list(part.parameters()))]
        return Backbone(model, features.shape[1], layers, [model], channels_last=False)
    groups = timm.models.group_parameters(model, model.group_matcher(), return_values=True)
    layers = [groups[i] for i in sorted(groups)]
    return Backbone(model, features.shape[1], layers, _stages(model, image, features))


def create_backbone(source: Source) -> Backbone:
    if source.name == EMBEDDINGNET:
        return _embeddingnet(source)
    named = named_model(source, 0)
    return replace(_cut(source, named.model), mean=named.mean, std=named.std, config=named.config)
