"""Nudge the image towards looking known, which helps known images more than unknown ones."""

lazy import numpy as np
lazy import torch
lazy from torch import Tensor

import osrbench
from osrbench import NonNegative, Positive
from osrbench_plugins.detectors.blocks import squares
from osrbench_plugins.detectors.gaussian import Mahalanobis
from osrbench_plugins.detectors.live.passes import OnNetwork, array
from osrbench_plugins.detectors.softmax import doubt


def _descended(inputs: Tensor, loss: Tensor, step: Tensor) -> Tensor:
    [gradient] = torch.autograd.grad(loss, inputs)
    return inputs.detach() - step * gradient.sign()


class Odin(OnNetwork):
    """The largest softmax probability at a high temperature after nudging the image, negated.

    Each pixel moves by `eps` in the direction that raises the predicted class's probability. The
    paper tunes both options on unknown images, and these are its usual values.
    """

    citation = "Liang, Li and Srikant, arXiv:1706.02690"

    t: Positive = 1000.0
    """The temperature that divides the logits."""
    eps: NonNegative = 0.0014
    """The step, where a pixel runs from 0 to 1."""

    def formula(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        with torch.enable_grad():
            logits = self.module(inputs.requires_grad_()) / self.t
            loss = torch.nn.functional.cross_entropy(logits, logits.argmax(1), reduction="sum")
            nudged = _descended(inputs, loss, self.eps / self.module.std)
        with torch.no_grad():
            return doubt(array(self.module(nudged)) / self.t)


class MahalanobisOdin(OnNetwork):
    """Mahalanobis distance to the nearest class mean, after nudging the image towards it.

    Each pixel moves by `eps` in the direction that lowers the distance. The paper tunes `eps` on
    unknown images.
    """

    citation = Mahalanobis.citation

    eps: NonNegative = 0.002
    """The step, where a pixel runs from 0 to 1."""

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        self.gaussian = Mahalanobis()
        self.gaussian.fit(train)

    def formula(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        with torch.enable_grad():
            features = self.module.body(inputs.requires_grad_())
            slope = self.gaussian.offsets(array(features)) @ self.gaussian.whitening.T
            loss = (features * features.new_tensor(slope)).sum()
            nudged = _descended(inputs, loss, self.eps / self.module.std)
        with torch.no_grad():
            return squares(self.gaussian.offsets(array(self.module.body(nudged)))) / 2
