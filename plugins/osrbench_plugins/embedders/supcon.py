"""Supervised contrastive learning."""

lazy import torch
lazy from torch import Tensor
lazy from torch.nn import functional

import osrbench


class Contrast(osrbench.Objective["SupCon"]):
    """Each view should pick out the views of its own class, by a softmax over all other views."""

    citation = "Khosla et al., arXiv:2004.11362"
    family = "siamese"
    classifier, projection, two_views = False, True, True

    def loss(self, batch: osrbench.Batch) -> Tensor:
        unit = functional.normalize(torch.cat([batch.embeddings, batch.second.embeddings]))
        labels = batch.labels.repeat(2)
        itself = torch.eye(len(unit), dtype=torch.bool, device=unit.device)
        similar = (unit @ unit.T / self.trainer.temperature).masked_fill(itself, -torch.inf)
        positive = (labels[:, None] == labels) & ~itself
        losses = -similar.log_softmax(1).where(positive, 0).sum(1) / positive.sum(1)
        return (losses * batch.weights[labels]).sum() / batch.weights[labels].sum()


class SupCon(osrbench.Trainer):
    """Supervised contrastive loss on two views, on the backbone and budget of snn-dinov2."""

    objective = Contrast

    temperature: osrbench.Positive = 0.1
    """What the cosine similarities are divided by."""
