"""Part a trained classifier into its last linear layer and all that comes before."""

import hashlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from osrbench.errors import OsrbenchError
from osrbench.training.anatomy import calls, try_out


class Penultimate(nn.Module):
    """The input of a model's last linear layer. The model itself is left as it is."""

    def __init__(self, model: nn.Module, last: str) -> None:
        super().__init__()
        self.model, self.last = model, last

    def forward(self, images: Tensor) -> Tensor:
        taken: list[Tensor] = []
        layer = self.model.get_submodule(self.last)
        with layer.register_forward_pre_hook(lambda _, inputs: taken.append(inputs[0])):
            self.model(images)
        return taken[-1].flatten(1)

    def head(self, classes: int) -> tuple[Tensor, Tensor]:
        """The weight and bias. One logit for two classes becomes two, with the same odds."""
        layer: Any = self.model.get_submodule(self.last)
        weight = layer.weight.detach().flatten(1)
        bias = weight.new_zeros(len(weight)) if layer.bias is None else layer.bias.detach()
        if (len(weight), classes) == (1, 2):
            return torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
        return weight, bias


def _gives(output: Tensor, logits: Tensor) -> bool:
    forms = [logits, logits.sigmoid()]
    if logits.shape[1] > 1:
        forms += [logits.softmax(1), logits.log_softmax(1)]
    return output.numel() == logits.numel() and any(
        torch.allclose(output.reshape_as(logits).float(), form, atol=1e-5) for form in forms
    )


@torch.no_grad()
def without_head(model: nn.Module, images: Tensor, name: str) -> Penultimate:
    """The last layer is the one whose output the model returns, as it is or as probabilities."""
    linear = {m: n for n, m in model.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)}
    returned: list[Any] = []
    seen = calls(lambda: returned.append(try_out(model, images, name)), [*linear])
    [outputs] = returned
    if isinstance(outputs, Mapping):
        outputs = [*outputs.values()]
    for layer, logits in reversed(seen):
        for output in outputs if isinstance(outputs, list | tuple) else [outputs]:
            if isinstance(output, Tensor) and _gives(output, logits.flatten(1)):
                body = Penultimate(model, linear[layer])
                features, (weight, bias) = body(images), body.head(0)
                if features.shape[1] == weight.shape[1] and torch.allclose(
                    features @ weight.T + bias, logits.flatten(1), rtol=1e-3, atol=1e-3
                ):
                    return body
    raise OsrbenchError(
        f"The outputs of {name} do not come straight from one linear layer, so its features and "
        "head cannot be found. End it in an nn.Linear, or save its features and logits as an .npz."
    )


def weights_hash(model: nn.Module) -> str:
    hashed = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        hashed.update(name.encode())
        hashed.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()
