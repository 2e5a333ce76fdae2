"""Content hashes."""

import hashlib
import json
from pathlib import Path
from typing import Any


def plain(value: object) -> Any:
    """JSON values, with numpy's numbers and arrays turned into Python's."""
    return json.loads(json.dumps(value, default=lambda item: item.tolist(), allow_nan=False))


def digest(*parts: object) -> str:
    """The SHA-256 of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def file_digests(folder: Path) -> dict[str, str]:
    """The SHA-256 of every file below a folder, by relative path and in that order."""
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    return {file.relative_to(folder).as_posix(): file_digest(file) for file in files}


def stamp(path: Path) -> tuple[str, int, int, int]:
    """What changes whenever a file does. The status time catches a restored modification time."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
