"""Read tables as spreadsheets save them."""

import csv
import io
import itertools
import unicodedata
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

lazy import charset_normalizer
lazy import python_calamine

from osrbench.datasets import archives
from osrbench.datasets.spelling import tidy
from osrbench.errors import OsrbenchError, a_few, refuse

HEADER_WITHIN = 20
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
"""Single-byte encodings cannot be told apart reliably, so the commonest one stands alone."""
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".tab", ".txt", *WORKBOOKS)

type Lines = Callable[[bool], Iterator[list[str]]]
"""One way to read a file's rows. The argument asks for all of them, strictly."""


class NoSuchColumn(OsrbenchError):
    """The file has no header with the columns asked for."""


class Row(dict[str, str]):
    """A row's cells by lower-case column name. `where` names its file and row for messages."""

    where: str


def as_text(data: bytes) -> str:
    """Bytes in UTF-8, UTF-16 or Windows' Western encoding as text."""
    readings = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=float("inf"))
    for encoding in ENCODINGS:
        for reading in readings:
            if encoding in reading.could_be_from_charset:
                return str(reading)
    raise OsrbenchError("Its text is in an unknown encoding. Save it again as UTF-8.")


def column_name(text: str) -> str:
    """A header as `Row` spells it: `Patient ID` is `patient_id`."""
    return tidy(text).lower().replace(" ", "_")


def _delimited(text: str, delimiter: str, whole: bool) -> Iterator[list[str]]:
    stream = io.StringIO(text if whole else text[:100_000], newline="")
    for cells in csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=whole):
        yield [cell.strip() for cell in cells]


def _cells(sheet: Sequence[Sequence[object]], whole: bool) -> Iterator[list[str]]:
    """A workbook holds every number as a float."""
    for values in sheet:
        texts = (str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values)
        yield [unicodedata.normalize("NFC", text).strip() for text in texts]


def _readings(path: Path) -> dict[str, Lines]:
    """Each sheet of a workbook, or a text with each delimiter."""
    if not path.is_file():
        raise OsrbenchError("It is not a regular file.")
    if path.suffix.lower() not in WORKBOOKS:
        text = unicodedata.normalize("NFC", as_text(path.read_bytes()))
        return {delimiter: partial(_delimited, text, delimiter) for delimiter in ",;\t|"}
    try:
        if zipfile.is_zipfile(path):
            require_modest(path)
        with python_calamine.load_workbook(io.BytesIO(path.read_bytes())) as book:
            sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
            return {s.name: partial(_cells, s.to_python(skip_empty_area=False)) for s in sheets}
    except (python_calamine.CalamineError, *archives.DAMAGED) as error:
        raise OsrbenchError(f"It is no workbook, or is locked ({error}). Save it again.") from None


def require_modest(path: Path) -> None:
    """Refuse a zip file that would expand to fill the memory."""
    with zipfile.ZipFile(path) as zipped:
        if sum(info.file_size for info in zipped.infolist()) > archives.allowance(path):
            raise archives.too_large(path)


@dataclass(frozen=True)
class Sheet:
    """A table whose header has been found."""

    path: Path
    lines: Lines
    number: int
    """Of the header's row."""
    names: list[str]

    def rows(self, columns: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
        path, number, names = self.path, self.number, self.names
        if twice := [name for name in (*columns, *optional) if names.count(name) > 1]:
            raise OsrbenchError(
                f"{path}, row {number}: two columns are named {twice[0]!r}. Keep one."
            )
        rows, problems = [], []
        try:
            for cells in itertools.islice(self.lines(True), number, None):
                number += 1
                if not any(cells) or _is_header(cells, names):
                    continue
                row = Row(zip(names, itertools.chain(cells, itertools.repeat("")), strict=False))
                row.pop("", None)
                row.where = where = f"{path}, row {number}"
                if any(cells[len(names) :]):
                    problems.append(f"{where}: too many cells. Quote values with the delimiter.")
                elif blank := [column for column in columns if not row[column]]:
                    problems.append(f"{where}: no {a_few(blank)}. Fill it in or remove the row.")
                rows.append(row)
        except csv.Error as error:
            problems.append(f"{path}, row {number + 1}: a misplaced quote ({error}).")
        refuse(problems)
        if not rows:
            raise OsrbenchError(f"{path} has a header and no rows.")
        return rows


def _is_header(cells: list[str], names: list[str]) -> bool:
    """Tables that were joined repeat it."""
    return column_name(cells[0]) == names[0] and [*map(column_name, cells)] == names


def find_sheet(path: Path, wanted: Sequence[Sequence[str]]) -> Sheet:
    """The table whose header has, for each of `wanted`, a column by one of its names."""

    def lacking(names: Collection[str]) -> list[str]:
        return [choices[0] for choices in wanted if not {*choices} & {*names}]

    try:
        readings = _readings(path)
    except OsrbenchError as error:
        raise OsrbenchError(f"Cannot read {path}. {error}") from None
    found: dict[str, Sheet] = {}
    nearest: list[str] = []
    for way, lines in readings.items():
        for number, cells in enumerate(itertools.islice(lines(False), HEADER_WITHIN), 1):
            names = [column_name(cell) for cell in cells]
            if not lacking(names):
                found.setdefault(way, Sheet(path, lines, number, names))
            nearest = max(nearest, names, key=lambda n: (-len(lacking(n)), len(n)))
    if not found:
        raise NoSuchColumn(
            f"{path} has no column {a_few(lacking(nearest))} in its first {HEADER_WITHIN} rows "
            f"(found: {a_few(nearest, 8) or 'nothing'}). Add or rename the column."
        )
    if len(found) > 1 and path.suffix.lower() in WORKBOOKS:
        raise OsrbenchError(f"{path} has such a table in the sheets {a_few(found)}. Keep one.")
    return max(found.values(), key=lambda sheet: len(sheet.names))


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows of a delimited text file or a workbook, with every value as text.

    `columns` must be present and filled in every row; `optional` ones are read too if present.
    """
    return find_sheet(path, [[column] for column in columns]).rows(columns, optional)
