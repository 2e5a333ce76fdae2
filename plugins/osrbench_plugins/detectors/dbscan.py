"""DBSCAN."""

lazy import numpy as np

import osrbench
from osrbench import Count, Positive
from osrbench_plugins.detectors.classes import at_most

CORE_SHARE = 0.9


class Dbscan(osrbench.Detector):
    """Distance to the nearest core point of the DBSCAN clusters of the training embeddings.

    A core point has `min_samples` points within `eps`, itself included. DBSCAN calls a sample
    noise exactly when this score exceeds `eps`. Which cluster a core point belongs to does not
    change that, so the clusters are never linked up, and memory stays linear.
    """

    citation = "Ester, Kriegel, Sander and Xu, KDD 1996"

    min_samples: Count = 4
    """How many points make a neighbourhood dense."""
    eps: Positive | None = None
    """The neighbourhood's radius. By default the smallest that makes 90% of the points core."""
    max_rows: Count = 50_000
    """Fitting takes quadratic time, so a larger training set is cut to this many, at random."""

    def fit(self, train: osrbench.Features) -> None:
        points = train.embeddings[at_most(np.arange(len(train)), self.max_rows, self.context.seed)]
        device = self.context.device
        reach = osrbench.Neighbours(points, device).nearest(points, self.min_samples)[0][:, -1]
        eps = self.eps or float(np.quantile(reach, CORE_SHARE, method="inverted_cdf"))
        if reach.min() > eps:
            raise osrbench.OsrbenchError(
                f"eps={eps} leaves no core point. Use {reach.min():.3g} or more."
            )
        self.cores = osrbench.Neighbours(points[reach <= eps], device)
        self.chosen = {"rows": len(points), "eps": eps, "core_points": len(self.cores.points)}

    def score(self, samples: osrbench.Features) -> np.ndarray:
        return self.cores.nearest(samples.embeddings)[0][:, 0]
