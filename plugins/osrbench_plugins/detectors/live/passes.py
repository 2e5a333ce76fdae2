"""Run the network on batches of inputs, and reach into its layers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

lazy import numpy as np
lazy import torch
lazy from torch import Tensor, nn

import osrbench

CPU_NUMBERS, GPU_NUMBERS = 2**22, 2**26
"""In a batch's largest maps. On a CPU, batches that fit its cache are several times faster."""
QUIET_BATCHES = 50


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().astype(np.float64)


def channels_first(output: Tensor) -> Tensor:
    """A view of a layer's output with the channels second. Transformers keep theirs last."""
    last = output.ndim == 3 or output.shape[1] == output.shape[2] != output.shape[3]
    return output.movedim(-1, 1) if last else output


@contextmanager
def hooked(
    layers: Iterable[nn.Module], hook: Callable[[nn.Module, Tensor], object]
) -> Iterator[None]:
    """Show `hook` each output of these layers. If it returns a tensor, that goes on instead."""
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(lambda m, _, output: hook(m, output)))
        yield


class OnNetwork(osrbench.Detector):
    """A formula for the scores of a batch of inputs."""

    needs = ("network",)
    space: Literal["features"] = "features"

    def fit(self, train: osrbench.Features) -> None:
        self.module = train.module()
        self.stages = [self.module.get_submodule(name) for name in self.module.layers]
        numbers = CPU_NUMBERS if self.context.device == "cpu" else GPU_NUMBERS
        self.batch_size = max(numbers // self._largest_output(train.take([0]).inputs()), 1)

    def _largest_output(self, image: Tensor) -> int:
        sizes = [image.numel()]

        def note(_: nn.Module, output: object) -> None:
            sizes.append(output.numel() if isinstance(output, Tensor) else 0)

        with hooked(self.module.body.modules(), note), torch.no_grad():
            self.module.body(image)
        return max(sizes)

    @abstractmethod
    def formula(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        """The samples' scores. `inputs` are their images, as the module takes them."""

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return np.hstack([[], *(self.formula(*batch) for batch in self.batches(samples))])

    def batches(self, samples: osrbench.Features) -> Iterator[tuple[Tensor, osrbench.Features]]:
        batches = samples.batches(self.batch_size)
        slow = len(batches) > QUIET_BATCHES
        for batch in osrbench.progress(batches, "Running the network") if slow else batches:
            yield batch.inputs(), batch

    def summaries(
        self, inputs: Tensor, layers: Iterable[nn.Module], summary: Callable[[Tensor], Tensor]
    ) -> list[np.ndarray]:
        """The `summary` of each layer's N x channels x positions output, from one pass."""
        found: list[np.ndarray] = []

        def note(_: nn.Module, output: Tensor) -> None:
            found.append(array(summary(channels_first(output).flatten(2))))

        with hooked(layers, note), torch.no_grad():
            self.module.body(inputs)
        return found

    def require_stages(self) -> None:
        if not self.stages:
            raise osrbench.OsrbenchError(
                "It needs inner layers that give feature maps or tokens, and this network has none."
            )
