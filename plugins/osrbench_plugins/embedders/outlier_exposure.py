"""Outlier exposure."""

lazy from torch import Tensor

import osrbench


class UniformOnOutliers(osrbench.Objective["OutlierExposure"]):
    """Cross-entropy, plus that from the uniform distribution to the softmax of each outlier."""

    citation = "Hendrycks, Mazeika and Dietterich, arXiv:1812.04606"
    needs_outliers = True

    def loss(self, batch: osrbench.Batch) -> Tensor:
        uniform = -batch.outliers.logits.log_softmax(1).mean()
        return self.cross_entropy(batch.logits, batch) + self.trainer.outlier_weight * uniform


class OutlierExposure(osrbench.Trainer):
    """The embedder softmax, also taught to be unsure of the images that --outliers names."""

    objective = UniformOnOutliers
    smoothing = 0.05

    outlier_weight: osrbench.NonNegative = 0.5
    """The weight of the outliers' loss."""
