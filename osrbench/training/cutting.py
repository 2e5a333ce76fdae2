"""Cut a backbone into a frozen stem, whose output can be cached, and a tail that trains."""

import torch
from torch import Tensor, nn

from osrbench.training.source import Backbone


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


def cut(backbone: Backbone, finetune: str, drop: float) -> tuple[nn.Sequential, nn.Sequential]:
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


def lower(layers: nn.Module, dtype: torch.dtype) -> None:
    """Batch statistics stay in float32: that costs no time, and a quarter of the error goes."""
    norms = [(m, m.state_dict()) for m in layers.modules() if isinstance(m, nn.BatchNorm2d)]
    layers.to(dtype)
    for norm, exact in norms:
        norm.float().load_state_dict(exact)
