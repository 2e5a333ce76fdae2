"""Where an entry's record goes, and whether one is there already."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from osrbench.contracts.detector import Detector
from osrbench.errors import OsrbenchError
from osrbench.leaderboards.board import RECORDS, Board
from osrbench.records.entry import Entry, Provenance, name_for, prefix
from osrbench.records.provenance import describe
from osrbench.records.schema import DetectorInfo, Record
from osrbench.records.store import load_record
from osrbench.runner.planning import Experiment
from osrbench.storage.hashing import digest
from osrbench.storage.outputs import RESULTS
from osrbench.storage.paths import expanded


@dataclass(frozen=True)
class Placement:
    detector: Detector
    about: DetectorInfo
    folder: Path
    """Where its record is, or will be."""
    on_board: bool
    holders: list[Path]
    """The board's records of this entry, if other code, pixels or libraries made them."""


def destination(board: Board | None, out: str | Path | None) -> Path:
    return expanded(out or (board.folder / RECORDS if board else RESULTS))


def _readable(out: Path, start: str) -> Iterator[Record]:
    for file in sorted(out.glob(f"{start}*/record.json")):
        with suppress(OsrbenchError):
            yield load_record(file)


def place(experiment: Experiment, detector: Detector, out: Path) -> Placement:
    """A board holds one record of an entry. Elsewhere, one of other provenance goes beside it."""
    setup, board, about = experiment.setup, experiment.board, DetectorInfo(**describe(detector))
    on_board = board is not None and out.resolve() == destination(board, None).resolve()
    entry, made = Entry.of(setup, about), Provenance.of(setup, about)
    found = [r for r in _readable(out, prefix(setup, about)) if Entry.of(r, r.detector) == entry]
    if same := [r.folder for r in found if Provenance.of(r, r.detector) == made]:
        return Placement(detector, about, same[0], on_board, [])
    name = name_for(setup, about)
    if on_board:
        return Placement(detector, about, out / name, True, [r.folder for r in found])
    suffix = f"_{digest(astuple(made))[:8]}" if found else ""
    return Placement(detector, about, out / f"{name}{suffix}", False, [])
