"""Read tables as spreadsheets save them."""

import csv
import io
import itertools
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from osrbench.errors import OsrbenchError, a_few, refuse

HEADER_WITHIN = 20


class Row(dict[str, str]):
    """A row's cells by lower-case column name. `where` names its file and row for messages."""

    where: str


def _lines(text: str, delimiter: str, strict: bool) -> Iterator[list[str]]:
    stream = io.StringIO(text, newline="")
    for cells in csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]


def column_name(text: str) -> str:
    """A header as `Row` spells it: `Patient ID` is `patient_id`."""
    return "_".join(text.lower().split())


def _find_header(path: Path, text: str, columns: Collection[str]) -> tuple[str, int, list[str]]:
    """The delimiter, number and names of the first row that holds every column."""
    nearest: list[str] = []
    for delimiter in ",;\t|":
        lines = itertools.islice(_lines(text[:100_000], delimiter, False), HEADER_WITHIN)
        for number, cells in enumerate(lines, 1):
            names = [column_name(cell) for cell in cells]
            if set(columns) <= set(names):
                return delimiter, number, names
            nearest = max(nearest, names, key=lambda n: (len(set(n) & set(columns)), len(n)))
    missing = [column for column in columns if column not in nearest]
    raise OsrbenchError(
        f"{path} has no column {a_few(missing)} in its first {HEADER_WITHIN} rows "
        f"(found: {a_few(nearest, 8) or 'nothing'}). Add or rename the column."
    )


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows of a delimited UTF-8 file, with every value left as text.

    `columns` must be present and filled in every row; `optional` ones are read too if present.
    """
    try:
        text = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise OsrbenchError(
            f"{path}, row {line}: not UTF-8 text. Save it again as 'CSV UTF-8'."
        ) from None
    delimiter, number, names = _find_header(path, text, columns)
    if twice := [name for name in (*columns, *optional) if names.count(name) > 1]:
        raise OsrbenchError(f"{path}, row {number}: two columns are named {twice[0]!r}. Keep one.")
    rows, problems = [], []
    try:
        for cells in itertools.islice(_lines(text, delimiter, True), number, None):
            number += 1
            if not any(cells) or [column_name(cell) for cell in cells] == names:
                continue
            row = Row(zip(names, itertools.chain(cells, itertools.repeat("")), strict=False))
            row.pop("", None)
            row.where = f"{path}, row {number}"
            if any(cells[len(names) :]):
                problems.append(f"{row.where}: too many cells. Quote values with {delimiter!r}.")
            elif blank := [column for column in columns if not row[column]]:
                problems.append(f"{row.where}: no {a_few(blank)}. Fill it in or remove the row.")
            rows.append(row)
    except csv.Error as error:
        problems.append(f"{path}, row {number + 1}: a misplaced quote ({error}).")
    refuse(problems)
    if not rows:
        raise OsrbenchError(f"{path} has a header and no rows.")
    return rows
