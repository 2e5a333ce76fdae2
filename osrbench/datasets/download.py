"""Downloads with resume, checksums and mirrors."""

import time
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import httpx
from rich.progress import DownloadColumn, TransferSpeedColumn

from osrbench.console import bar, say
from osrbench.datasets import archives
from osrbench.datasets.source import Download, manual_steps
from osrbench.errors import OsrbenchError
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest

FRUITLESS_TRIES = 3
RETRY_SECONDS = 1.0


class _Unusable(Exception):
    """This address did not deliver the file."""


def _transfer(client: httpx.Client, url: str, file: Download, part: Path) -> None:
    """Append the rest of the file. Always ask `url`: its redirects are short-lived."""
    start = part.stat().st_size if part.exists() else 0
    with client.stream("GET", url, headers={"Range": f"bytes={start}-"} if start else {}) as reply:
        if reply.status_code == 416:
            return  # nothing is left to send; the checks decide whether that is true
        if reply.status_code not in (200, 206):
            raise _Unusable(f"HTTP {reply.status_code}")
        if "html" in reply.headers.get("Content-Type", ""):
            raise _Unusable("a web page in place of the file")
        with (
            part.open("ab" if reply.status_code == 206 else "wb") as out,
            bar(DownloadColumn(), TransferSpeedColumn()) as display,
        ):
            task = display.add_task(file.name, total=file.size, completed=out.tell())
            for chunk in reply.iter_bytes():
                out.write(chunk)
                display.advance(task, len(chunk))
                if file.size and out.tell() > file.size:
                    return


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


def _receive(client: httpx.Client, url: str, file: Download, part: Path) -> None:
    """Transfer until the server is done, trying again for as long as that gains bytes."""
    most = fruitless = 0
    found = part.stat().st_size if part.exists() else 0
    while True:
        try:
            return _transfer(client, url, file, part)
        except httpx.HTTPError as error:
            size = part.stat().st_size if part.exists() else 0
            fruitless = 0 if size > most else fruitless + 1
            most = max(most, size)
            if fruitless == FRUITLESS_TRIES:
                # A lost network leaves a start worth resuming; a host that cuts the body does not.
                if isinstance(error, httpx.RemoteProtocolError) and not found:
                    part.unlink(missing_ok=True)
                raise _Unusable(str(error) or type(error).__name__) from None
            time.sleep(RETRY_SECONDS * fruitless)


def _fetch_from(client: httpx.Client, url: str, file: Download, folder: Path) -> None:
    part = folder / f".{file.name}.part"
    inherited = part.exists()
    _receive(client, url, file, part)
    fault = _fault(file, part) if part.exists() else "an empty reply"
    if fault is None:
        part.replace(folder / file.name)
        return
    part.unlink(missing_ok=True)
    if not inherited:
        raise _Unusable(fault)
    _fetch_from(client, url, file, folder)  # the earlier start may have been the bad part


def _fetch(client: httpx.Client, file: Download, folder: Path) -> bool:
    for url in file.urls:
        try:
            if not (folder / file.name).exists():
                _fetch_from(client, url, file, folder)
            return True
        except _Unusable as reason:
            say(f"{url} failed: {reason}")
    return False


def download(sources: Sequence[Sequence[Download]], folder: Path) -> None:
    """Fetch every file of the first source that can deliver them all."""
    folder.mkdir(parents=True, exist_ok=True)
    # Some hosts refuse Python's default agents. Byte ranges need the body as stored.
    headers = {"User-Agent": f"osrbench/{version('osrbench')}", "Accept-Encoding": "identity"}
    with (
        cache.locked(cache.entry("download", digest(str(folder.resolve())))),
        httpx.Client(headers=headers, follow_redirects=True, timeout=60) as client,
    ):
        if not any(all(_fetch(client, file, folder) for file in files) for files in sources):
            raise OsrbenchError(f"The download failed. {manual_steps(sources[0], folder)}")
