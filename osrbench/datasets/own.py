"""A user's own data: a folder of classes, a CSV manifest, or an .npz of model outputs."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from osrbench.contracts.dataset import Dataset, Sample
from osrbench.datasets.listing import Files, is_image, walk
from osrbench.datasets.tables import column_name, read_table
from osrbench.errors import OsrbenchError, a_few, suggest

PARTS = {
    **{"train": "train", "training": "train", "test": "test", "testing": "test"},
    **{"validation": "validation", "val": "validation", "valid": "validation"},
}


def part_named(text: str, where: str) -> str:
    if text.strip().lower() not in PARTS:
        raise OsrbenchError(f"{where}: the split is {text!r}. Write train, validation or test.")
    return PARTS[text.strip().lower()]


def relative_ids(paths: list[Path]) -> list[str]:
    """Paths below their common folder, since records hold no absolute path."""
    common = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(common).as_posix() for path in paths]


def _composed(text: str) -> str:
    """macOS stores an accented letter as two characters."""
    return unicodedata.normalize("NFC", text)


class OwnData(Dataset):
    licence = "the user's own"

    _path: Path

    @property
    def path(self) -> Path:
        return self._path

    def at(self, path: Path) -> OwnData:
        """The path is no option, since records hold no paths."""
        self._path = Path(os.path.abspath(path))
        return self


class Folder(OwnData):
    """One sub-folder a class, optionally below train, validation and test."""

    def samples(self, files: Files) -> Iterator[Sample]:
        images = {p: p.relative_to(self.path).parts for p in walk(self.path) if is_image(p)}
        if not images:
            raise OsrbenchError(f"There are no images in {self.path}.")
        split = all(len(parts) > 2 and parts[0].lower() in PARTS for parts in images.values())
        loose = [parts[0] for parts in images.values() if len(parts) == 1]
        if loose and len(loose) < len(images):
            raise OsrbenchError(
                f"{self.path} has images outside its class folders: {a_few(loose)}. Move them."
            )
        if not split and "train" in {parts[0].lower() for parts in images.values() if parts[2:]}:
            raise OsrbenchError(
                f"{self.path} has a train folder beside others. Use either CLASS/image, or "
                "PART/CLASS/image with train, validation and test as the only parts."
            )
        for path, parts in images.items():
            label = self.path.name if loose else parts[split]
            part = PARTS[parts[0].lower()] if split else None
            yield Sample(_composed("/".join(parts)), _composed(label), path, split=part)


class Table(OwnData):
    """Columns path and label, and optionally group and split."""

    breakdown: str | None = None
    """A column to keep in the record, by which reports break the figures down."""

    def samples(self, files: Files) -> Iterator[Sample]:
        rows = read_table(self.path, ["path", "label"], ["group", "split"])
        if self.breakdown:
            self.breakdowns = [column := column_name(self.breakdown)]
            if column not in rows[0]:
                raise OsrbenchError(f"There is no column {column!r}. {suggest(column, rows[0])}")
        paths = [Path(os.path.normpath(self.path.parent / _typed_path(r["path"]))) for r in rows]
        first: dict[Path, str] = {}
        spellings: dict[str, tuple[str, str]] = {}
        for row, path, name in zip(rows, paths, relative_ids(paths), strict=True):
            if first.setdefault(path, row.where) != row.where:
                raise OsrbenchError(f"{row.where}: {row['path']} is also in {first[path]}.")
            label = " ".join(row["label"].split())  # a no-break space looks like any other
            other, where = spellings.setdefault(label.casefold(), (label, row.where))
            if other != label:
                raise OsrbenchError(
                    f"{row.where}: {label!r} differs only in case from {other!r} in {where}. "
                    "Spell them alike, or rename one if they are two classes."
                )
            forms = (path, Path(unicodedata.normalize("NFD", str(path))))
            yield Sample(
                name,
                label,
                next((form for form in forms if form.is_file()), None),
                row.get("group"),
                part_named(row["split"], row.where) if "split" in row else None,
                row,
            )


def _typed_path(text: str) -> str:
    return os.path.expanduser(text.replace("\\", "/"))
