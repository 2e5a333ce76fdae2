"""The options of the one trainer. The defaults are the budget of snn-dinov2."""

from typing import Annotated, Literal

from annotated_types import Interval

from osrbench.contracts.plugin import Fraction
from osrbench.training.embedder import NetworkEmbedder


class Recipe(NetworkEmbedder):
    embedding_size: Annotated[int, Interval(ge=1, le=16384)] = 128
    """Dimensions of the metric space, if the objective has one."""
    smoothing: Fraction = 0.0
    """Label smoothing of the cross-entropy."""
    finetune: Literal["full", "partial", "none"] = "partial"
    """Train all of the backbone, its last third, or the heads alone."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """Adam with decoupled weight decay, or SGD with momentum 0.8."""
    learning_rate: Annotated[float, Interval(gt=0, le=1e6)] = 3e-4
    """The backbone's peak learning rate."""
    head_rate_factor: Annotated[float, Interval(gt=0, le=1e9)] = 3.0
    """How many times faster the heads learn."""
    weight_decay: Annotated[float, Interval(ge=0, le=1e6)] = 0.05
    """Weight decay of the matrices."""
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    """One-cycle rises to the peak rate over 30% of the steps, then falls to zero."""
    epochs: Annotated[int, Interval(ge=1, le=10000)] = 8
    """Passes over the training images."""
    batch_size: Annotated[int, Interval(ge=4, le=8192)] = 32
    """Images a step."""
    balance: Literal["flips", "weights", "sample", "downsample", "none"] = "sample"
    """Triple the small, weigh by 1/sqrt(count), draw by sqrt(count), or cut to the smallest."""
    views: Annotated[int, Interval(ge=1, le=4)] = 4
    """Each epoch shows an image in one of this many flips: none, mirror, upside down, both."""
    rotation: Annotated[float, Interval(ge=0, le=180)] = 0.0
    """Rotate at random by up to this many degrees."""
    zoom: Annotated[float, Interval(ge=0, lt=1)] = 0.0
    """Zoom in or out at random by up to this share."""
    token_drop: Annotated[float, Interval(ge=0, lt=1)] = 0.75
    """The share of patch tokens that a vision transformer's trained blocks skip in training."""
    checkpoint: Literal["balanced-accuracy", "loss", "last"] = "last"
    """Keep the epoch with the best validation figure, or the last."""
