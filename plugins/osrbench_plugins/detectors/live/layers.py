"""Statistics of the inner layers, against those of the training images."""

from typing import Literal

lazy import numpy as np
lazy import torch
lazy from scipy.special import softmax
lazy from torch import Tensor, nn

import osrbench
from osrbench import Count
from osrbench_plugins.detectors.gaussian import Mahalanobis
from osrbench_plugins.detectors.live.passes import OnNetwork

LARGEST_EXPONENT = 90


class Gram(OnNetwork):
    """How far the correlations of each layer's channels leave the predicted class's range.

    For a layer's output F and each power p, the statistics are the row sums of F^p F^p', to the
    power 1 / p. Each one's excess over the range of the training images with that prediction is
    taken as a share of the bound. A layer's total is divided by its mean on the validation images.
    """

    citation = "Sastry and Oore, arXiv:1912.12510"

    powers: Count = 10
    """The powers run from 1 to this."""
    layers: Literal["convolutions", "stages"] = "convolutions"
    """Every convolution, or a few layers from early to late, which a transformer always gets."""
    by_confidence: bool = False
    """Also divide by the largest softmax probability, as the authors' code does."""

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        self.watched: list[nn.Module] = [
            layer for layer in self.module.modules() if isinstance(layer, nn.Conv2d)
        ]
        if self.layers == "stages" or len(self.watched) < 2:
            self.require_stages()
            self.watched = self.stages
        first = self.summaries(train.take([0]).inputs(), self.watched, self._statistics)
        self.starts = np.cumsum([0, *(layer.shape[1] for layer in first)])
        self.lowest = np.full((train.logits.shape[1], self.starts[-1]), np.inf)
        self.highest, self.expected = -self.lowest, np.ones(len(first))
        never_predicted = np.bincount(train.logits.argmax(1), minlength=len(self.lowest)) == 0
        for inputs, batch in self.batches(train):
            for row, predicted, label in zip(
                self._all_statistics(inputs), batch.logits.argmax(1), batch.labels, strict=True
            ):
                for c in (predicted, label) if never_predicted[label] else (predicted,):
                    np.minimum(self.lowest[c], row, out=self.lowest[c])
                    np.maximum(self.highest[c], row, out=self.highest[c])

    def tune(self, validation: osrbench.Features) -> None:
        means = np.vstack([self._deviations(*batch) for batch in self.batches(validation)]).mean(0)
        self.expected = np.where(means > 0, means, 1)
        self.chosen = {"layers": len(means)}

    def formula(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        return (self._deviations(inputs, samples) / self.expected).sum(1)

    def _deviations(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        """N x layers."""
        found, predicted = self._all_statistics(inputs), samples.logits.argmax(1)
        bound = found.clip(self.lowest[predicted], self.highest[predicted])
        totals = np.add.reduceat(abs(found - bound) / (abs(bound) + 1e-6), self.starts[:-1], 1)
        confidence = softmax(samples.logits, 1).max(1, keepdims=True)
        return totals / confidence if self.by_confidence else totals

    def _all_statistics(self, inputs: Tensor) -> np.ndarray:
        return np.hstack(self.summaries(inputs, self.watched, self._statistics))

    def _statistics(self, maps: Tensor) -> Tensor:
        """A row sum of G G' is G times G's column sums, so the matrix itself is never formed."""
        # A tenth power, squared, is beyond float32. So each channel is scaled to a peak of 1, and
        # the peaks come back as weights in the column sums, the largest near float32's limit.
        peaks = maps.abs().amax(2, keepdim=True).clamp_min(1e-20)
        unit = peaks.amax(1, keepdim=True) / 2 ** (LARGEST_EXPONENT / max(self.powers, 2))
        powers = torch.arange(1, self.powers + 1).to(maps)[:, None]
        scaled = maps / peaks
        raised, sums = torch.ones_like(scaled), []
        for weights in ((peaks / unit).mT ** powers).split(1, 1):
            raised *= scaled
            sums.append(weights @ raised @ raised.mT)
        rows = torch.cat(sums, 1)
        return (rows.sign() * rows.abs() ** (1 / powers) * (peaks * unit).mT).flatten(1)


class MultiMahalanobis(OnNetwork):
    """The sum of Mahalanobis distances in a few inner layers and in the features.

    Each layer's output is averaged over its positions. The paper weighs the layers by a regression
    on unknown images, and here they count alike.
    """

    citation = Mahalanobis.citation

    def fit(self, train: osrbench.Features) -> None:
        super().fit(train)
        self.require_stages()
        parts = [self._pooled(*batch) for batch in self.batches(train)]
        self.gaussians = [Mahalanobis() for _ in parts[0]]
        for gaussian, layer in zip(self.gaussians, zip(*parts, strict=True), strict=True):
            gaussian.fit(osrbench.Features(np.vstack(layer), labels=train.labels))

    def formula(self, inputs: Tensor, samples: osrbench.Features) -> np.ndarray:
        each = zip(self.gaussians, self._pooled(inputs, samples), strict=True)
        return np.sum([gaussian.formula(layer, samples) for gaussian, layer in each], 0)

    def _pooled(self, inputs: Tensor, samples: osrbench.Features) -> list[np.ndarray]:
        return [*self.summaries(inputs, self.stages, lambda maps: maps.mean(2)), samples.features]
