"""The disposable cache.

An entry is a folder `<kind>/<key>`, and its key is a hash of all that determines it. Everything
is written atomically with a checksum, and whatever fails its checksum is computed again.
"""

import json
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy
from filelock import FileLock, Timeout

from osrbench.console import say
from osrbench.errors import OsrbenchError
from osrbench.storage import atomic
from osrbench.storage.hashing import file_digest
from osrbench.storage.paths import expanded

DEFAULT_LIMIT_GB = 50

_writes = 0


def root() -> Path:
    """A sub-folder of our own, so that clearing never touches the user's other files."""
    base = os.environ.get("OSRBENCH_CACHE") or platformdirs.user_cache_dir("osrbench")
    return expanded(base).absolute() / "osrbench-entries"


def entry(kind: str, key: str) -> Path:
    """Where an entry lives. Asking counts as a use."""
    path = root() / kind / key[:32]
    with suppress(OSError):
        os.utime(path)
    return path


def read(path: Path) -> bytes | None:
    """What `write` stored, or None if it is absent or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    data = stored[:-4]
    return data if data and stored[-4:] == zlib.crc32(data).to_bytes(4) else None


def write(path: Path, data: bytes) -> None:
    global _writes
    _writes += 1
    atomic.write_file(path, data, zlib.crc32(data).to_bytes(4))


def _lock(path: Path) -> FileLock:
    (root() / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(root() / "locks" / f"{path.parent.name}-{path.name}.lock")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs away from an entry, waiting for one that is there first."""
    lock = _lock(path)
    try:
        lock.acquire(timeout=3)
    except Timeout:
        say("Waiting for another run that is doing the same work.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _bytes(kind: str, key: str, name: str, compute: Callable[[], bytes]) -> bytes:
    path = entry(kind, key) / name
    if (data := read(path)) is None:
        with locked(path.parent):
            if (data := read(path)) is None:
                write(path, data := compute())
    return data


def value[T](kind: str, key: str, compute: Callable[[], T]) -> T:
    """A cached JSON value."""
    stored: T = json.loads(_bytes(kind, key, "value", lambda: json.dumps(compute()).encode()))
    return stored


def arrays(
    kind: str, key: str, compute: Callable[[], Mapping[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Cached named arrays."""

    def encode() -> bytes:
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in compute().items()})

    return safetensors.numpy.load(_bytes(kind, key, "arrays", encode))


def folder(
    kind: str, key: str, fill: Callable[[Path], None], sign: Callable[[Path], Any] = file_digest
) -> Path:
    """A cached folder of files. `sign` gives a value that changes when a file is damaged."""
    path = entry(kind, key)
    content, listing = path / "content", path / "listing"

    def signatures() -> bytes:
        files = sorted(file for file in content.rglob("*") if file.is_file())
        return json.dumps([(str(f.relative_to(content)), sign(f)) for f in files]).encode()

    with locked(path):
        if read(listing) != signatures():
            shutil.rmtree(path, ignore_errors=True)
            with atomic.write_folder(content) as draft:
                fill(draft)
            write(listing, signatures())
    return content


def _sizes() -> dict[Path, int]:
    """The bytes in each entry, least recently used first."""
    found = []
    for path in root().glob("*/*/"):
        with suppress(FileNotFoundError):  # another run may remove it meanwhile
            size = sum(file.stat().st_size for file in path.rglob("*"))
            found.append((path.stat().st_mtime, path, size))
    return {path: size for _, path, size in sorted(found)}


def cache_usage() -> dict[str, int]:
    """The bytes cached, by kind."""
    totals: dict[str, int] = {}
    for path, size in _sizes().items():
        totals[path.parent.name] = totals.get(path.parent.name, 0) + size
    return totals


def limit() -> float:
    """The most bytes to keep."""
    text = os.environ.get("OSRBENCH_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return float(text) * 1e9
    except ValueError:
        raise OsrbenchError(f"OSRBENCH_CACHE_GB must be a number, not {text!r}.") from None


def prune(keep_bytes: float) -> None:
    """Remove the least recently used entries that no run is writing, down to `keep_bytes`."""
    sizes = _sizes()
    total = sum(sizes.values())
    for path, size in sizes.items():
        if total <= keep_bytes:
            break
        with suppress(Timeout), _lock(path).acquire(timeout=0):
            shutil.rmtree(path, ignore_errors=True)
            total -= size


@contextmanager
def bounded() -> Iterator[None]:
    """Prune to the limit afterwards, if the block wrote to the cache. Pruning lists all of it."""
    most, before = limit(), _writes
    try:
        yield
    finally:
        if _writes != before and sys.exc_info()[0] is not KeyboardInterrupt:
            prune(most)


def clear_cache() -> None:
    """Empty the cache. Records and datasets are not part of it."""
    prune(-1)
