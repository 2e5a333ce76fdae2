"""Mean shift."""

lazy import numpy as np

import osrbench
from osrbench import Count, Positive

MOST_STEPS = 300
SETTLED = 1e-3
"""A seed stops once it moves less than this share of the bandwidth."""
MOST_NEIGHBOURS = 1000


class MeanShift(osrbench.Detector):
    """Distance to the nearest mean-shift mode of the training embeddings.

    Each seed moves to the mean of the points within the bandwidth until it settles. Of two modes
    within one bandwidth, the one with more points around it is kept.
    """

    citation = "Cheng, IEEE TPAMI 17(8) (1995)"

    bandwidth: Positive | None = None
    """The flat kernel's radius. By default the median radius that holds half an average class."""
    seeds: Count = 256
    """How many training embeddings, drawn at random, start a climb."""

    def fit(self, train: osrbench.Features) -> None:
        search = osrbench.Neighbours(train.embeddings, self.context.device)
        drawn = np.random.default_rng(self.context.seed).permutation(len(train))[: self.seeds]
        modes = train.embeddings[drawn].astype(np.float64)
        k = np.clip(len(train) // (2 * (train.labels.max() + 1)), 1, MOST_NEIGHBOURS)
        bandwidth = self.bandwidth or float(np.median(search.nearest(modes, int(k))[0][:, -1]))
        moving, support = np.arange(len(modes)), np.zeros(len(modes))
        for _ in range(MOST_STEPS):
            means, support[moving] = _local_means(search, modes[moving], bandwidth)
            steps = np.linalg.norm(means - modes[moving], axis=1)
            modes[moving] = means
            if not len(moving := moving[steps > SETTLED * bandwidth]):
                break
        kept: list[int] = []
        for index in np.argsort(-support, kind="stable").tolist():
            if (np.linalg.norm(modes[kept] - modes[index], axis=1) > bandwidth).all():
                kept.append(index)
        self.modes = osrbench.Neighbours(modes[kept])
        self.chosen = {"bandwidth": bandwidth, "modes": len(kept)}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return self.modes.nearest(samples.embeddings)[0][:, 0]


def _local_means(
    search: osrbench.Neighbours, centres: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    sums, counts = np.zeros_like(centres), np.zeros((len(centres), 1))
    for rows, columns, _ in search.within(centres, radius):
        first, end = columns.min(), columns.max() + 1
        inside = np.zeros((len(centres), end - first))
        inside[rows, columns - first] = 1
        sums += inside @ search.points[first:end]
        counts += inside.sum(1, keepdims=True)
    return np.divide(sums, counts, out=centres.copy(), where=counts > 0), counts[:, 0]
