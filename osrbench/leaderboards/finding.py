"""Find the records, boards and suites under some paths."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from osrbench.errors import OsrbenchError, a_few, refuse
from osrbench.leaderboards.board import RECORDS, SETTINGS, TASK
from osrbench.leaderboards.suite import SUITE, Suite, load_suite
from osrbench.records.schema import Record
from osrbench.records.store import FILES
from osrbench.storage.paths import expanded

Place = str | Path | Record
Places = Place | Sequence[Place]
LINK = "{} is a link, and boards and records hold their own files. Put a copy in its place."


@dataclass(frozen=True)
class Found:
    records: dict[Path | None, list[Path]]
    """The folders of the records, by the folder of the board that they lie in."""
    suites: list[Suite]


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(expanded(path)))


def _folder(place: Place) -> Path:
    path = place.folder if isinstance(place, Record) else expanded(place)
    if not path.exists():
        raise OsrbenchError(f"There is no file or folder {path}.")
    return path.parent if path.name in (*FILES, SETTINGS, SUITE) else path


def _is_board(folder: Path) -> bool:
    return os.path.lexists(folder / SETTINGS) or (
        os.path.lexists(folder / TASK) and os.path.lexists(folder / RECORDS)
    )


def _search(root: Path, seen: set[Path]) -> Iterator[Path]:
    """All in a board's records folder counts, so a broken record cannot hide."""
    for name, folders, files in os.walk(root):
        folder = Path(name)
        visible = sorted(entry for entry in (*folders, *files) if not entry.startswith("."))
        folders[:] = sorted(entry for entry in folders if not entry.startswith("."))  # drafts
        if folder.name == RECORDS and _is_board(folder.parent):
            folders.clear()
            yield from (folder / entry for entry in visible)
        elif {SUITE, *FILES} & set(files) or _is_board(folder):
            yield folder
        for link in filter(Path.is_symlink, map(folder.joinpath, folders)):
            if (target := link.resolve()) not in seen:
                seen.add(target)
                refuse([LINK.format(link)] * any(_search(link, seen)))


def find(places: Places) -> Found:
    roots = [_folder(p) for p in ([places] if isinstance(places, Place) else places)]
    found = {absolute(folder): folder for root in roots for folder in _search(root, set())}
    if not found:
        raise OsrbenchError(f"There is no record or board in {a_few(roots)}.")
    records: dict[Path | None, list[Path]] = {}
    suites = []
    for path, folder in found.items():
        home = next(filter(_is_board, (path, *path.parents)), None)
        if home is None and os.path.lexists(path / SUITE):
            suites.append(load_suite(path))
        else:
            records.setdefault(home, []).extend([folder] * (home != path))
    return Found(records, suites)


def refuse_links(board: Path) -> None:
    """What a link leads to is no part of a clone, and a search would pass it by."""
    inside = (
        os.path.join(folder, name)
        for folder, folders, files in os.walk(board)
        for name in (*folders, *files)
    )
    refuse([LINK.format(path) for path in inside if os.path.islink(path)])
    if (board / RECORDS).is_file():
        raise OsrbenchError(f"{board / RECORDS} must be a folder.")
