"""Scores from the logits of a network whose inner outputs are altered."""

import copy

lazy import numpy as np
lazy import torch
lazy from scipy.special import log_softmax
lazy from torch import Tensor, nn

import osrbench
from osrbench import Count, Fraction
from osrbench_plugins.detectors.live.passes import OnNetwork, array, channels_first, hooked
from osrbench_plugins.detectors.probabilities import log_sum_exp
from osrbench_plugins.detectors.softmax import doubt


def _without_rank_one(_: nn.Module, output: Tensor) -> Tensor:
    output = output.clone()
    maps = channels_first(output)
    u, s, v = torch.linalg.svd(maps.flatten(2), full_matrices=False)
    maps -= (u[:, :, :1] * s[:, None, :1] @ v[:, :1]).view(maps.shape)
    return output


class RankFeat(OnNetwork):
    """Energy after removing the largest singular component of the last inner layer's output."""

    citation = "Song, Sebe and Wang, arXiv:2209.08590"

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        self.require_stages()

    def formula(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        with hooked(self.stages[-1:], _without_rank_one), torch.no_grad():
            return -log_sum_exp(array(self.module(inputs)))


class McDropout(OnNetwork):
    """Monte Carlo dropout: the largest mean probability over thinned networks, negated.

    Every sample meets the same thinned networks, so that its score does not depend on its batch.
    A network that has no dropout layers gets one before its head.
    """

    citation = "Gal and Ghahramani, ICML 2016"

    passes: Count = 30
    """How many thinned networks are averaged."""
    rate: Fraction = 0.5
    """The share of features to drop, for a network without dropout of its own."""

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        kinds = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
        own = [layer for layer in self.module.modules() if isinstance(layer, kinds) and layer.p]
        used: list[nn.Module] = []
        with hooked(own, lambda layer, _: used.append(layer)), torch.no_grad():
            self.module(train.take([0]).inputs())
        self.dropouts = {layer: copy.deepcopy(layer).train() for layer in used}
        self.chosen = {"dropout_layers": len(self.dropouts)}

    def formula(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        with torch.no_grad(), torch.random.fork_rng([]), hooked(self.dropouts, self._thinned):
            torch.default_generator.manual_seed(self.context.seed)
            if self.dropouts:
                logits = [self.module(inputs) for _ in range(self.passes)]
            else:
                features = self.module.body(inputs)
                masks = nn.functional.dropout(torch.ones(self.passes, features.shape[1]), self.rate)
                logits = [self.module.head(features * mask) for mask in masks.to(features)]
        return doubt(np.logaddexp.reduce(log_softmax(array(torch.stack(logits)), 2)))

    def _thinned(self, layer: nn.Module, output: Tensor) -> Tensor:
        return output * self.dropouts[layer](torch.ones(1, *output.shape[1:])).to(output)
