"""Find a built-in dataset's files on this machine, and download its release if they are absent."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import platformdirs

from osrbench.console import say
from osrbench.contracts.dataset import Dataset, Sample
from osrbench.datasets import archives
from osrbench.datasets.listing import FileAbsent, Files, is_table
from osrbench.datasets.source import Download, manual_steps
from osrbench.errors import OsrbenchError
from osrbench.storage import cache
from osrbench.storage.hashing import digest, file_digest, stamp
from osrbench.storage.paths import expanded
lazy from osrbench.datasets.download import download


def _default_root() -> Path:
    return Path(os.environ.get("OSRBENCH_DATA") or platformdirs.user_data_dir("osrbench"))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _within(dataset: Dataset, root: Path) -> Path | None:
    """The dataset's folder, if `root` holds it or is it."""
    children = sorted(root.iterdir()) if root.is_dir() else []
    for child in children:
        if _plain(child.name) == _plain(dataset.folder) and child.is_dir():
            return child
    marked = any(fnmatch(c.name.lower(), m.lower()) for c in children for m in dataset.markers)
    named = _plain(root.name) == _plain(dataset.folder)
    return root if marked or named or _has_its_table(dataset, root, children) else None


def _has_its_table(dataset: Dataset, root: Path, children: Sequence[Path]) -> bool:
    if dataset.markers and (tables := [child for child in children if is_table(child)]):
        with suppress(OsrbenchError):
            return any(dataset.samples(Files(root, tables)))
    return False


def folder_of(dataset: Dataset, data_dir: Path | None, far: bool = False) -> Path:
    """Where its copy is, or will be. `data_dir` may be another dataset's own when this is far."""
    roots = [data_dir] if data_dir else []
    roots = [expanded(root).absolute() for root in [*roots, _default_root()]]
    found = (_within(dataset, root) for root in (roots if far else roots[:1]))
    return next(filter(None, found), roots[-1 if far else 0] / dataset.folder)


def _read(dataset: Dataset, files: Files) -> tuple[list[Sample], Files]:
    """Archives are opened only if the loose files fall short."""
    packed = any(archives.is_archive(path) for path in files.paths)
    try:
        samples = list(dataset.samples(files))
        if not packed or is_complete(dataset, samples):
            return samples, files
    except FileAbsent:
        if not packed:
            raise
    files = files.unpacked()
    return list(dataset.samples(files)), files


def is_complete(dataset: Dataset, samples: Sequence[Sample]) -> bool:
    return len(samples) >= (dataset.size or 1) and all(s.image is not None for s in samples)


def _download(dataset: Dataset, name: str, folder: Path) -> None:
    if os.environ.get("OSRBENCH_OFFLINE", "") not in ("", "0"):
        raise OsrbenchError(
            f"{name} is not in {folder}, and OSRBENCH_OFFLINE forbids downloads. Point --data-dir "
            f"at a copy. {manual_steps(dataset.sources[0], folder)}"
        )
    sizes = [file.size or 0 for file in dataset.sources[0]]
    size = f"{sum(sizes) / 1e6:,.0f} MB" if all(sizes) else "size not published"
    say(f"Downloading {name} ({size}) to {folder}.\nLicence: {dataset.licence}.")
    say(f"Cite: {dataset.citation}")
    download(dataset.sources, folder)


def read_release(
    dataset: Dataset, name: str, folder: Path, download: bool
) -> tuple[list[Sample], Files]:
    """The samples of the copy in `folder`. One that the user unpacked is never added to."""
    files = Files.under(folder) if dataset.folder else Files(folder, [])
    if dataset.sources and not (download or files.paths):
        raise OsrbenchError(f"{name} is not in {folder}. Get it with: osrbench data fetch {name}")
    present = {path.name for path in files.paths}
    delivered = any(all(file.name in present for file in source) for source in dataset.sources)
    may_download = download and dataset.sources and not delivered and not files.images
    try:
        samples, found = _read(dataset, files)
        accepted = dataset.partial and any(sample.image is not None for sample in samples)
        if not may_download or accepted or is_complete(dataset, samples):
            return samples, found
    except FileAbsent as error:
        if not may_download:
            raise OsrbenchError(f"{error} Add it, or point --data-dir at a whole copy.") from None
    _download(dataset, name, folder)
    return _read(dataset, Files.under(folder))


def _matches(file: Download, files: Files) -> bool:
    path = next((path for path in files.paths if path.name == file.name), None)
    if path is None or file.checksum is None:
        return False
    algorithm, expected = file.checksum.split(":")
    key = digest(stamp(path), algorithm)
    return cache.value("digests", key, lambda: file_digest(path, algorithm)) == expected


def is_official(dataset: Dataset, files: Files) -> bool:
    """Whether everything comes from files with the published checksums."""
    if not dataset.sources:
        return not dataset.folder
    checked = any(all(_matches(file, files) for file in source) for source in dataset.sources)
    return checked and not Files.under(files.folder).images  # loose images are read first
