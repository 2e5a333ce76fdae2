"""What training minimises, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

lazy import torch
lazy from torch.nn import functional

from osrbench.contracts.embedder import Family

type Tensor = torch.Tensor


@dataclass(frozen=True)
class Batch:
    """What the network gave for the N images of one step."""

    embeddings: Tensor
    """N x D: the projection's output, or else the backbone's. Unit length under `normalise`."""
    features: Tensor
    """N x F: the input of the classifier."""
    logits: Tensor
    """N x C, or N x 0 without a classifier."""
    labels: Tensor
    """N class numbers. Outliers have -1."""
    weights: Tensor
    """A weight for each class, from the option `balance`."""
    others: dict[str, Batch]

    @property
    def second(self) -> Batch:
        """The same images in another view. Needs `two_views = True`."""
        return self.others["second"]

    @property
    def outliers(self) -> Batch:
        """As many images of no known class. Needs `needs_outliers = True`."""
        return self.others["outliers"]


class Objective[T = Any](ABC):
    """A training loss. `T` is the `Trainer` whose options it reads from `self.trainer`."""

    citation: ClassVar[str] = ""
    """What records credit."""
    family: Family = "softmax"
    classifier: bool = True
    """Whether the network has a linear classifier on the backbone's features."""
    projection: bool = False
    """Whether the embeddings come from a linear layer of `embedding_size`."""
    two_views: ClassVar[bool] = False
    needs_outliers: ClassVar[bool] = False

    learned: Any
    """The tensors of `parameters`, by name. They are trained and saved with the network."""

    def __init__(self, trainer: T) -> None:
        self.trainer = trainer

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """One number to minimise."""

    def parameters(self, classes: int, dimensions: int) -> dict[str, Tensor]:
        """The starting values of its own parameters. `dimensions` is that of the embeddings."""
        return {}

    def head(self) -> tuple[Tensor, Tensor] | None:
        """The C x F weight and the bias of a linear classifier made from its own parameters."""
        return None

    def head_input(self, embeddings: Tensor) -> Tensor:
        """The N x F features that `head` reads."""
        return embeddings

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """With the trainer's class weights and label smoothing."""
        smoothing = self.trainer.smoothing  # type: ignore[attr-defined]
        return functional.cross_entropy(
            logits, batch.labels, batch.weights, label_smoothing=smoothing
        )
