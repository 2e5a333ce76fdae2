"""What a user's folders, tables and .npz files share: from rows of cells to samples."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from osrbench.contracts.dataset import Dataset, Sample
from osrbench.datasets.columns import looks_like_a_split, part_named
from osrbench.datasets.listing import Files
from osrbench.datasets.paths import readable
from osrbench.datasets.spelling import canonical, class_names
from osrbench.datasets.tables import Row, column_name
from osrbench.errors import OsrbenchError, a_few, suggest


@dataclass(frozen=True, slots=True)
class Item:
    """A sample as the user wrote it."""

    id: str
    label: str
    image: Path | None
    row: Row


class OwnData(Dataset):
    licence = "the user's own"
    group_column: ClassVar[str] = "group"

    split: str | None = None
    """The column that says train, validation or test."""
    ignore: str | None = None
    """Columns, with commas between them, that only look like a split or like ids."""
    breakdown: str | None = None
    """A column to keep in the record, by which reports break the figures down."""
    near_copies: bool = True
    """Whether resized or edited copies of a photo share a group, as identical ones always do."""

    location: Path
    notes: list[str]
    """What the user should know about how the data were read."""

    def at(self, path: Path) -> Self:
        """The path is no option, since records hold no paths."""
        self.location = Path(os.path.abspath(path))
        return self

    @property
    def name(self) -> str:
        return readable(self.location.name)

    @property
    def ignored(self) -> list[str]:
        return [column_name(text) for text in (self.ignore or "").split(",") if text]

    def items(self) -> list[Item]:
        raise NotImplementedError

    def samples(self, files: Files) -> list[Sample]:
        self.notes = []
        return self._samples(self.items())

    def _samples(self, items: Sequence[Item]) -> list[Sample]:
        rows = [item.row for item in items]
        _add_folders(items)
        columns = dict.fromkeys(name for row in rows for name in row)
        for row in rows:
            row |= dict.fromkeys(columns.keys() - row.keys(), "")
        for name in [self._column(name, rows) for name in self.ignored]:
            for row in rows:
                row.pop(name, None)
        if self.breakdown:
            self.breakdowns = [self._column(self.breakdown, rows)]
        names = class_names(_first_places(items))
        labels = [names[item.label] for item in items]
        split = self._split_column(rows, labels)
        return [
            Sample(
                item.id,
                label,
                item.image,
                item.row.get(self.group_column),
                _part(item.row, split) if split else None,
                item.row,
            )
            for item, label in zip(items, labels, strict=True)
        ]

    def _column(self, text: str, rows: Sequence[Row]) -> str:
        if (name := column_name(text)) not in rows[0]:
            raise OsrbenchError(f"{self.name} has no column {name!r}. {suggest(name, rows[0])}")
        return name

    def _split_column(self, rows: Sequence[Row], labels: Sequence[str]) -> str | None:
        if self.split or "split" in rows[0]:
            return self._column(self.split or "split", rows)
        found = dict(self._possible_splits(rows, labels))
        readings = {tuple(map(part_named, values)) for values in found.values()}
        if len(readings) == 1 and None not in (parts := {*readings.pop()}) and "test" in parts:
            self.notes.append(f"The split is the one in {min(found)!r}.")
            return min(found)
        if found:
            name = min(found)
            raise OsrbenchError(
                f"{self.name} seems to have a split of its own in {a_few(sorted(found))} "
                f"({a_few(sorted(set(found[name])))}). To keep it, write train, validation and "
                f"test there, and give {self.name}:split={name}. To split anew, give "
                f"{self.name}:ignore={','.join(sorted(found))}."
            )
        return None

    def _possible_splits(
        self, rows: Sequence[Row], labels: Sequence[str]
    ) -> Iterator[tuple[str, list[str]]]:
        for name in rows[0]:
            values = [row[name] for row in rows]
            if looks_like_a_split(name, values) and not _is_class(values, labels):
                yield name, values


def _is_class(values: Sequence[str], labels: Sequence[str]) -> bool:
    """A class may be called train, as the vehicle is."""
    return all(canonical(a) == canonical(b) for a, b in set(zip(values, labels, strict=True)))


def _first_places(items: Sequence[Item]) -> dict[str, str]:
    places: dict[str, str] = {}
    for item in items:
        places.setdefault(item.label, item.row.where)
    return places


def _add_folders(items: Sequence[Item]) -> None:
    """The folders in the ids become columns, since they may be patients or parts."""
    taken = {name for item in items for name in item.row}
    if "subfolder" in taken:
        return
    for item in items:
        for depth, folder in enumerate(item.id.replace("\\", "/").split("/")[:-1], 1):
            if (name := f"folder_{depth}") not in taken:
                item.row[name] = folder


def _part(row: Row, column: str) -> str:
    if not (part := part_named(row[column])):
        raise OsrbenchError(
            f"{row.where}: the split is {row[column]!r}. Write train, validation or test."
        )
    return part
