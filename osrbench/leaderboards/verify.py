"""Find the records under some paths, and check each against its board."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from osrbench.console import progress
from osrbench.errors import OsrbenchError, a_few, collecting, refuse
from osrbench.leaderboards.board import FIXED_THRESHOLD, RECORDS, SETTINGS, Board, load_board
from osrbench.records.compare import Difference, differences
from osrbench.records.schema import Record
from osrbench.records.store import FILES
from osrbench.records.verify import IDENTITY, VerifiedRecord, verify_record

Place = str | Path | Record
Places = Place | Sequence[Place]


@dataclass(frozen=True, eq=False)
class BoardRecord(VerifiedRecord):
    board: Board | None


def _files(folder: Path) -> Iterator[str]:
    entries = [path for path in folder.iterdir() if path.name != ".DS_Store"]
    if links := [path.name for path in (folder, *entries) if path.is_symlink()]:
        yield f"{a_few(links)} is a link, and a record holds its own files."
    if extra := sorted({path.name for path in entries} - set(FILES)):
        yield f"A record on a board holds {a_few(FILES)} alone. Remove {a_few(extra)}."


def _membership(board: Board, record: Record, scores: pd.DataFrame) -> Iterator[str]:
    far = {each.name: each.hash for each in record.far}
    yield from board.differences(record.protocol)
    renamable = record.schema_version == 1 and record.dataset.copy_kind == "own"
    if record.dataset.name != board.dataset_name and not renamable:
        yield f"Its dataset is {record.dataset.name}, and the board's is {board.dataset_name}."
    if record.task.hash != board.task.hash:
        yield f"The ids, labels or groups differ from the board's {board.settings.dataset}."
    if far != board.task.far_hashes:
        yield f"The far sets, or their ids, differ from the board's ({a_few(board.task.far)})."
    if not record.detector.calibrated:
        yield FIXED_THRESHOLD
    if record.folder.resolve().name != record.name:
        yield f"Its folder must be named {record.name}."
    if record.task.hash == board.task.hash and record.task.model_dump() != board.task.description:
        yield "Its classes or counts are not those of the board's task file."
    both = scores[IDENTITY].merge(board.scored[IDENTITY], "outer", indicator="side")
    for side, what in (("right_only", "missing or altered"), ("left_only", "not in the task")):
        if len(ids := both["id"][both["side"] == side]):
            yield f"Against the board's task file, {len(ids):,} rows are {what}: {a_few(ids, 3)}."


def _check(folder: Path, board: Board | None, cached: bool) -> BoardRecord:
    if board is None:
        return BoardRecord(**vars(verify_record(folder, cached)), board=None)
    refuse([f"{folder}: {problem}" for problem in _files(folder)] if folder.is_dir() else [])
    verified = verify_record(folder, cached, functools.partial(_membership, board))
    return BoardRecord(**vars(verified), board=board)


def _folder(place: Place) -> Path:
    path = place.folder if isinstance(place, Record) else Path(place).expanduser()
    if not path.exists():
        raise OsrbenchError(f"There is no file or folder {path}.")
    return path.parent if path.name in (*FILES, SETTINGS) else path


def _board_around(folder: Path) -> Path | None:
    around = (Path(os.path.abspath(folder)), *Path(os.path.abspath(folder)).parents)
    return next((path for path in around if (path / SETTINGS).exists()), None)


def _search(root: Path) -> Iterator[Path]:
    """Boards and records. All in a board's records folder counts, so a broken one cannot hide."""
    for name, folders, files in os.walk(root):
        folder = Path(name)
        visible = sorted(entry for entry in (*folders, *files) if not entry.startswith("."))
        folders[:] = [entry for entry in visible if entry in folders]  # drafts are hidden
        if folder.name == RECORDS and (folder.parent / SETTINGS).exists():
            folders.clear()
            yield from (folder / entry for entry in visible)
        elif {SETTINGS, *FILES} & set(files):
            yield folder


def check_all(places: Places, cached: bool = False) -> Iterator[BoardRecord]:
    """Each record that passes. At the end, one error names every problem."""
    roots = [_folder(p) for p in ([places] if isinstance(places, Place) else places)]
    found = {os.path.abspath(folder): folder for root in roots for folder in _search(root)}
    if not found:
        raise OsrbenchError(f"There is no record or board in {a_few(roots)}.")
    boards, problems = dict[Path, Board](), list[str]()
    for absolute, folder in progress(found.items(), "Verifying"):
        with collecting(problems):
            if (home := _board_around(folder)) and home not in boards:
                boards[home] = load_board(home)
            if home != Path(absolute):
                yield _check(folder, boards[home] if home else None, cached)
    refuse(problems)


def verify(places: Places) -> dict[Path, Path | None]:
    """Check every record in these folders, and raise `OsrbenchError` if any fails.

    Returns each record's folder, with that of the board whose task it was checked against.
    """
    return {c.record.folder: c.board.folder if c.board else None for c in check_all(places)}


def one_record(place: Place) -> VerifiedRecord:
    found = list(check_all(place, cached=True))
    if len(found) != 1:
        raise OsrbenchError(f"{place} holds {len(found):,} records. Name one.")
    return found[0]


def compare(first: Place, second: Place) -> dict[str, Difference]:
    """Every metric of the first record less the second's. A far set counts if both have it."""
    return differences(one_record(first), one_record(second))
