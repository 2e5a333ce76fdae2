"""The embedder that trains a network."""

from typing import Any, ClassVar

lazy import torch

from osrbench.contracts.embedder import Family
from osrbench.errors import OsrbenchError
from osrbench.training.objective import Objective
from osrbench.training.recipe import Recipe
lazy from osrbench.datasets.images import Images
lazy from osrbench.training.loop import Loop

MAX_BATCH_PIXELS = 1 << 28
"""The inputs of such a batch alone take 3 GB."""


class Trainer(Recipe):
    """Trains a backbone by an `Objective`. A subclass names one, and adds its options."""

    objective: ClassVar[type[Objective]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "objective" in vars(cls):
            cls.needs_outliers = cls.objective.needs_outliers
            cls.citation = vars(cls).get("citation", cls.objective.citation)

    def validate(self) -> None:
        super().validate()
        if not hasattr(self, "objective"):
            raise OsrbenchError("A Trainer needs a loss. Set `objective` to an Objective's class.")

    def family(self) -> Family:
        return self.objective(self).family

    def layout(self, classes: int) -> dict[str, Any]:
        objective = self.objective(self.fresh(self.context))
        return {
            "finetune": self.finetune,
            "token_drop": self.token_drop,
            "embedding_size": self.embedding_size if objective.projection else 0,
            "classes": classes,
            "objective": objective,
        }

    def fit(self, train: Images, validation: Images) -> None:
        if self.needs_outliers and not hasattr(self, "outliers"):
            raise OsrbenchError("This method trains on outliers. Add --outliers DATASET.")
        if min(self.batch_size, len(train)) > (most := MAX_BATCH_PIXELS // self.image_size**2):
            raise OsrbenchError(
                f"A batch of {self.batch_size:,} images of {self.image_size} pixels is too large. "
                f"Give a batch_size of at most {most:,}, or a smaller image_size."
            )
        try:
            super().fit(train, validation)
            self.chosen = Loop(self, train, validation).run()
        except torch.OutOfMemoryError as error:
            raise OsrbenchError(
                f"{self.context.device} ran out of memory. Lower batch_size or image_size."
            ) from error
