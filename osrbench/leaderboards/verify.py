"""Find the records under some paths, and check each against its board."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from osrbench.console import progress
from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.leaderboards.board import RECORDS, SETTINGS, Board, load_board
from osrbench.records.schema import Record
from osrbench.records.store import FILES
from osrbench.records.verify import VerifiedRecord, check

Place = str | Path | Record
Places = Place | Sequence[Place]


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


def check_all(places: Places, cached: bool = False) -> Iterator[VerifiedRecord]:
    """Each record that passes. At the end, one error names every problem."""
    roots = [_folder(p) for p in ([places] if isinstance(places, Place) else places)]
    found = {os.path.abspath(folder): folder for root in roots for folder in _search(root)}
    if not found:
        raise OsrbenchError(f"There is no record or board in {a_few(roots)}.")
    boards, problems = dict[Path, Board](), list[str]()
    for absolute, folder in progress(found.items(), "Verifying"):
        try:
            if (home := _board_around(folder)) and home not in boards:
                boards[home] = load_board(home)
            if home != Path(absolute):
                yield check(folder, boards[home] if home else None, cached)
        except OsrbenchError as error:
            problems += error.problems
    refuse(list(dict.fromkeys(problems)))


def verify(places: Places) -> dict[Path, Path | None]:
    """Check every record in these folders, and raise `OsrbenchError` if any fails.

    Returns each record's folder, with that of the board whose task it was checked against.
    """
    return {c.record.folder: c.board.folder if c.board else None for c in check_all(places)}
