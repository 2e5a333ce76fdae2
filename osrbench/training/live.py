"""A fitted network as one plain module, for detectors that run it and for export."""

import copy

from torch import Tensor, nn

from osrbench.training.anatomy import inner_layers, probe_images
from osrbench.training.network import Network, Outputs


class Body(nn.Module):
    """From normalised images to the input of the last linear layer."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def outputs(self, images: Tensor) -> Outputs:
        return self.network.heads(self.network.tail(self.network.stem(images)))

    def forward(self, images: Tensor) -> Tensor:
        return self.outputs(images).features


class Live(nn.Module):
    """From normalised images to logits, or to features while `head` is None.

    It is a copy in float32 and in evaluation mode. No parameter asks for gradients.
    """

    def __init__(self, fitted: Network, size: int) -> None:
        super().__init__()
        network = copy.deepcopy(fitted).float().eval()
        self.head = None
        """The last linear layer."""
        if head := network.linear_head():
            self.head = nn.utils.skip_init(nn.Linear, *head[0].T.shape, device=network.device)
            self.head.load_state_dict({"weight": head[0], "bias": head[1]})
        network.classifier = None
        self.body = Body(network)
        self.mean, self.std = network.mean / 255, network.std / 255
        self.requires_grad_(False).eval()

        images = probe_images(size).to(network.device)
        inner = inner_layers(lambda: self.body(images), [*network.stem, *network.tail])
        names = {module: name for name, module in self.named_modules()}
        self.layers = [names[module] for module in inner]
        """The names of a few inner layers, from early to late."""

    def outputs(self, images: Tensor) -> Outputs:
        outputs = self.body.outputs(images)
        return outputs._replace(logits=self.head(outputs.features) if self.head else None)

    def forward(self, images: Tensor) -> Tensor:
        features = self.body(images)
        return self.head(features) if self.head else features
