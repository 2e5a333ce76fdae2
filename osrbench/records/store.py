"""Write and read a record's folder."""

import functools
import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel
lazy import pandas as pd

from osrbench.errors import OsrbenchError
from osrbench.records import json_files, layout, parquet
from osrbench.records.precision import SUITE_BITS, shortened
from osrbench.records.schema import Record
from osrbench.storage import atomic, cache
from osrbench.storage.hashing import digest

FILES = ("record.json", *(f"{name}.parquet" for name in layout.TABLES))


def build_record(
    fields: dict[str, Any], scores: pd.DataFrame, in_suite: bool = False, **encoded: bytes
) -> tuple[Record, dict[str, bytes]]:
    """The record, and the encoded tables that it holds the hashes of."""
    if in_suite:
        short = shortened(scores["score"].to_numpy(), fields["thresholds"], SUITE_BITS)
        scores = scores.assign(score=short)
    tables = layout.by_table(scores.columns, in_suite)
    files = {name: parquet.encode(scores[columns]) for name, columns in tables.items()} | encoded
    hashes = {f"{name}_hash": hashlib.sha256(data).hexdigest() for name, data in files.items()}
    record = Record.model_validate(fields | hashes)
    stored = Record.model_validate(record.model_dump())  # in which every field counts as set
    return stored.model_copy(update={"checksum": checksum(stored)}), files


def checksum(record: BaseModel) -> str:
    """Of the fields that it was written with, so that later releases can add others."""
    return digest(record.model_dump(mode="json", exclude={"checksum"}, exclude_unset=True))


def shared_projection(records: Path, features_hash: str) -> Path:
    """Beside a board's records: the one projection of all that have these features."""
    return records.absolute().parent / "projections" / f"{features_hash[:16]}.parquet"


def _hash(record: Record, name: str) -> str | None:
    hashed: str | None = getattr(record, f"{name}_hash")
    return hashed


def _shared(record: Record, name: str, records: Path) -> Path | None:
    if name == "scores" or not record.projection_shared:
        return None
    if name == "projection":
        return shared_projection(records, record.features_hash)
    return records.absolute().parent / name / f"{_hash(record, name)!s:.16}.parquet"


def write_record(out: Path, record: Record, files: dict[str, bytes]) -> Record:
    record._folder = out / record.name
    with cache.locked(cache.entry("record", digest(record.name))):
        atomic.discard_drafts(record.folder)
        with atomic.write_folder(record.folder) as draft:
            for name, data in files.items():
                atomic.write_file(_shared(record, name, out) or draft / f"{name}.parquet", data)
            json_files.write(record, draft / "record.json", out)
    return record


def load_record(path: str | Path) -> Record:
    """The record in a folder. Its record.json will do as well."""
    file = Path(path) if Path(path).is_file() else Path(path) / "record.json"
    record = json_files.read(file)
    record._folder = file.parent
    return record


def _path(record: Record, name: str) -> Path:
    shared = _shared(record, name, record.folder.resolve().parent)
    return shared or record.folder / f"{name}.parquet"


def _has_probabilities(record: Record) -> bool:
    """A record that was copied off its board has left them behind."""
    path = _path(record, "probabilities")
    on_board = (path.parent.parent / "board.json").exists()
    at_hand = on_board or path.exists() or not record.projection_shared
    return bool(record.probabilities_hash) and at_hand


def _checked(record: Record, name: str) -> tuple[bytes, Path]:
    path = _path(record, name)
    data = parquet.read_bytes(path) if path.is_file() else b""
    if hashlib.sha256(data).hexdigest() != _hash(record, name):
        raise OsrbenchError(f"{path} is missing or changed. Run again with --overwrite.")
    return data, path


@functools.lru_cache(maxsize=len(layout.TABLES))
def _decoded_once(data: bytes, path: Path, columns: frozendict[str, type]) -> pd.DataFrame:
    return parquet.decode(data, columns, path)


def _table(record: Record, name: str, columns: dict[str, type]) -> pd.DataFrame:
    """A file that a board's records share is hashed for each of them, and decoded once."""
    data, path = _checked(record, name)
    if path.parent == record.folder:
        return parquet.decode(data, columns, path)
    return _decoded_once(data, path, frozendict(columns)).copy(deep=False)


def _columns(record: Record) -> dict[str, type]:
    attributes = {f"attribute.{name}": str for name in record.dataset.breakdowns}
    chances = layout.PROBABILITIES | {each.column: float for each in record.protections}
    return layout.SCORES | attributes | (chances if _has_probabilities(record) else {})


def _score_tables(record: Record, columns: dict[str, type]) -> dict[str, list[str]]:
    return layout.by_table(columns, in_suite=bool(record.samples_hash))


def load_intact(path: Path) -> Record:
    """A record whose tables have been checked against their hashes."""
    record = load_record(path)
    for name in _score_tables(record, _columns(record)):
        _checked(record, name)
    load_projection(record)
    load_neighbours(record)
    return record


def load_scores(record: Record) -> pd.DataFrame:
    """One row for each validation and test sample and fold."""
    types = _columns(record)
    parts = {
        name: _table(record, name, {column: types[column] for column in columns})
        for name, columns in _score_tables(record, types).items()
    }
    for name, part in parts.items():
        if len(part) != len(parts["scores"]):
            path = _path(record, name)
            raise OsrbenchError(f"{path} must have a row for each row of the record's scores.")
    return pd.concat(parts.values(), axis=1)[[*types]]


def _illustration(record: Record, name: str, columns: dict[str, type]) -> pd.DataFrame | None:
    """No figure rests on these, and a record that was copied off its board has left them behind."""
    if not _hash(record, name) or (record.projection_shared and not _path(record, name).exists()):
        return None
    return _table(record, name, columns)


def load_projection(record: Record) -> pd.DataFrame | None:
    """Some of the first fold's embeddings on their two principal components."""
    return _illustration(record, "projection", layout.PROJECTION)


def load_neighbours(record: Record) -> pd.DataFrame | None:
    """The ids of each test image's nearest training images, nearest first."""
    return _illustration(record, "neighbours", layout.NEIGHBOURS)
