"""Writes that happen whole or not at all."""

import glob
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.tmp")


def write_file(path: Path, *chunks: bytes) -> None:
    draft = _beside(path)
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def write_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` once the block succeeds."""
    draft, old = _beside(path), _beside(path)
    draft.mkdir()
    try:
        yield draft
        if path.exists():
            path.rename(old)
        draft.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def discard_drafts(path: Path) -> None:
    """Remove what killed runs left of `path`. Call it only while no other run can write that."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        shutil.rmtree(draft, ignore_errors=True)


def unwritable(folder: Path) -> list[str]:
    """Why nothing can be written in `folder`, found by trying."""
    try:
        existing = next(p for p in (folder, *folder.absolute().parents) if p.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        return [f"Cannot write to {folder} ({error.strerror}). Choose another folder with --out."]
    return []
