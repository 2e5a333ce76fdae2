"""What training minimises."""

from abc import ABC, abstractmethod

lazy from torch import Tensor
lazy from torch.nn import functional

from osrbench.training.recipe import Recipe
lazy from osrbench.training import losses
lazy from osrbench.training.network import Outputs


class Objective(ABC):
    """A training loss."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @abstractmethod
    def loss(self, outputs: Outputs, labels: Tensor, weights: Tensor) -> Tensor:
        """One number for a batch. `weights` has one for each class."""


class MetricAndEntropy(Objective):
    """Class weights go to the cross-entropy or, where there is none, to the metric loss."""

    def loss(self, outputs: Outputs, labels: Tensor, weights: Tensor) -> Tensor:
        recipe, total, anchors = self.recipe, weights.new_zeros(()), weights[labels]
        if outputs.logits is not None:
            total = recipe.cross_entropy * functional.cross_entropy(
                outputs.logits, labels, weights, label_smoothing=recipe.smoothing
            )
            anchors = anchors.new_ones(len(labels))
        if recipe.loss == "none":
            return total
        masks = losses.pairs(outputs.embeddings, labels, recipe.mining)
        metric = losses.LOSSES[recipe.loss]
        return total + metric(outputs.embeddings, *masks, recipe.margin, anchors)
