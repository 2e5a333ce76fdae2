"""A user's table of images and their classes."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from osrbench.datasets.listing import Files
from osrbench.datasets.own import Item, OwnData
from osrbench.datasets.paths import relative_ids, typed_path
from osrbench.datasets.tables import NoSuchColumn, Sheet, column_name, find_sheet
from osrbench.errors import OsrbenchError, a_few

USUAL_NAMES = {
    "path": (
        *("path", "filepath", "file_path", "image_path", "img_path", "filename", "file_name"),
        *("file", "image", "img", "image_name", "image_file", "image_id", "img_id"),
    ),
    "label": ("label", "labels", "class", "class_name", "category", "target", "diagnosis", "dx"),
}


def column_for(role: str, choices: Sequence[str], sheet: Sheet, dataset: str) -> str:
    """The one column that can be the path, or the label."""
    found = [name for name in choices if name in sheet.names]
    if len(found) > 1 and role not in found:
        raise OsrbenchError(
            f"{sheet.path}: the {role} could be in {a_few(found)}. "
            f"Say which, as in {dataset}:{role}={found[0]}."
        )
    return found[0]


def file_at(path: Path) -> Path | None:
    """The file, however its system stores accents."""
    text = os.path.normpath(path)
    forms = (text, unicodedata.normalize("NFD", text))
    return next((Path(form) for form in forms if os.path.isfile(form)), None)


class Listed(OwnData):
    """Data whose images a table may list."""

    path: str | None = None
    """The column that names the images."""
    label: str | None = None
    """The column of their classes."""

    def names_for(self, role: str) -> Sequence[str]:
        return [column_name(given)] if (given := getattr(self, role)) else USUAL_NAMES[role]


class Table(Listed):
    """Columns of paths and labels, and optionally of groups and a split."""

    images: Path | None
    """Where images are found by name. It is no option, since records hold no paths."""

    def items(self) -> list[Item]:
        choices = {role: self.names_for(role) for role in USUAL_NAMES}
        try:
            sheet = find_sheet(self.location, [*choices.values()])
        except NoSuchColumn as error:
            raise OsrbenchError(
                f"{error} Or name your own, as in {self.name}:path=COLUMN,label=COLUMN."
            ) from None
        path, label = (column_for(role, names, sheet, self.name) for role, names in choices.items())
        rows = sheet.rows([path, label], ["group", column_name(self.split or "split")])

        folder, typed = self._folder(), [typed_path(row[path]) for row in rows]
        files = [file_at(folder / name) for name in typed]
        if self.images and not all(files):
            below = Files.under(folder)
            files = [file or below.named(name) for file, name in zip(files, typed, strict=True)]
        if not any(files):
            raise OsrbenchError(
                f"None of {self.name}'s images is in {folder}. Looked for: {a_few(typed, 3)}. "
                f"Give their folder, as in {self.name}:images=FOLDER."
            )
        places = [
            Path(file or os.path.normpath(folder / name)).as_posix()
            for file, name in zip(files, typed, strict=True)
        ]
        first: dict[str, str] = {}
        for row, place in zip(rows, places, strict=True):
            if first.setdefault(place, row.where) != row.where:
                raise OsrbenchError(f"{row.where}: {row[path]} is also in {first[place]}.")
        labels = [row[label] for row in rows]
        for row in rows:
            del row[path]
        return [*map(Item, relative_ids(places), labels, files, rows, strict=True)]

    def _folder(self) -> Path:
        if not self.images:
            return self.location.parent
        for folder in (self.location.parent / self.images, self.images):
            if folder.is_dir():
                return Path(os.path.abspath(folder))
        raise OsrbenchError(f"images={self.images}: there is no such folder.")
