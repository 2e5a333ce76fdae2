"""Where an entry's record goes, and whether one is there already."""

from dataclasses import astuple, dataclass
from pathlib import Path

from osrbench.contracts.detector import Detector
from osrbench.records.entry import Entry, Provenance, name_for, prefix
from osrbench.records.provenance import describe
from osrbench.records.schema import DetectorInfo, Record, Setup
from osrbench.records.store import load_record
from osrbench.storage.hashing import digest


@dataclass(frozen=True)
class Placement:
    detector: Detector
    about: DetectorInfo
    folder: Path
    """Where its record is, or will be."""
    others: list[Record]
    """The records of its entry that other code, pixels or libraries made."""


def place(
    setup: Setup, detector: Detector, out: Path, about: DetectorInfo | None = None
) -> Placement:
    about = about or DetectorInfo(**describe(detector))
    entry, made = Entry.of(setup, about), Provenance.of(setup, about)
    records = [
        load_record(file) for file in sorted(out.glob(f"{prefix(setup, about)}*/record.json"))
    ]
    records = [each for each in records if Entry.of(each, each.detector) == entry]
    same = [each.folder for each in records if Provenance.of(each, each.detector) == made]
    name = name_for(setup, about) + f"_{digest(astuple(made))[:8]}" * bool(records)
    return Placement(detector, about, same[0] if same else out / name, [] if same else records)
