"""Unpack zip, tar and gzip files into the cache, within limits."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from osrbench.console import say
from osrbench.errors import OsrbenchError
from osrbench.storage import cache
from osrbench.storage.hashing import digest, stamp

SUFFIXES = (".zip", ".tgz", ".tar", ".gz")
MAX_EXPANSION = 20
ALWAYS_ALLOWED_BYTES = 100_000_000
MAX_MEMBERS = 1_000_000
DAMAGED = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def allowance(archive: Path) -> int:
    """The most bytes that it may expand to."""
    return max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * archive.stat().st_size)


def too_large(archive: Path) -> OsrbenchError:
    return OsrbenchError(
        f"{archive} expands to over {MAX_EXPANSION} times its size or {MAX_MEMBERS:,} files. "
        "If you trust it, store its content uncompressed."
    )


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    """The name and content of each regular file. Links and devices are passed over."""
    name = archive.name.lower()
    if name.endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, zipped.open(info)
    elif name.endswith((".tgz", ".tar", ".tar.gz")):
        with tarfile.open(archive) as tarred:
            for member in tarred:
                if member.isfile() and (content := tarred.extractfile(member)):
                    yield member.name, content
    else:
        with gzip.open(archive) as stream:
            yield archive.stem, stream


def _extract(archive: Path, folder: Path) -> None:
    say(f"Unpacking {archive.name} into the cache.")
    room = allowance(archive)
    for count, (name, content) in enumerate(_members(archive), 1):
        inside = PureWindowsPath(name)  # reads both kinds of separator, and drive letters
        if inside.anchor or ".." in inside.parts:
            raise OsrbenchError(f"{archive} is refused: {name!r} points outside its folder.")
        if count > MAX_MEMBERS:
            raise too_large(archive)
        target = folder.joinpath(*inside.parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        with content, target.open("wb") as file:
            while chunk := content.read(1 << 20):
                if (room := room - len(chunk)) < 0:
                    raise too_large(archive)
                file.write(chunk)


def unpack(archive: Path) -> Path:
    """A folder in the cache with the archive's files."""
    try:
        return cache.folder(
            "unpacked",
            digest(stamp(archive.absolute())),
            lambda folder: _extract(archive, folder),
            sign=stamp,  # hashing gigabytes on every run would cost more than the run
        )
    except DAMAGED as error:
        raise OsrbenchError(f"{archive} is damaged ({error}). Delete it and try again.") from None
