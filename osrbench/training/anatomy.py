"""Find the parts of a network whose code we do not know, by watching it run."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from osrbench.errors import OsrbenchError, explain

INNER_LAYERS = 5
WRAPPER_SHARE = 0.9


class Call(NamedTuple):
    module: nn.Module
    output: Any


def probe_images(size: int) -> Tensor:
    """Two fixed images of noise."""
    return torch.randn(2, 3, size, size, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def try_out(model: Callable[[Tensor], Any], images: Tensor, name: str) -> Any:
    try:
        return model(images)
    except Exception as error:  # users' code can fail in any way
        raise OsrbenchError(
            f"{name} cannot take image_size={images.shape[-1]}, in RGB: {explain(error)}"
        ) from error


def calls(run: Callable[[], object], watched: Sequence[nn.Module]) -> list[Call]:
    """What the watched modules gave, in the order in which they finished."""
    seen: list[Call] = []

    def note(module: nn.Module, _: object, output: object) -> None:
        seen.append(Call(module, output.clone() if isinstance(output, Tensor) else output))

    with ExitStack() as hooks, torch.no_grad():
        for module in dict.fromkeys(watched):
            hooks.enter_context(module.register_forward_hook(note))
        run()
    return seen


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def parts(modules: Sequence[nn.Module]) -> list[nn.Module]:
    """The modules, with each list or mere wrapper replaced by what it holds."""
    most = WRAPPER_SHARE * sum(map(_size, modules))

    def opened(module: nn.Module) -> Iterator[nn.Module]:
        children = list(module.children())
        if children and (isinstance(module, nn.ModuleList) or _size(module) > most):
            for child in children:
                yield from opened(child)
        else:
            yield module

    return [part for module in modules for part in opened(module)]


def _maps(run: Callable[[], object], watched: Sequence[nn.Module]) -> dict[nn.Module, torch.Size]:
    """The modules that run once and give a map or tokens. If too few do, look inside them."""
    seen = calls(run, watched)
    times = Counter(call.module for call in seen)
    maps = {
        module: output.shape
        for module, output in seen
        if times[module] == 1 and isinstance(output, Tensor) and output[0].squeeze().ndim > 1
    }
    inside = [part for module in watched for part in [*module.children()] or [module]]
    if len(maps) >= INNER_LAYERS - 1 or inside == [*watched]:
        return maps
    return max(maps, _maps(run, inside), key=len)


def inner_layers(run: Callable[[], object], modules: Sequence[nn.Module]) -> list[nn.Module]:
    """A few parts from early to late: the ends of a CNN's stages, or evenly spaced blocks."""
    maps = _maps(run, parts(modules))
    ends = list({shape: module for module, shape in maps.items()}.values())
    chosen = ends if len(ends) >= INNER_LAYERS - 1 else [*filter(_size, maps)] or [*maps]
    places = np.linspace(0, len(chosen) - 1, min(INNER_LAYERS, len(chosen))).round().astype(int)
    return [chosen[place] for place in places]
