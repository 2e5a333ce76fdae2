"""Weight averaging, as a trial."""

import osrbench
from osrbench_plugins.embedders.presets import SnnDinov2


class Averaged(SnnDinov2):
    """snn-dinov2, with its tuned blocks then averaged with the pretrained ones."""

    citation = "Wortsman et al., arXiv:2109.01903"

    pretrained_share: osrbench.Fraction = 0.25
    """The pretrained weights' share of the average."""

    def fit(self, train, validation):
        osrbench.NetworkEmbedder.fit(self, train, validation)
        pretrained = self.network.tail
        super().fit(train, validation)
        for tuned, start in zip(
            self.network.tail.parameters(), pretrained.parameters(), strict=True
        ):
            tuned.data.lerp_(start.data, self.pretrained_share)
