"""A Siamese network: a metric loss, cross-entropy, or their sum."""

from typing import Literal

lazy from torch import Tensor

import osrbench
lazy from osrbench_plugins.embedders import pair_losses


class MetricAndEntropy(osrbench.Objective["Siamese"]):
    """Class weights go to the cross-entropy or, where there is none, to the metric loss."""

    citation = "Battle, Atapour-Abarghouei and McGough, arXiv:2212.06130"

    def __init__(self, trainer: Siamese) -> None:
        super().__init__(trainer)
        self.classifier, self.projection = bool(trainer.cross_entropy), trainer.loss != "none"
        self.family = "siamese" if self.projection else "softmax"

    def loss(self, batch: osrbench.Batch) -> Tensor:
        trainer, anchors = self.trainer, batch.weights[batch.labels]
        total = anchors.new_zeros(())
        if self.classifier:
            total = trainer.cross_entropy * self.cross_entropy(batch.logits, batch)
            anchors = anchors.new_ones(len(anchors))
        if not self.projection:
            return total
        masks = pair_losses.pairs(batch.embeddings, batch.labels, trainer.mining)
        metric = pair_losses.LOSSES[trainer.loss]
        return total + metric(batch.embeddings, *masks, trainer.margin, anchors)


class Siamese(osrbench.Trainer):
    objective = MetricAndEntropy

    loss: Literal["triplet", "circle", "contrastive", "none"] = "triplet"
    """The metric loss. With none, the embeddings are the backbone's features."""
    mining: Literal["batch-all", "batch-hard"] = "batch-all"
    """Use every pair in a batch, or each sample's hardest positive and negative."""
    margin: osrbench.Positive = 0.2
    """The metric loss's margin."""
    cross_entropy: osrbench.NonNegative = 0.0
    """The weight of a linear classifier's loss. At 0 there is no classifier."""

    def validate(self) -> None:
        super().validate()
        if self.loss == "none" and not self.cross_entropy:
            raise osrbench.OsrbenchError("loss=none with cross_entropy=0 leaves nothing to train.")
