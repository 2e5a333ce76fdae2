"""Logit normalisation."""

lazy from torch import Tensor
lazy from torch.nn import functional

import osrbench


class NormalisedLogits(osrbench.Objective["LogitNorm"]):
    """Cross-entropy of logits scaled to one length, so that growing them gains nothing."""

    citation = "Wei et al., arXiv:2205.09310"

    def loss(self, batch: osrbench.Batch) -> Tensor:
        unit = functional.normalize(batch.logits)
        return self.cross_entropy(unit / self.trainer.temperature, batch)


class LogitNorm(osrbench.Trainer):
    """Cross-entropy of normalised logits, on the backbone and budget of snn-dinov2."""

    objective = NormalisedLogits

    temperature: osrbench.Positive = 0.04
    """The normalised logits have a length of one over this."""
