"""Build a backbone: a module from normalised images to pooled features."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
lazy import timm
lazy from timm.layers.pos_embed import resample_abs_pos_embed
lazy from timm.models import load_state_dict

from osrbench.errors import OsrbenchError, suggest

EMBEDDINGNET = "embeddingnet"


@dataclass(frozen=True)
class Backbone:
    model: nn.Module
    width: int
    """How many features it gives."""
    layers: list[list[nn.Parameter]]
    """Its parameters in groups, from the input to the output."""
    stages: list[nn.Module]
    """Modules that do in turn what `model` does, as many as it can be cut into."""
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.5, 0.5, 0.5)
    blocks: nn.Sequential | None = None
    """A vision transformer's blocks, norm and pooling. `model` then ends at the tokens."""
    prefix: int = 0
    """How many class and register tokens come before the patch tokens."""


class TokenPool(nn.Module):
    """The class token, if there is one, joined to the mean patch token."""

    def __init__(self, prefix: int) -> None:
        super().__init__()
        self.prefix = prefix

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        mean = tokens[:, self.prefix :].float().mean(1)
        return torch.cat([tokens[:, 0].float(), mean], 1) if self.prefix else mean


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


def _embeddingnet(size: int) -> Backbone:
    side = ((size - 4) // 2 - 4) // 2
    if side < 1:
        raise OsrbenchError(f"{EMBEDDINGNET} needs an image_size of at least 16.")
    layers = [
        nn.Sequential(nn.Conv2d(3, 32, 5), nn.PReLU(), nn.MaxPool2d(2)),
        nn.Sequential(nn.Conv2d(32, 64, 5), nn.PReLU(), nn.MaxPool2d(2), nn.Flatten()),
        nn.Sequential(nn.Linear(64 * side * side, 256), nn.PReLU()),
        nn.Sequential(nn.Linear(256, 256), nn.PReLU()),
    ]
    groups = [list(layer.parameters()) for layer in layers]
    return Backbone(nn.Sequential(*layers), 256, groups, [*layers])


def _load_checkpoint(model: Any, path: Path) -> None:
    """Load all but the classifier, and refuse a checkpoint of another architecture."""
    try:
        state = load_state_dict(str(path.expanduser()))
    except Exception as error:
        raise OsrbenchError(
            f"Cannot read {path} as weights ({type(error).__name__}). Save the model's "
            "state_dict() with torch.save or safetensors."
        ) from error
    wanted = model.state_dict()
    heads = getattr(model, "pretrained_cfg", {}).get("classifier") or ()
    prefixes = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    state = {k: v for k, v in state.items() if k in wanted or not k.startswith(prefixes)}
    if "pos_embed" in state and hasattr(model, "no_embed_class"):
        prefix = 0 if model.no_embed_class else model.num_prefix_tokens
        state["pos_embed"] = resample_abs_pos_embed(
            state["pos_embed"], list(model.patch_embed.grid_size), num_prefix_tokens=prefix
        )
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise OsrbenchError(
            f"{path} does not fit this backbone. Name its architecture with backbone=NAME. "
            f"{str(error).splitlines()[1].strip()[:160]}"
        ) from None


def _timm_model(name: str, pretrained: bool, size: int) -> Any:
    if not timm.is_model(name):
        raise OsrbenchError(f"timm has no model {name!r}. {suggest(name, timm.list_models())}")
    try:
        config = timm.models.get_pretrained_cfg(name)
        sized: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **sized)
    except Exception as error:
        raise OsrbenchError(
            f"Cannot get {name}: {str(error).strip().splitlines()[0]} "
            "Check the name and the network, or give weights=PATH or weights=random."
        ) from error


@torch.no_grad()
def _stages(model: nn.Module, image: torch.Tensor, features: torch.Tensor) -> list[nn.Module]:
    """The model's parts, if running them in turn gives its features. Otherwise the model itself."""
    parts = [
        part
        for child in model.children()
        for part in (child if type(child) is nn.Sequential else [child])
    ]
    whole = {*model.parameters()} == {p for part in parts for p in part.parameters()}
    with suppress(Exception):  # parts that do not fit together can fail in any way
        if whole and torch.equal(nn.Sequential(*parts)(image), features):
            return parts
    return [model]


def _from_timm(name: str, model: Any, size: int) -> Backbone:
    mean, std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    if type(model) is timm.models.VisionTransformer:
        patch, prefix = model.patch_embed.patch_size[0], model.num_prefix_tokens
        if size % patch:
            raise OsrbenchError(f"{name} needs an image_size that is a multiple of {patch}.")
        blocks = nn.Sequential(*model.blocks, nn.Sequential(model.norm, TokenPool(prefix)))
        width = model.embed_dim * (2 if prefix else 1)
        return Backbone(Tokens(model), width, [], [], mean, std, blocks, prefix)
    image = torch.linspace(-1, 1, 3 * size * size).view(1, 3, size, size)
    try:
        with torch.no_grad():
            features = model.eval()(image)
    except (RuntimeError, AssertionError) as error:
        raise OsrbenchError(f"{name} cannot take image_size={size}: {error}") from None
    groups = timm.models.group_parameters(model, model.group_matcher(), return_values=True)
    layers = [groups[i] for i in sorted(groups)]
    return Backbone(model, features.shape[1], layers, _stages(model, image, features), mean, std)


def create_backbone(name: str, weights: str | Path, size: int) -> Backbone:
    if name == EMBEDDINGNET and weights == "pretrained":
        raise OsrbenchError(f"{EMBEDDINGNET} has no pretrained weights. Add weights=random.")
    small = _embeddingnet(size) if name == EMBEDDINGNET else None
    model = small.model if small else _timm_model(name, weights == "pretrained", size)
    if isinstance(weights, Path):
        _load_checkpoint(model, weights)
    return small or _from_timm(name, model, size)
