import numpy as np

import osrbench


class MyDetector(osrbench.Detector):
    """Distance to the closest class mean."""

    power: osrbench.Positive = 2.0
    """The Minkowski power: 2 is Euclidean. Set it with my-detector:power=1."""

    def fit(self, train: osrbench.Features) -> None:
        classes = np.unique(train.labels)
        self.means = [train.embeddings[train.labels == c].mean(0) for c in classes]

    def score(self, samples: osrbench.Features) -> np.ndarray:
        """One score a sample. Higher means more novel."""
        offsets = (samples.embeddings - mean for mean in self.means)
        return np.min([np.linalg.norm(offset, self.power, axis=1) for offset in offsets], axis=0)
