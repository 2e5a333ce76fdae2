"""OpenGAN on features, without outliers."""

lazy import numpy as np
lazy import torch
lazy from torch.nn import functional

import osrbench
from osrbench import Count, Positive
from osrbench_plugins.detectors.blocks import OnFeatures, squares, unit

NOISE, BATCH, SNAPSHOTS = 32, 64, 20

type Layers = list[torch.Tensor]


def _layers(inputs: int, hidden: int, outputs: int, random: np.random.Generator) -> Layers:
    """Drawn by numpy, whose streams are the same on every machine."""
    first = random.normal(0, inputs**-0.5, (hidden, inputs))
    second = random.normal(0, hidden**-0.5, (outputs, hidden))
    arrays = (first, np.zeros(hidden), second, np.zeros(outputs))
    return [torch.tensor(array, requires_grad=True) for array in arrays]


def _run(layers: Layers, inputs: torch.Tensor) -> torch.Tensor:
    return functional.linear(functional.silu(functional.linear(inputs, *layers[:2])), *layers[2:])


class OpenGan(OnFeatures):
    """How fake a sample looks to a discriminator that was trained against generated features.

    Both networks have one hidden layer, and see the features at unit length. The paper picks one
    discriminator by its AUROC on real outliers. We have none, so the score is the mean logit for
    "fake" of discriminators from throughout the training.
    """

    citation = "Kong and Ramanan, arXiv:2104.02939"
    revision = 2

    steps: Count = 300
    """Training steps of 64 samples."""
    hidden: Count = 64
    """The width of the hidden layers."""
    learning_rate: Positive = 0.003
    """Adam's, for both networks. At 0.01 the training magnifies rounding errors."""

    def fit(self, train: osrbench.Features) -> None:
        random, width = np.random.default_rng(self.context.seed), train.embeddings.shape[1]
        drawn = random.integers(len(train), size=(self.steps, BATCH))
        some = unit(train.embeddings[np.unique(drawn)])
        self.centre = some.mean(0)
        self.spread = np.sqrt(squares(some - self.centre).mean() / width) or 1.0
        maker = _layers(NOISE, self.hidden, width, random)
        judge = _layers(width, self.hidden, 1, random)
        optimiser = torch.optim.Adam(maker + judge, self.learning_rate, (0.5, 0.999), fused=True)
        self.judges: list[Layers] = []
        for step, rows in enumerate(drawn, 1):
            made = _run(maker, torch.tensor(random.normal(size=(BATCH, NOISE))))
            fake, real = _run(judge, made), _run(judge, self._inputs(train.embeddings[rows]))
            optimiser.zero_grad()
            functional.softplus(fake).mean().backward(inputs=maker, retain_graph=True)
            (functional.softplus(-fake) + functional.softplus(real)).mean().backward(inputs=judge)
            optimiser.step()
            if (self.steps - step) % max(self.steps // SNAPSHOTS, 1) == 0:
                self.judges.append([layer.detach().clone() for layer in judge])

    def formula(self, z: np.ndarray, samples: osrbench.Features) -> np.ndarray:
        inputs = self._inputs(z)
        return torch.hstack([_run(judge, inputs) for judge in self.judges]).mean(1).numpy()

    def _inputs(self, z: np.ndarray) -> torch.Tensor:
        return torch.from_numpy((unit(z) - self.centre) / self.spread)
