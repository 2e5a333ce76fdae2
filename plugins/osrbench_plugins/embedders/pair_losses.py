"""Metric losses over the pairs of a batch, in memory that grows with the pairs alone.

Each takes N x D embeddings, N x N masks of the positive and negative pairs, the margin, and a
weight for each anchor. Distances are Euclidean, not squared.
"""

import torch
from torch import Tensor
from torch.nn import functional

CIRCLE_SCALE = 80


def distances(embeddings: Tensor) -> Tensor:
    centred = embeddings - embeddings.mean(0).detach()
    norms = centred.square().sum(1)
    squared = norms[:, None] + norms - 2 * centred @ centred.T
    return squared.clamp_min(1e-12).sqrt()  # the root's slope is infinite at zero


def pairs(embeddings: Tensor, labels: Tensor, mining: str) -> tuple[Tensor, Tensor]:
    """All positive and negative pairs, or each anchor's farthest and nearest one."""
    negative = labels[:, None] != labels
    positive = (~negative).fill_diagonal_(False)
    if mining == "batch-hard":
        apart = distances(embeddings.detach())
        index = torch.arange(len(labels), device=labels.device)
        positive &= index == apart.masked_fill(~positive, -1).argmax(1, keepdim=True)
        negative &= index == apart.masked_fill(~negative, torch.inf).argmin(1, keepdim=True)
    return positive, negative


def _mean(total: Tensor, count: Tensor, weights: Tensor) -> Tensor:
    return (weights * total).sum() / (weights * count).sum().clamp_min(1e-12)


def triplet(
    embeddings: Tensor, positive: Tensor, negative: Tensor, margin: float, weights: Tensor
) -> Tensor:
    """The mean of d(a, p) - d(a, n) + margin over the triplets where that is positive.

    Counting the violating triplets that each pair is part of avoids listing them.
    """
    apart = distances(embeddings)
    with torch.no_grad():
        reach = (apart + margin).masked_fill(~positive, -torch.inf)
        near = apart.masked_fill(~negative, torch.inf)
        as_positive = torch.searchsorted(near.sort(1).values, reach)
        as_negative = len(apart) - torch.searchsorted(reach.sort(1).values, near, right=True)
    total = (as_positive * (apart + margin) - as_negative * apart).sum(1)
    return _mean(total, as_positive.sum(1), weights)


def contrastive(
    embeddings: Tensor, positive: Tensor, negative: Tensor, margin: float, weights: Tensor
) -> Tensor:
    """The mean d over positive pairs, plus the mean of margin - d over negative pairs inside it."""
    apart = distances(embeddings)
    inside = negative & (apart < margin)
    pull = _mean((apart * positive).sum(1), positive.sum(1), weights)
    return pull + _mean(((margin - apart) * inside).sum(1), inside.sum(1), weights)


def circle(
    embeddings: Tensor, positive: Tensor, negative: Tensor, margin: float, weights: Tensor
) -> Tensor:
    """Circle loss on cosine similarities (Sun et al., arXiv:2002.10857), a mean over anchors."""
    unit = functional.normalize(embeddings)
    similar = unit @ unit.T
    pull = (1 + margin - similar.detach()).relu() * (1 - margin - similar)
    push = (similar.detach() + margin).relu() * (similar - margin)
    terms = [
        (CIRCLE_SCALE * term).masked_fill(~mask, -1e9).logsumexp(1)
        for term, mask in ((pull, positive), (push, negative))
    ]
    complete = positive.any(1) & negative.any(1)
    return _mean(functional.softplus(terms[0] + terms[1]) * complete, complete, weights)


LOSSES = {"triplet": triplet, "contrastive": contrastive, "circle": circle}
