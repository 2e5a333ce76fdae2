"""The embedder contract."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from annotated_types import Interval
lazy from torch import Tensor

from osrbench.contracts.plugin import Plugin
from osrbench.errors import OsrbenchError
lazy from osrbench.contracts.features import Features

if TYPE_CHECKING:
    from osrbench.datasets.images import Images

Family = Literal["siamese", "softmax", "frozen"]


class Embedder(Plugin, ABC):
    """Turns images into `Features`. The core embeds with a copy that has been saved and loaded."""

    kind = "embedder"
    _reserved = Plugin._reserved | {"spaces"}

    spaces: Sequence[str] = ()
    """The named spaces that it offers beside embeddings, features and logits."""
    live: ClassVar[bool] = False
    """Whether it offers `module` and `inputs`, for detectors that run the network."""
    needs_outliers: ClassVar[bool] = False
    """Whether `fit` reads `self.outliers`."""
    outliers: Images
    """Unlabelled images of no known class, which are never scored."""

    image_size: Annotated[int, Interval(ge=1, le=2048)] = 224
    """The side of the square that images are resized to."""

    @abstractmethod
    def family(self) -> Family:
        """How it learns. Leaderboards compare these families."""

    @abstractmethod
    def pretraining(self) -> str:
        """The data that its starting weights have seen, or "none"."""

    def number_format(self) -> str:
        """The precision that it computes in under `self.context`."""
        return "float32"

    def fingerprint(self) -> str:
        """A hash of whatever determines its features, beside its options and its class's code."""
        return ""

    def take_task(self, classes: Sequence[str], apart: bool) -> None:
        """Called before `fit`. Raise `OsrbenchError` to refuse the task.

        `classes` names the labels 0..C-1. `apart` says that the dataset itself keeps the
        validation and test images apart from its training images.
        """

    @abstractmethod
    def fit(self, train: Images, validation: Images) -> None:
        """Learn from known classes. Use `validation` only to choose, never for gradients."""

    @abstractmethod
    def embed(self, images: Images) -> Features:
        """One row an image. Without logits, the core fits a linear probe."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `load` needs, with no pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Restore the fitted state, with no network and no dataset."""

    def module(self) -> Any:
        """A float32 copy of the fitted network, as `osrbench.training.live.Live` describes."""
        raise NotImplementedError

    def inputs(self, images: Images) -> Tensor:
        """The batch that `module` takes."""
        raise NotImplementedError

    @property
    def own_module(self) -> object:
        """The user's code that `load` needs, if any. A model folder cannot hold it."""
        return None

    def with_module(self, module: object) -> Self:
        """The embedder of an exported model, which may run no user's code but `module`."""
        if module is not None:
            raise OsrbenchError("This model holds its whole network. Leave out the module.")
        return self
