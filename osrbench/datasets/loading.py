"""From a dataset's name or path to its manifest."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from osrbench.contracts import registry
from osrbench.contracts.dataset import Dataset
from osrbench.contracts.request import DatasetSpec
from osrbench.datasets import releases
from osrbench.datasets.arrays import Arrays
from osrbench.datasets.listing import Files, is_image, is_table, walk
from osrbench.datasets.manifest import Copy, Manifest, require_ids_and_labels
from osrbench.datasets.own import OwnData
from osrbench.datasets.own_folder import Folder
from osrbench.datasets.own_table import Table
from osrbench.datasets.paths import typed_path
from osrbench.datasets.spelling import class_names
from osrbench.errors import OsrbenchError, a_few


def resolve(spec: DatasetSpec) -> Dataset:
    """A dataset from a plugin, its name, or the path of a user's own data."""
    if not isinstance(spec, str | Path) or (
        isinstance(spec, str) and spec.partition(":")[0] in registry.installed("dataset")
    ):
        return registry.create(Dataset, spec)
    text, rest = os.path.expanduser(spec), []
    if not os.path.exists(text):
        text, *rest = re.split(r":(?=\s*[\w-]+\s*=)", text, maxsplit=1)
    path, options = Path(text), registry.parse_options("".join(rest))
    if not os.path.exists(path):
        if isinstance(spec, Path) or path.suffix or path.name != text:
            raise OsrbenchError(f"There is no file or folder {path}.")
        return registry.create(Dataset, spec)
    if path.is_dir():
        return Folder(**options).at(path)
    if path.suffix.lower() == ".npz":
        return Arrays(**options).at(path)
    if not is_table(path):
        raise OsrbenchError(f"Cannot read {path}. Give a folder, a .csv, an .xlsx or an .npz file.")
    images = options.pop("images", None)
    table = Table(**options).at(path)
    table.images = typed_path(images) if images else None
    return table


def _require_one_meaning(spec: DatasetSpec, copy: Path | None) -> None:
    """A dataset's name may also be that of a folder of images here, which is not its `copy`."""
    if not isinstance(spec, str) or not os.path.isdir(spec):
        return
    if not (copy and copy.resolve() == Path(spec).resolve()) and any(
        map(is_image, walk(Path(spec)))
    ):
        raise OsrbenchError(
            f"{spec} is ambiguous: it is both an installed dataset and a folder here. "
            f"Write ./{spec} for the folder, or {spec}: with the colon for the dataset."
        )


def _incomplete(name: str, absent: int, missing: Sequence[str]) -> str:
    which = f" ({a_few(missing)})" if missing else ""
    return (
        f"{name} lacks {absent:,} of its images{which}. "
        f"Complete the copy, or accept it with {name}:partial=true."
    )


def load_manifest(
    spec: DatasetSpec,
    data_dir: str | Path | None = None,
    *,
    far: bool = False,
    download: bool = True,
) -> Manifest:
    dataset = resolve(spec)
    copy: Copy
    if isinstance(dataset, Arrays):
        return dataset.manifest(far)
    if isinstance(dataset, OwnData):
        name, location, copy = dataset.name, dataset.location, "own"
        listed = dataset.samples(Files(location, []))
    else:
        name = registry.name_of(dataset)
        location = (
            releases.folder_of(dataset, Path(data_dir) if data_dir else None, far)
            if dataset.folder
            else Path()
        )
        _require_one_meaning(spec, location if dataset.folder else None)
        listed, files = releases.read_release(dataset, name, location, download)
        copy = "official" if releases.is_official(dataset, files) else "copy"
    require_ids_and_labels(name, listed)
    names = class_names({sample.label: f"{name}, {sample.id}" for sample in listed})
    listed = [s if names[s.label] == s.label else replace(s, label=names[s.label]) for s in listed]
    samples = [sample for sample in listed if sample.image is not None]
    missing = [sample.id for sample in listed if sample.image is None]
    if not samples:
        raise OsrbenchError(
            f"None of {name}'s images is in {location}. Looked for: {a_few(missing)}"
        )
    problems, own = [], copy == "own"
    if absent := max(dataset.size or 0, len(listed)) - len(samples):
        copy = "partial"
        problems += [] if dataset.partial else [_incomplete(name, absent, missing)]
    manifest = Manifest(dataset, name, copy, location, samples, missing, problems, own)
    if isinstance(dataset, OwnData):
        return replace(manifest, notes=dataset.notes, near_copies=dataset.near_copies)
    return manifest
