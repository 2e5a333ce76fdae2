"""A user's folder of images: one sub-folder a class, or the parts of a split with tables."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from osrbench.datasets.columns import PARTS, part_named
from osrbench.datasets.listing import Files, is_table
from osrbench.datasets.own import Item
from osrbench.datasets.own_table import Listed, column_for, file_at
from osrbench.datasets.paths import readable, typed_path
from osrbench.datasets.spelling import canonical
from osrbench.datasets.tables import NoSuchColumn, Row, Sheet, find_sheet
from osrbench.errors import OsrbenchError, a_few

CLUTTER = ("thumbs.db", "desktop.ini")


class Folder(Listed):
    """One sub-folder a class, optionally below train, validation and test."""

    def items(self) -> list[Item]:
        files = Files.under(self.location)
        images = {path: self._steps(path) for path in files.images}
        if not images:
            raise OsrbenchError(f"There are no images in {self.location}.")
        loose = [steps[0] for steps in images.values() if len(steps) == 1]
        if loose and len(loose) < len(images):
            raise OsrbenchError(
                f"{self.location} has images outside its class folders: {a_few(loose)}. Move them."
            )
        others = [p for p in files.paths if p not in images and p.name.lower() not in CLUTTER]
        split = not loose and self._has_parts([*images.values()])
        classes = {steps[split] if steps[split + 1 :] else None for steps in images.values()}
        tables = [p for p in others if is_table(p) and len(self._steps(p)) <= 1 + split]
        labels: dict[Path, str] = {}
        if split and (None in classes or len(classes) == 1):
            labels, rows = self._listed(tables, files)
            # One part alone, of one class, may be a far set.
            if (labels or None in classes) and (bare := images.keys() - labels.keys()):
                raise OsrbenchError(
                    f"{self.location} is divided into parts, and gives no class for "
                    f"{a_few(sorted('/'.join(images[path]) for path in bare), 3)}. Put the images "
                    "in PART/CLASS/, or list them in a table with the columns filename and class."
                )
        else:
            rows = self._described(tables, files)
        others = [path for path in others if not (rows and path in tables)]
        if others:
            self.notes.append(
                f"{len(others):,} files are no images that osrbench reads, and were passed over: "
                f"{a_few(('/'.join(self._steps(path)) for path in others), 3)}."
            )
        depth = 0 if labels else max(map(len, images.values())) - split - 2
        items = []
        for path, steps in images.items():
            label = labels.get(path) or (self.name if loose else steps[split])
            row = rows.get(path, Row())
            name, between = "/".join(steps), steps[split + 1 : -1]
            row.where = getattr(row, "where", readable(str(path)))
            if split:
                row["split"] = steps[0]
            for level in range(depth):  # an image that lies higher up stands alone
                column = f"subfolder_{level + 1}" if level else "subfolder"
                row[column] = between[level] if level < len(between) else name
            items.append(Item(name, label, path, row))
        return items

    def _steps(self, path: Path) -> list[str]:
        return [readable(step) for step in path.relative_to(self.location).parts]

    def _has_parts(self, images: Sequence[Sequence[str]]) -> bool:
        """Whether the top folders are the parts of a split. One class may be called train."""
        tops = {steps[0]: part_named(steps[0]) for steps in images}
        parts = {*tops.values()} - {None}
        if all(tops.values()) and (len(parts) > 1 or all(top.lower() in PARTS for top in tops)):
            return len(parts) > 1 or all(steps[2:] for steps in images)
        nested = {steps[0].lower() for steps in images if steps[2:]}
        if ("train" in parts and len(parts) > 1) or "train" in nested:
            raise OsrbenchError(
                f"{self.location} has a train folder beside others. Use either CLASS/image, or "
                "PART/CLASS/image with train, validation and test as the only parts."
            )
        return False

    def _sheets(self, tables: Sequence[Path]) -> Iterator[Sheet]:
        for table in tables:
            with suppress(NoSuchColumn):
                yield find_sheet(table, [self.names_for("path")])

    def _rows(self, sheet: Sheet, files: Files, *more: str) -> Iterator[tuple[Path | None, Row]]:
        """Each row with its image. A table that is named after a part speaks of that part."""
        path = column_for("path", self.names_for("path"), sheet, self.name)
        part = part_named(self._steps(sheet.path)[0].removesuffix(sheet.path.suffix))
        near = [p for p in files.images if part in (None, part_named(self._steps(p)[0]))]
        files = Files(self.location, near)
        for row in sheet.rows([path, *more]):
            name = typed_path(row.pop(path))
            yield file_at(sheet.path.parent / name) or files.named(name), row

    def _described(self, tables: Sequence[Path], files: Files) -> dict[Path, Row]:
        """The rows of tables that lie beside class folders, and may say who the patients are."""
        rows: dict[Path, Row] = {}
        for table in tables:
            with suppress(OsrbenchError):  # it may be about anything, and is then passed over
                for sheet in self._sheets([table]):
                    rows |= {image: row for image, row in self._rows(sheet, files) if image}
        return rows

    def _listed(
        self, tables: Sequence[Path], files: Files
    ) -> tuple[dict[Path, str], dict[Path, Row]]:
        """The class and the row of each image that the tables of an export list."""
        labels: dict[Path, str] = {}
        rows: dict[Path, Row] = {}
        for sheet in self._sheets(tables):
            choices = self.names_for("label")
            named = {*choices} & {*sheet.names}
            column = [column_for("label", choices, sheet, self.name)] if named else []
            for image, row in self._rows(sheet, files, *column):
                if image:
                    label = row[column[0]] if column else _marked(row)
                    first = rows.setdefault(image, row)
                    if canonical(labels.setdefault(image, label)) != canonical(label):
                        raise OsrbenchError(
                            f"{row.where}: {image.name} is {label!r}, and {labels[image]!r} in "
                            f"{first.where}. An image needs one class."
                        )
                elif not self.partial:
                    raise OsrbenchError(
                        f"{row.where}: its image is missing. Add it, or accept that with "
                        f"{self.name}:partial=true."
                    )
        return labels, rows


def _marked(row: Row) -> str:
    """The class of a row that has a column for each. Those columns are taken out of it."""
    marks = {name: canonical(row.pop(name)) for name in [*row]}
    marked = [name for name, mark in marks.items() if mark != "0"]
    if len(marked) != 1 or marks[marked[0]] != "1":
        raise OsrbenchError(
            f"{row.where}: no class is given. Add a column named class, or have a column for each "
            "class, with 1 in one of them and 0 in the others."
        )
    return marked[0]
