"""Detectors' scores and class scores in torch, from which an ONNX graph is traced.

Each function takes a fitted detector and a batch of spaces. It uses only operations that every
ONNX runtime has, so there is no log1p. Exporting checks it against the detector itself.
"""

from collections.abc import Mapping
from typing import Any

lazy import numpy as np
lazy import torch
lazy from torch import Tensor

from osrbench_plugins.detectors.probabilities import NEAR_ONE, NEAR_ZERO

type Spaces = Mapping[str, Tensor]
type Answers = tuple[Tensor, Tensor]

TOUCHING = 1e-30
"""Stands in for a distance of zero."""


def _single(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _distances(queries: Tensor, points: np.ndarray) -> Tensor:
    """To every point, by one product, which is least exact for the very near."""
    centre = points.mean(0, np.float64)
    queries, centred = queries - _single(centre), points - centre
    lengths = (queries * queries).sum(1, keepdim=True) + _single(np.square(centred).sum(1))
    return (lengths - queries @ _single(2 * centred.T)).clamp(min=0).sqrt()


def _nearest(queries: Tensor, points: np.ndarray, k: int) -> Answers:
    """The distances and indices of the k nearest points, measured again directly."""
    proposed = _distances(queries, points).topk(min(k + 2, len(points)), largest=False).indices
    gaps = queries[:, None] - _single(points)[proposed]
    distances, order = (gaps * gaps).sum(2).sqrt().topk(k, largest=False)
    return distances, proposed.gather(1, order)


def _ballots(votes: Any, distances: Tensor) -> Tensor:
    uniform = votes.weights == "uniform"
    return torch.ones_like(distances) if uniform else 1 / distances.clamp(min=TOUCHING)


def _classes(votes: Any) -> Tensor:
    return _single(votes.labels[:, None] == np.arange(votes.classes))


def _among(votes: Any, queries: Tensor, k: int) -> Tensor:
    distances, found = _nearest(queries, votes.points, k)
    return (_ballots(votes, distances)[..., None] * _classes(votes)[found]).sum(1)


def _ranking(votes: Any, counted: Tensor, queries: Tensor) -> Tensor:
    """The classes with the most votes, by their nearest member."""
    distances = _distances(queries, votes.points)
    members = (torch.tensor(np.flatnonzero(votes.labels == c)) for c in range(votes.classes))
    nearest = torch.stack([distances[:, rows].amin(1) for rows in members], 1)
    return torch.where(counted >= counted.amax(1, keepdim=True), -nearest, -torch.inf)


def knn_radius(self: Any, samples: Spaces) -> Answers:
    queries, votes = samples[self.space], self.votes
    distances = _distances(queries, votes.points)
    counted = (_ballots(votes, distances) * (distances <= self.chosen["vote_radius"])) @ _classes(
        votes
    )
    return _nearest(queries, votes.points, 1)[0][:, 0], _ranking(votes, counted, queries)


def knn_probability(self: Any, samples: Spaces) -> Answers:
    counted = _among(self.votes, samples[self.space], self.chosen["k"])
    # Whole votes must give exactly the scores that the threshold was taken from.
    precise = counted.double()
    return 1 - precise.amax(1) / precise.sum(1), _ranking(self.votes, counted, samples[self.space])


def _remoteness(space: Any, queries: Tensor) -> Tensor:
    points = space.search.points
    distances, found = _nearest(queries, points, space.k)
    remoteness = distances.mean(1).clamp(min=space.floor).log()
    if not space.density:
        return remoteness
    spacing = _single(space.search.nearest(points, space.k + 1)[0][:, 1:].mean(1))
    return remoteness - space.density * spacing[found].mean(1).clamp(min=space.floor).log()


def knn_fusion(self: Any, samples: Spaces) -> Answers:
    whitened = torch.nn.functional.normalize(samples["features"]) @ _single(self.whitening)
    embeddings = samples[self.space]
    terms = [_remoteness(self.in_features, whitened), _remoteness(self.in_embeddings, embeddings)]
    weights = _single(np.array([1, self.embedding_weight]) / self.chosen["deviations"])
    counted = _among(self.votes, embeddings, self.voters)
    return (
        ((torch.stack(terms, 1) - _single(self.chosen["means"])) * weights).sum(1),
        counted / counted.sum(1, keepdim=True) + self.softmax_weight * samples["logits"].softmax(1),
    )


def _double(value: float | np.ndarray) -> Tensor:
    """The exporter would round a plain number to float32."""
    return torch.tensor(value, dtype=torch.float64)


def _log_sum_exp(values: Tensor) -> Tensor:
    largest = values.amax(-1, keepdim=True)
    return largest[..., 0] + (values - largest).exp().sum(-1).log()


def _log_odds(logits: Tensor) -> Tensor:
    itself = _double(np.diag(np.full(logits.shape[1], -np.inf)))
    return logits - _log_sum_exp(logits[:, None] + itself)


def _log_sigmoid(odds: Tensor) -> Tensor:
    small = (-odds.abs()).exp()
    return (odds - odds.abs()) / 2 - torch.where(small < 1e-8, small, (1 + small).log())


def _rising_sigmoid(odds: Tensor) -> Tensor:
    inside = odds.clamp(NEAR_ZERO, NEAR_ONE)
    return (1 + (odds - inside) / (1 + inside.exp())) / (1 + (-inside).exp())


def max_logit(self: Any, samples: Spaces) -> Answers:
    return -samples["logits"].amax(1), samples["logits"]


def energy(self: Any, samples: Spaces) -> Answers:
    return -self.t * _log_sum_exp(samples["logits"].double() / self.t), samples["logits"]


def msp(self: Any, samples: Spaces) -> Answers:
    logits = samples["logits"].double() / _double(self.chosen.get("temperature") or self.t)
    return -_rising_sigmoid(_log_odds(logits).amax(1)), samples["logits"]


def entropy(self: Any, samples: Spaces) -> Answers:
    logs = _log_sigmoid(_log_odds(samples["logits"].double()))
    return -(logs.exp() * logs).sum(1), samples["logits"]


def gen(self: Any, samples: Spaces) -> Answers:
    odds = _log_odds(samples["logits"].double())
    odds = odds.topk(min(self.M or odds.shape[1], odds.shape[1])).values
    return (self.gamma * (2 * _log_sigmoid(odds) - odds)).exp().mean(1), samples["logits"]


def kl_matching(self: Any, samples: Spaces) -> Answers:
    logs = _log_sigmoid(_log_odds(samples["logits"].double()))
    divergences = (logs.exp()[:, None] * (logs[:, None] - _double(self.log_typical))).sum(2)
    return divergences.amin(1), samples["logits"]


def openmax(self: Any, samples: Spaces) -> Answers:
    logits, means = samples["logits"].double() - _double(self.level), _double(self.means)
    gaps, alpha = logits[:, None] - means, min(self.alpha, logits.shape[1])
    lengths = (logits * logits).sum(1, keepdim=True) * (means * means).sum(1)
    cosine = (logits[:, None] * means).sum(2) / (lengths + TOUCHING).sqrt()
    shifted = (gaps * gaps).sum(2).sqrt() / 200 + 1 - cosine + _double(self.shifts)
    powers = (shifted.clamp(min=0) / _double(self.scales)) ** _double(self.shapes)
    theirs, ours = logits[:, None], logits[..., None]
    earlier = _double(np.tri(logits.shape[1], k=-1))  # of equal logits, the first ranks higher
    above = ((theirs > ours).double() + ((theirs - ours).abs() <= 0).double() * earlier).sum(2)
    moved = logits * (1 - (-powers).exp()) * (alpha - above).clamp(min=0) / alpha
    odds = _log_odds(torch.cat([logits - moved, moved.sum(1, keepdim=True)], 1))
    novelty = odds[:, -1] if self.novelty == "unknown" else -odds[:, :-1].amax(1)
    return _rising_sigmoid(novelty), odds[:, :-1].float()
