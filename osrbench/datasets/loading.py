"""From a dataset's name or path to its manifest."""

from collections.abc import Sequence
from pathlib import Path

from osrbench.contracts import registry
from osrbench.contracts.dataset import Dataset
from osrbench.contracts.request import DatasetSpec
from osrbench.datasets import releases
from osrbench.datasets.arrays import Arrays
from osrbench.datasets.listing import Files
from osrbench.datasets.manifest import Copy, Manifest, require_ids_and_labels
from osrbench.datasets.own import Folder, OwnData, Table
from osrbench.errors import OsrbenchError, a_few

READERS: dict[str, type[OwnData]] = {".csv": Table, ".tsv": Table, ".txt": Table, ".npz": Arrays}


def resolve(spec: DatasetSpec) -> Dataset:
    """A dataset from a plugin, its name, or the path of a user's own data."""
    if not isinstance(spec, str | Path) or (
        isinstance(spec, str) and spec.partition(":")[0] in registry.installed("dataset")
    ):
        return registry.create(Dataset, spec)
    text, options = str(spec), ""
    if "=" in text.rpartition(":")[2] and not Path(text).expanduser().exists():
        text, _, options = text.rpartition(":")
    path = Path(text).expanduser()
    if not path.exists():
        if isinstance(spec, Path) or path.suffix or path.name != text:
            raise OsrbenchError(f"There is no file or folder {path}.")
        return registry.create(Dataset, spec)
    reader = Folder if path.is_dir() else READERS.get(path.suffix.lower())
    if reader is None:
        raise OsrbenchError(f"Cannot read {path}. Give a folder, a .csv file or an .npz file.")
    return reader(**registry.parse_options(options)).at(path)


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
        return dataset.manifest()
    if isinstance(dataset, OwnData):
        name, location, copy = dataset.path.name, dataset.path, "own"
        listed = list(dataset.samples(Files(location, [])))
    else:
        name = registry.name_of(dataset)
        location = (
            releases.folder_of(dataset, Path(data_dir) if data_dir else None, far)
            if dataset.folder
            else Path()
        )
        listed, files = releases.read_release(dataset, name, location, download)
        copy = "official" if releases.is_official(dataset, files) else "copy"
    samples = [sample for sample in listed if sample.image is not None]
    missing = [sample.id for sample in listed if sample.image is None]
    if not samples:
        raise OsrbenchError(
            f"None of {name}'s images is in {location}. Looked for: {a_few(missing)}"
        )
    require_ids_and_labels(name, listed)
    problems, own = [], copy == "own"
    if absent := max(dataset.size or 0, len(listed)) - len(samples):
        copy = "partial"
        problems += [] if dataset.partial else [_incomplete(name, absent, missing)]
    return Manifest(dataset, name, copy, location, samples, missing, problems, own)
