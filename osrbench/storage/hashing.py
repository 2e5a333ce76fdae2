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


def stamp(path: Path) -> tuple[str, int, int, int]:
    """What changes whenever a file does. The status time catches a restored modification time."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
