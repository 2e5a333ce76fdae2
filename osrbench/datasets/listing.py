"""The files of a local copy, found by name whatever its layout."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

import numpy as np

from osrbench.datasets import archives, decode
from osrbench.datasets.tables import TABLES, find_sheet
from osrbench.errors import OsrbenchError
from osrbench.storage import cache
from osrbench.storage.hashing import digest, stamp

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".avif", ".pgm", ".ppm"}
)
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "__pycache__")
NESTING = 3


class FileAbsent(OsrbenchError):
    """A file that the dataset needs is not in the copy."""


def is_image(path: Path) -> bool:
    """By its name, so that a damaged one is reported, or else by its content."""
    return path.suffix.lower() in IMAGE_SUFFIXES or decode.is_image(path)


def _fail(error: OSError) -> None:
    raise error


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder`, in name order, without what operating systems leave around."""
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_fail):
        here = Path(parent)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in SYSTEM_FOLDERS
            and not ((here / name).is_symlink() and _leads_back(here / name))
        )
        yield from (here / name for name in sorted(names) if not name.startswith("."))


def _leads_back(link: Path) -> bool:
    return any(link.resolve() == parent.resolve() for parent in link.absolute().parents)


class Files:
    """The files of one copy of a dataset, at any depth and inside its archives."""

    def __init__(self, folder: Path, paths: Sequence[Path]) -> None:
        self.folder = folder
        self.paths = paths

    @classmethod
    def under(cls, folder: Path) -> Files:
        return cls(folder, list(walk(folder)) if folder.is_dir() else [])

    def unpacked(self) -> Files:
        """These files, and those in the archives among them."""
        paths = latest = list(self.paths)
        for _ in range(NESTING):
            latest = [p for a in latest if archives.is_archive(a) for p in walk(archives.unpack(a))]
            paths = paths + latest
        return Files(self.folder, paths)

    def find(self, *patterns: str) -> Path:
        """The file that matches the first pattern with a match, ignoring case."""
        for pattern in patterns:
            if found := [p for p in self.paths if fnmatch(p.name.lower(), pattern.lower())]:
                return _one(found)
        raise FileAbsent(f"There is no {patterns[0]} in {self.folder}.")

    def table(self, stem: str, columns: Sequence[str]) -> Path:
        """The table of this name in any format, or else the one that has these columns."""
        try:
            return self.find(*(stem + suffix for suffix in (TABLES[0], "", *TABLES[1:])))
        except FileAbsent:
            if found := [p for p in self.paths if is_table(p) and _has_columns(p, columns)]:
                return _one(found, "could both be the table")
            raise

    @cached_property
    def images(self) -> list[Path]:
        return [path for path in self.paths if is_image(path)]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.images:
            found[path.stem.lower()].append(path)
            if path.suffix:  # what follows a dot may be no extension
                found[path.name.lower()].append(path)
        return found

    def image(self, stem: str) -> Path | None:
        """The image with this name, in any format, or None."""
        found = self._by_stem.get(stem.lower())
        return _one(found) if found else None

    def named(self, path: Path) -> Path | None:
        """The image that a table calls so, with or without an extension, in any folder."""
        return self.image(path.name) or self.image(path.stem)

    def arrays(
        self, paths: Sequence[Path], read: Callable[[], Mapping[str, np.ndarray]]
    ) -> dict[str, np.ndarray]:
        """What `read` makes of these files, cached until one of them changes."""
        return cache.arrays("read", digest([stamp(path.absolute()) for path in paths]), read)


def is_table(path: Path) -> bool:
    """Spreadsheets keep a lock file whose name begins with ~$ beside an open workbook."""
    return path.suffix.lower() in TABLES and not path.name.startswith("~$")


def _has_columns(path: Path, columns: Sequence[str]) -> bool:
    try:
        return bool(find_sheet(path, [[column] for column in columns]))
    except OsrbenchError:
        return False


def _one(found: list[Path], clash: str = "have one name") -> Path:
    """Copies of one file are harmless. Different files under one name are ambiguous."""
    first = found[0]
    for other in found[1:]:
        if not filecmp.cmp(first, other):
            raise OsrbenchError(
                f"{first} and {other} {clash}, and their content differs. "
                "Remove one, or point --data-dir at a single copy."
            )
    return first
