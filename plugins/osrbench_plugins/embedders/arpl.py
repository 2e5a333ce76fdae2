"""Adversarial reciprocal points learning."""

lazy import torch
lazy from torch import Tensor

import osrbench


class ReciprocalPoints(osrbench.Objective["Arpl"]):
    """Each class has a point P that stands for all that is not the class.

    The logit of an embedding x of D dimensions is |x - P|^2 / D - x.P, and |x - P|^2 / D of the
    true class is held to a learned radius, less a margin of one. There are no generated samples.
    """

    citation = "Chen, Peng, Wang and Tian, arXiv:2103.00953"
    classifier, projection = False, True

    def parameters(self, classes: int, dimensions: int) -> dict[str, Tensor]:
        return {"points": 0.1 * torch.randn(classes, dimensions), "radius": torch.zeros(1)}

    def head_input(self, embeddings: Tensor) -> Tensor:
        """The logits are linear in x and |x|^2 / D."""
        return torch.cat([embeddings, embeddings.square().mean(1, keepdim=True)], 1)

    def head(self) -> tuple[Tensor, Tensor]:
        points = self.learned["points"]
        slopes = -(1 + 2 / points.shape[1]) * points
        return torch.cat([slopes, points.new_ones(len(points), 1)], 1), points.square().mean(1)

    def loss(self, batch: osrbench.Batch) -> Tensor:
        apart = (batch.embeddings - self.learned["points"][batch.labels]).square().mean(1)
        beyond = (apart - self.learned["radius"] + 1).relu().mean()
        return self.cross_entropy(batch.logits, batch) + self.trainer.radius_weight * beyond


class Arpl(osrbench.Trainer):
    """Reciprocal points (ARPL), on the backbone and budget of snn-dinov2."""

    objective = ReciprocalPoints
    normalise = False

    radius_weight: osrbench.NonNegative = 0.1
    """The weight of the term that bounds the open space."""
