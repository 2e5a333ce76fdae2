"""The detector contract."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

lazy import numpy as np

from osrbench.contracts.plugin import Plugin
lazy from osrbench.contracts.features import Features


class Detector(Plugin, ABC):
    """Scores how novel samples are."""

    kind = "detector"
    _reserved = Plugin._reserved | {"needs"}

    needs: Sequence[str] = ()
    """What it reads beside `space`: "head_weight", a named space, or the live "network"."""

    space: str = "embeddings"
    """The array that it receives as `embeddings`: embeddings, features, logits or a named space."""

    @abstractmethod
    def fit(self, train: Features) -> None:
        """Learn what the known classes look like, forgetting any earlier fit."""

    def tune(self, validation: Features) -> None:
        """Adjust to the known validation samples. Called once after `fit`."""

    @abstractmethod
    def score(self, samples: Features) -> np.ndarray:
        """N scores, higher for more novel. None may depend on the other samples."""

    def classify(self, samples: Features) -> np.ndarray:
        """N x C class scores, higher for more likely. The logits break ties."""
        return samples.logits

    def fixed_threshold(self) -> float | None:
        """A threshold of its own, or None to have one calibrated."""
        return None

    def traced(self, samples: Mapping[str, Any]) -> tuple[Any, Any]:
        """`score` and `classify` in torch, from each space's tensor, for export to ONNX."""
        raise NotImplementedError
