"""What a user asks of a run. The command line and sweeps take their options from here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from osrbench.errors import refuse, suggest
lazy from osrbench.contracts.dataset import Dataset
lazy from osrbench.contracts.detector import Detector
lazy from osrbench.contracts.embedder import Embedder

FOLDS, REJECT_RATE = 5, 0.05
TASK, METHOD, MACHINE = "Task", "Method", "Files and machine"

type DatasetSpec = str | Path | Dataset | type[Dataset]
type EmbedderSpec = str | Embedder | type[Embedder]
type DetectorSpec = str | Detector | type[Detector]
type ProtocolName = Literal["grouped", "paper"]


def listed(value: Any) -> list[Any]:
    """One value, or several."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _option(default: Any, typed: Any, metavar: str, text: str, section: str = TASK) -> Any:
    """`typed` is its type on the command line and in a plan."""
    about = {"type": typed, "metavar": metavar, "help": text, "section": section}
    return field(default=default, metadata=about)


@dataclass(frozen=True, kw_only=True)
class Request:
    dataset: DatasetSpec | None = _option(
        None, str, "D", "A dataset's name, or the path of a folder, a table or an .npz."
    )
    protocol: ProtocolName = _option(
        "grouped", str, "NAME", "grouped (no leaks) or paper (by image)."
    )
    folds: int = _option(1, int, "N", f"How many of the {FOLDS} folds to run.")
    first_fold: int = _option(0, int, "N", "The fold to begin with, counting from 0.")
    split_seed: int = _option(0, int, "N", "Drives the split.")
    unknown: Sequence[str] | None = _option(
        None, list[str], "CLASS", "A class to hold out, each in turn, or none."
    )
    exclude: Sequence[str] = _option((), list[str], "CLASS", "A class to remove.")
    far: Sequence[DatasetSpec] = _option((), list[str], "D", "A dataset of further unknowns.")
    group_by: str | None = _option(None, str, "COLUMN", "The column that is never split, or none.")
    embedder: EmbedderSpec | None = _option(
        None, str, "E", "NAME or NAME:key=value,... By default the dataset's own.", METHOD
    )
    features: str | None = _option(
        None, str, "NAME", "A board's published features, in place of an embedder.", METHOD
    )
    input: Sequence[str] = _option(
        (),
        list[str],
        "COLUMN",
        "A column to read beside the image, such as age; all for those that the dataset "
        "declares safe.",
        METHOD,
    )
    outliers: DatasetSpec | None = _option(
        None, str, "D", "Other images, for an embedder that trains on outliers.", METHOD
    )
    seed: int = _option(0, int, "N", "Drives training and detectors, and not the split.", METHOD)
    reject_rate: float = _option(
        REJECT_RATE, float, "R", "The share of known validation samples to reject.", METHOD
    )
    protect: Sequence[str] | None = _option(
        None,
        list[str],
        "CLASS[=RATE]",
        "Name or refer this share (0.9) of a class, or of A+B. By default the dataset's "
        "dangerous classes; none for no class.",
        METHOD,
    )
    device: str = _option("auto", str, "DEV", "auto, cpu, cuda, cuda:N or mps.", MACHINE)
    data_dir: str | Path | None = _option(
        None, str, "DIR", "Holds the dataset's folder, or is it. Default: OSRBENCH_DATA.", MACHINE
    )

    def __post_init__(self) -> None:
        vars(self).update(  # one value stands for a list of one
            far=listed(self.far),
            input=sorted({*map(str, listed(self.input))}),
            protect=None if self.protect is None else [*map(str, listed(self.protect))],
            exclude=sorted({*map(str, listed(self.exclude))}),
            unknown=None if self.unknown is None else sorted({*map(str, listed(self.unknown))}),
        )
        protocols = ("grouped", "paper")
        rules = {
            f"There is no protocol {self.protocol!r}. {suggest(self.protocol, protocols)}": (
                self.protocol in protocols
            ),
            f"--folds must be from 1 to {FOLDS}.": 1 <= self.folds <= FOLDS,
            f"--first-fold must be from 0 to {FOLDS - 1}.": 0 <= self.first_fold < FOLDS,
            "Seeds must be from 0 to 2^32 - 1.": all(
                0 <= seed < 2**32 for seed in (self.seed, self.split_seed)
            ),
            "--reject-rate must be between 0 and 1, such as 0.05.": 1e-9 < self.reject_rate < 1,
        }
        refuse([message for message, holds in rules.items() if not holds])
