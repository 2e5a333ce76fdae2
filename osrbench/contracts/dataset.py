"""The dataset contract."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

lazy import numpy as np

from osrbench.contracts.plugin import Plugin

if TYPE_CHECKING:
    from osrbench.datasets.listing import Files
    from osrbench.datasets.source import Download

# A dataclass evaluates its annotations, and an alias keeps that from importing numpy.
type Image = Path | np.ndarray


@dataclass(frozen=True, slots=True)
class Sample:
    """One row of a manifest."""

    id: str
    label: str
    image: Image | None
    """A file, uint8 pixels, or None if the copy lacks it."""
    group: str | None = None
    """Such as the patient. No group is split; a sample without one stands alone."""
    split: str | None = None
    """`train`, `validation` or `test`, if the dataset has an official split."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """Further columns, for breakdowns, `--group-by` and `--input`. No plugin sees their text."""


class Dataset(Plugin, ABC):
    """Lists labelled images, and says where they come from."""

    kind = "dataset"
    _reserved = Plugin._reserved | {
        *("licence", "folder", "markers", "sources", "size", "unknown"),
        *("duplicates", "breakdowns", "embedder", "notice", "seen_by"),
        *("class_names", "dangerous", "safe_inputs", "outcomes"),
    }

    licence: ClassVar[str] = "not stated"
    folder: ClassVar[str] = ""
    """Its folder in the data directory. Empty if it needs no files."""
    markers: ClassVar[Sequence[str]] = ()
    """File name patterns that show `--data-dir` to be this dataset's own folder."""
    sources: ClassVar[Sequence[Sequence[Download]]] = ()
    """Alternative sets of downloads, each of them complete. The first is tried first."""
    size: ClassVar[int | None] = None
    """How many samples a complete copy has."""
    unknown: Sequence[str] = ()
    """The classes usually held out."""
    class_names: ClassVar[Mapping[str, str]] = frozendict()
    """Each class's full name, by its label."""
    dangerous: ClassVar[Sequence[str]] = ()
    """The classes that must not be missed, which are protected by default."""
    duplicates: ClassVar[Sequence[tuple[str, str]]] = ()
    """Pairs of ids that show the same thing. Their groups are merged."""
    breakdowns: Sequence[str] = ()
    """The attributes that records keep, for reports."""
    safe_inputs: ClassVar[Sequence[str]] = ()
    """The attributes that are known before the label, which `--input all` stands for."""
    outcomes: ClassVar[Sequence[str]] = ()
    """The attributes that follow from the label, such as a biopsy, which `--input` refuses."""
    embedder: ClassVar[str | None] = None
    """The embedder that suits it, as `name:key=value`."""
    notice: ClassVar[str] = ""
    """What must be said with every prediction from a model trained on it."""
    seen_by: ClassVar[Sequence[str]] = ()
    """Pretraining collections that may hold its classes."""

    partial: bool = False
    """Accept a copy with missing samples. Its records are marked partial."""

    @abstractmethod
    def samples(self, files: Files) -> Iterable[Sample]:
        """Every sample, in the order of the official table."""
