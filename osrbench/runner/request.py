"""What a user asks of a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from osrbench.contracts.detector import Detector
from osrbench.contracts.embedder import Embedder
from osrbench.datasets.manifest import DatasetSpec
from osrbench.errors import refuse, suggest
from osrbench.protocols.splits import FOLDS
from osrbench.protocols.task import ProtocolName

DEFAULT_EMBEDDER = "snn-dinov2"

DetectorSpec = str | Detector | type[Detector]


class Options(TypedDict, total=False):
    """The options of `osrbench run`, as keyword arguments."""

    embedder: str | Embedder | type[Embedder] | None
    protocol: ProtocolName
    folds: int
    seed: int
    split_seed: int
    unknown: str | Sequence[str] | None
    exclude: str | Sequence[str]
    far: DatasetSpec | Sequence[DatasetSpec]
    group_by: str | None
    reject_rate: float
    device: str
    data_dir: str | Path | None


def listed(value: Any) -> list[Any]:
    """One value, or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass(frozen=True)
class Request:
    dataset: DatasetSpec
    embedder: str | Embedder | type[Embedder] | None = None
    protocol: ProtocolName = "grouped"
    folds: int = 1
    seed: int = 0
    split_seed: int = 0
    unknown: str | Sequence[str] | None = None
    exclude: str | Sequence[str] = ()
    far: DatasetSpec | Sequence[DatasetSpec] = ()
    group_by: str | None = None
    reject_rate: float = 0.05
    device: str = "auto"
    data_dir: str | Path | None = None

    def __post_init__(self) -> None:
        protocols = ("grouped", "paper")
        rules = {
            f"There is no protocol {self.protocol!r}. {suggest(self.protocol, protocols)}": (
                self.protocol in protocols
            ),
            f"--folds must be from 1 to {FOLDS}.": 1 <= self.folds <= FOLDS,
            "Seeds must be from 0 to 2^32 - 1.": all(
                0 <= seed < 2**32 for seed in (self.seed, self.split_seed)
            ),
            "--reject-rate must be between 0 and 1, such as 0.05.": 0 < self.reject_rate < 1,
        }
        refuse([message for message, holds in rules.items() if not holds])
