"""Downloads with resume, checksums and mirrors."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import httpx

from osrbench.console import say
from osrbench.datasets import archives
from osrbench.datasets.source import Download, manual_steps
from osrbench.datasets.transfer import Unusable, connect, receive
from osrbench.errors import OsrbenchError
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest

PLAIN_NAME = re.compile(r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]{0,199}")
CHECKSUM = re.compile(r"(md5|sha1|sha256|sha512):[0-9a-f]+")


def _check(file: Download) -> None:
    """A download may be described by a stranger's manifest."""
    if not PLAIN_NAME.fullmatch(file.name):
        raise OsrbenchError(f"Cannot download {file.name!r}: it is not a plain file name.")
    if not file.urls:
        raise OsrbenchError(f"Cannot download {file.name}: it has no address.")
    if file.checksum and not CHECKSUM.fullmatch(file.checksum):
        raise OsrbenchError(f"Cannot download {file.name}: its checksum is not 'sha256:<hex>'.")


def _part(file: Download, folder: Path) -> Path:
    return folder / f".{file.name}.part"


def _fault(file: Download, part: Path) -> str | None:
    if file.size and part.stat().st_size != file.size:
        return f"{part.stat().st_size:,} bytes in place of {file.size:,}"
    if file.checksum:
        algorithm, expected = file.checksum.split(":")
        return None if file_digest(part, algorithm) == expected else "a wrong checksum"
    if file.name.endswith(".zip"):
        try:
            with zipfile.ZipFile(part) as zipped:
                return "a damaged archive" if zipped.testzip() else None
        except archives.DAMAGED:
            return "a damaged archive"
    return None


def _fetch_from(client: httpx.Client, url: str, file: Download, folder: Path) -> None:
    part = _part(file, folder)
    if part.is_symlink():
        part.unlink()  # writing through it would change a file elsewhere
    inherited = part.exists()
    receive(client, url, file, part)
    fault = _fault(file, part) if part.exists() else "an empty reply"
    if fault is None:
        part.replace(folder / file.name)
        return
    part.unlink(missing_ok=True)
    if not inherited:
        raise Unusable(fault)
    _fetch_from(client, url, file, folder)  # the earlier start may have been the bad part


def _fetch(client: httpx.Client, file: Download, folder: Path) -> bool:
    for url in file.urls:
        try:
            if not (folder / file.name).exists():
                _fetch_from(client, url, file, folder)
            return True
        except Unusable as reason:
            say(f"{url} failed: {reason}")
    return False


def download(sources: Sequence[Sequence[Download]], folder: Path) -> None:
    """Fetch every file of the first source that can deliver them all."""
    wanted = [file for files in sources for file in files]
    for file in wanted:
        _check(file)
    folder.mkdir(parents=True, exist_ok=True)
    with cache.locked(cache.entry("download", digest(str(folder.resolve())))), connect() as client:
        if not any(all(_fetch(client, file, folder) for file in files) for files in sources):
            begun = any(_part(file, folder).exists() for file in wanted)
            resume = "What arrived is kept, and another try goes on from there. " if begun else ""
            raise OsrbenchError(f"The download failed. {resume}{manual_steps(sources[0], folder)}")
        for file in wanted:
            _part(file, folder).unlink(missing_ok=True)
