"""The options of the one trainer. The defaults are the paper's recipe."""

from typing import Annotated, Any, Literal

from annotated_types import Interval

from osrbench.contracts.embedder import Family
from osrbench.contracts.plugin import Count, Fraction, NonNegative, Positive
from osrbench.errors import OsrbenchError
from osrbench.training.embedder import NetworkEmbedder


class Recipe(NetworkEmbedder):
    citation = "Battle, Atapour-Abarghouei and McGough, arXiv:2212.06130"

    image_size = 128
    embedding_size: Count = 128
    """Dimensions of the metric space."""
    loss: Literal["triplet", "circle", "contrastive", "none"] = "triplet"
    """The metric loss. With none, the embeddings are the backbone's features."""
    mining: Literal["batch-all", "batch-hard"] = "batch-all"
    """Use every pair in a batch, or each sample's hardest positive and negative."""
    margin: Positive = 0.2
    """The metric loss's margin."""
    cross_entropy: NonNegative = 0.0
    """The weight of a linear classifier's loss. At 0 there is no classifier."""
    smoothing: Fraction = 0.0
    """Label smoothing of the cross-entropy."""
    finetune: Literal["full", "partial", "none"] = "full"
    """Train all of the backbone, its last third, or the heads alone."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """Adam with decoupled weight decay, or SGD with momentum 0.8."""
    learning_rate: Positive = 1e-4
    """The backbone's peak learning rate."""
    head_rate_factor: Positive = 1.0
    """How many times faster the heads learn."""
    weight_decay: NonNegative = 0.0
    """Weight decay of the matrices."""
    schedule: Literal["constant", "one-cycle"] = "constant"
    """One-cycle rises to the peak rate over 30% of the steps, then falls to zero."""
    epochs: Count = 50
    """Passes over the training images."""
    batch_size: Annotated[int, Interval(ge=4, le=8192)] = 128
    """Images a step."""
    balance: Literal["flips", "weights", "sample", "downsample", "none"] = "flips"
    """Triple the small, weigh by 1/sqrt(count), draw by sqrt(count), or cut to the smallest."""
    views: Annotated[int, Interval(ge=1, le=4)] = 1
    """Each epoch shows an image in one of this many flips: none, mirror, upside down, both."""
    rotation: Annotated[float, Interval(ge=0, le=180)] = 0.0
    """Rotate at random by up to this many degrees."""
    zoom: Annotated[float, Interval(ge=0, lt=1)] = 0.0
    """Zoom in or out at random by up to this share."""
    token_drop: Annotated[float, Interval(ge=0, lt=1)] = 0.0
    """The share of patch tokens that a vision transformer's trained blocks skip in training."""
    checkpoint: Literal["balanced-accuracy", "loss", "last"] = "balanced-accuracy"
    """Keep the epoch with the best validation figure, or the last."""

    def validate(self) -> None:
        if self.loss == "none" and not self.cross_entropy:
            raise OsrbenchError("loss=none with cross_entropy=0 leaves nothing to train.")

    def family(self) -> Family:
        return "softmax" if self.loss == "none" else "siamese"

    def layout(self, classes: int) -> dict[str, Any]:
        return {
            "finetune": self.finetune,
            "token_drop": self.token_drop,
            "embedding_size": 0 if self.loss == "none" else self.embedding_size,
            "classes": classes if self.cross_entropy else 0,
        }
