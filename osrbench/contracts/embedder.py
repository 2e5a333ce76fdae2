"""The embedder contract."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from osrbench.contracts.plugin import Plugin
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
