"""Where a file is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Download:
    """One file of a dataset. `urls` are mirrors; `checksum` is `sha256:<hex>` or `md5:<hex>`."""

    name: str
    urls: tuple[str, ...]
    size: int | None = None
    checksum: str | None = None


def manual_steps(files: Sequence[Download], folder: Path) -> str:
    wanted = [f"  {f.name}  {f.urls[0]}" for f in files if not (folder / f.name).exists()]
    return "\n".join([f"Fetch these files manually and put them in {folder}:", *wanted])
