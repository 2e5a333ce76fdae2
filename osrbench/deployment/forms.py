"""For a model with inputs: from a table of images and their patients' details to features."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from osrbench.console import say
from osrbench.contracts.request import listed
from osrbench.datasets import cells
from osrbench.datasets.inputs import values_of
from osrbench.datasets.listing import Files, is_table
from osrbench.datasets.own_table import USUAL_NAMES, file_at
from osrbench.datasets.paths import typed_path
from osrbench.datasets.tables import column_name, find_sheet
from osrbench.deployment.reading import ArrayReader, Batch, ImageReader, Inputs, given_arrays
from osrbench.errors import OsrbenchError, a_few, collecting, refuse
from osrbench.features.encoding import Numbers
from osrbench.features.fusion import Fusion
from osrbench.storage.paths import expanded


class Form(NamedTuple):
    """One sample: its image, and its cells by column."""

    image: Any
    cells: Mapping[str, str]
    where: str


def _text(value: Any) -> str:
    return "" if pd.isna(value) else value.decode() if isinstance(value, bytes) else str(value)


class FormReader(NamedTuple):
    read: ImageReader | ArrayReader
    fusion: Fusion
    path_column: str
    """The column that named the images of the table that it was trained on, if that is unusual."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.fusion.columns]

    def __call__(self, inputs: Inputs, problems: list[str]) -> Iterator[Batch]:
        """What cannot be read is left out, and named in `problems`."""
        single = isinstance(inputs, Mapping | pd.DataFrame | bytes | np.ndarray)
        given = [inputs] if single else listed(inputs)
        if isinstance(self.read, ArrayReader):
            for each in given:
                with collecting(problems):
                    yield from self._of_arrays(each, problems)
            return
        forms: list[Form] = []
        for number, each in enumerate(given):
            with collecting(problems):
                forms += self._forms(each, number)
        yield from self._of_images(forms, problems)

    def _of_images(self, forms: Sequence[Form], problems: list[str]) -> Iterator[Batch]:
        forms = [form for form in forms if self._is_usable(form, problems)]
        self._warn(forms)
        # The reader names a file by its path and any other image by its place, and keeps the order.
        waiting = (
            (str(form.image if isinstance(form.image, Path) else number), form)
            for number, form in enumerate(forms)
        )
        for names, samples in self.read([form.image for form in forms], problems):
            read = [next(form for key, form in waiting if key == name) for name in names]
            yield Batch(names, self.fusion(samples, self._values(read)))

    def _of_arrays(self, given: Any, problems: list[str]) -> Iterator[Batch]:
        arrays = {column_name(name): array for name, array in given_arrays(given).items()}
        for names, samples in self.read(given, problems):
            columns = {name: np.ravel(arrays.get(column_name(name), [])) for name in self.names}
            if wrong := [name for name, array in columns.items() if len(array) != len(names)]:
                raise OsrbenchError(f"This model also needs {a_few(wrong, 20)}: one value a row.")
            forms = [
                Form(None, {name: _text(array[row]) for name, array in columns.items()}, where)
                for row, where in enumerate(names)
            ]
            usable = np.flatnonzero([self._is_usable(form, problems) for form in forms])
            self._warn(forms := [forms[row] for row in usable])
            if forms:
                fused = self.fusion(samples.take(usable), self._values(forms))
                yield Batch([form.where for form in forms], fused)

    def _values(self, forms: Sequence[Form]) -> pd.DataFrame:
        return values_of((form.cells for form in forms), self.names)

    def _forms(self, given: Any, number: int) -> list[Form]:
        if isinstance(given, pd.DataFrame):
            return [self._form(row, n) for n, row in enumerate(given.to_dict("records"))]
        if isinstance(given, Mapping):
            return [self._form(given, number)]
        if isinstance(given, str | os.PathLike) and is_table(path := expanded(os.fspath(given))):
            return self._table(path)
        raise OsrbenchError(
            f"This model also reads {a_few(self.names, 20)}. Give a table with those columns, "
            "and a column path that names each image."
        )

    @property
    def _image_columns(self) -> list[str]:
        return [*filter(None, [self.path_column]), *USUAL_NAMES["path"]]

    def _form(self, given: Mapping[Any, Any], number: int) -> Form:
        row = {column_name(str(name)): value for name, value in given.items()}
        image = next((row[name] for name in self._image_columns if name in row), None)
        absent = ["path"] * (image is None) + [n for n in self.names if column_name(n) not in row]
        refuse([f"Item {number} has no {a_few(absent, 20)}."] * bool(absent))
        if isinstance(image, str | os.PathLike):
            image = expanded(os.fspath(image))
        return Form(image, {n: _text(row[column_name(n)]) for n in self.names}, f"Item {number}")

    def _table(self, path: Path) -> list[Form]:
        """Paths count from its folder. An image that is not there is sought below it by name."""
        headers = [*map(column_name, self.names)]
        sheet = find_sheet(path, [self._image_columns, *([name] for name in headers)])
        column = next(name for name in self._image_columns if name in sheet.names)
        rows = sheet.rows([column], headers)
        typed = [typed_path(row[column]) for row in rows]
        files = [file_at(path.parent / name) for name in typed]
        if not all(files):
            below = Files.under(path.parent)
            # A name with folders is never completed: another patient's file may have that name.
            files = [
                file or (below.named(name) if len(name.parts) == 1 else None)
                for file, name in zip(files, typed, strict=True)
            ]
        return [
            Form(
                file or path.parent / name, {n: row[column_name(n)] for n in self.names}, row.where
            )
            for file, name, row in zip(files, typed, rows, strict=True)
        ]

    def _is_usable(self, form: Form, problems: list[str]) -> bool:
        found = [
            f"{form.where}: {column.name} is {form.cells[column.name]!r}. Give a number or a blank."
            for column in self.fusion.columns
            if isinstance(column, Numbers)
            and cells.is_answered(value := cells.plain(form.cells[column.name]))
            and not column.knows(value)
        ]
        if isinstance(form.image, Path) and form.image.is_dir():
            found.append(f"{form.where}: {form.image} is a folder. Give each image its own row.")
        problems += found
        return not found

    def _warn(self, forms: Sequence[Form]) -> None:
        values = self._values(forms)
        for column in self.fusion.columns:
            unseen = {
                v for v in values[column.name] if cells.is_answered(v) and not column.knows(v)
            }
            if unseen:
                listing = a_few(map(repr, sorted(unseen)))
                say(f"Read as blank, since the model never saw them as {column.name}: {listing}.")
