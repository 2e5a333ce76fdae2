"""Additive angular margin loss."""

import math
from typing import Annotated

from annotated_types import Interval
lazy import torch
lazy from torch import Tensor
lazy from torch.nn import functional

import osrbench


class AngularMargin(osrbench.Objective["ArcFace"]):
    """A logit is scale x cos(angle to the class's centre). Training widens the true angle."""

    citation = "Deng, Guo, Xue and Zafeiriou, arXiv:1801.07698"
    classifier, projection = False, True

    def parameters(self, classes: int, dimensions: int) -> dict[str, Tensor]:
        return {"centres": torch.nn.init.xavier_uniform_(torch.empty(classes, dimensions))}

    def head_input(self, embeddings: Tensor) -> Tensor:
        return functional.normalize(embeddings)

    def head(self) -> tuple[Tensor, Tensor]:
        centres = functional.normalize(self.learned["centres"])
        return self.trainer.scale * centres, centres.new_zeros(len(centres))

    def loss(self, batch: osrbench.Batch) -> Tensor:
        scale, margin = self.trainer.scale, self.trainer.margin
        cosines = batch.logits / scale
        angles = cosines.clamp(-1 + 1e-6, 1 - 1e-6).acos() + margin
        # Beyond pi the cosine would rise again, and reward a wider angle.
        widened = torch.where(angles <= math.pi, angles.cos(), cosines - margin * math.sin(margin))
        true = functional.one_hot(batch.labels, cosines.shape[1]).bool()
        return self.cross_entropy(scale * torch.where(true, widened, cosines), batch)


class ArcFace(osrbench.Trainer):
    """ArcFace's angular margin, on the backbone and budget of snn-dinov2."""

    objective = AngularMargin

    margin: Annotated[float, Interval(ge=0, le=1.5)] = 0.5
    """The angle, in radians, that training adds to that of the true class."""
    scale: osrbench.Positive = 64.0
    """What the cosines are multiplied by."""
