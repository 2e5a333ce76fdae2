"""The embedder that trains a network."""

from osrbench.training.objective import MetricAndEntropy, Objective
from osrbench.training.recipe import Recipe
lazy from osrbench.datasets.images import Images
lazy from osrbench.training.loop import Loop


class Trainer(Recipe):
    """A network trained with a metric loss, cross-entropy, or their sum."""

    def objective(self) -> Objective:
        return MetricAndEntropy(self)

    def fit(self, train: Images, validation: Images) -> None:
        super().fit(train, validation)
        self.chosen = Loop(self, self.objective(), train, validation).run()
