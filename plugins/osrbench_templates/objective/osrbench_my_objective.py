lazy import torch

import osrbench


class CentreLoss(osrbench.Objective):
    """Cross-entropy, plus each embedding's squared distance to a learned centre of its class."""

    citation = ""  # your paper, which records will credit

    def parameters(self, classes: int, dimensions: int) -> dict[str, torch.Tensor]:
        return {"centres": torch.zeros(classes, dimensions)}

    def loss(self, batch: osrbench.Batch) -> torch.Tensor:
        apart = (batch.embeddings - self.learned["centres"][batch.labels]).square().sum(1)
        return self.cross_entropy(batch.logits, batch) + self.trainer.pull * apart.mean()


class MyObjective(osrbench.Trainer):
    """A classifier whose classes are drawn together."""

    objective = CentreLoss
    pull: osrbench.NonNegative = 0.1
    """The weight of the distances."""
