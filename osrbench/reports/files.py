"""Read records, and write pages and plots such that no other file or dataset is harmed."""

import hashlib
import itertools
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from osrbench.contracts.dataset import Dataset
from osrbench.datasets.listing import is_image
from osrbench.datasets.releases import folder_of
from osrbench.errors import refuse
from osrbench.records.schema import Record
from osrbench.records.verify import VerifiedRecord, verify_record
from osrbench.reports import wording
from osrbench.storage import atomic, cache
from osrbench.storage.outputs import misplaced
from osrbench.storage.paths import expanded

COMMENTS = {".pdf": "\n% {}\n", ".csv": ""}
"""Where a comment is not written as in XML. A CSV file has none, and so is never replaced."""
SAMPLED = 20
"""How many of a record's samples, or of a folder's files, are looked at."""


def verified(record: Record | str | Path) -> VerifiedRecord:
    """Nothing is shown that does not follow from the record's scores."""
    with cache.bounded():
        folder = record.folder if isinstance(record, Record) else expanded(record)
        return verify_record(folder, "cached")


def _seal(path: Path, content: bytes) -> bytes:
    """A last line that readers skip. It holds a hash, so an edited file is no longer ours."""
    line = COMMENTS.get(path.suffix.lower(), "\n<!-- {} -->\n")
    return line.format(f"Written by osrbench: {hashlib.sha256(content).hexdigest()}").encode()


def _is_ours(path: Path) -> bool:
    if not path.is_file() or not (size := len(_seal(path, b""))):
        return False
    data = path.read_bytes()
    return data[-size:] == _seal(path, data[:-size])


def _inside(folder: Path) -> Iterator[Path]:
    names = sorted(os.listdir(folder)) if folder.is_dir() and os.access(folder, os.R_OK) else []
    return (folder / name for name in names if not name.startswith("."))


def _is_a_class(folder: Path) -> bool:
    files = list(itertools.islice(_inside(folder), SAMPLED))
    return sum(map(is_image, files)) > len(files) / 2 and not any(map(_is_ours, files))


def _holds_classes(folder: Path) -> bool:
    """Whether it has several sub-folders, and all of them are full of someone's images."""
    folders = [path for path in _inside(folder) if path.is_dir() and any(_inside(path))]
    return len(folders) > 1 and all(map(_is_a_class, folders[:SAMPLED]))


def _datasets(folder: Path, records: Sequence[VerifiedRecord]) -> Iterator[Path]:
    """A record does not say where its images lie, so they are looked for around the output."""
    yield from filter(_holds_classes, (folder, folder.parent))
    for each in records:
        plugin = wording.installed("dataset", each.record.dataset)
        if plugin and issubclass(plugin, Dataset) and plugin.folder:
            yield folder_of(plugin(), None)
    for each, root in itertools.product(records, (folder, *folder.parents)):
        ids = each.scores["id"].iloc[:: len(each.scores) // SAMPLED + 1]
        for file in (root / name for name in ids):
            if is_image(file) and os.path.isfile(file):
                yield root if root.name == each.record.dataset.name else file.parent


def _is_replaceable(path: Path, content: bytes) -> bool:
    return (
        not os.path.lexists(path)
        or _is_ours(path)
        or (path.is_file() and path.read_bytes() == content)
    )


def write(
    files: Mapping[Path, bytes], records: Sequence[VerifiedRecord], datasets: Collection[Path] = ()
) -> None:
    """All of them, or none if any is in the wrong place or would replace someone's work."""
    for folder, path in {Path(os.path.realpath(path.parent)): path for path in files}.items():
        refuse(misplaced(path, sorted({*datasets, *_datasets(folder, records)})))
        refuse(atomic.unwritable(path.parent))
    others = [path for path, content in files.items() if not _is_replaceable(path, content)]
    refuse(
        [
            f"{path} exists, and may hold your own work. Move it, or choose another name."
            for path in others
        ]
    )
    for path, content in files.items():
        atomic.write_file(path, content, _seal(path, content))
