"""Write and read a record's folder."""

import hashlib
import io
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from osrbench.errors import OsrbenchError
from osrbench.records.schema import Record
from osrbench.storage import atomic, cache
from osrbench.storage.hashing import digest

TABLES = ("scores", "projection")


def _encode(table: pd.DataFrame) -> bytes:
    stream = io.BytesIO()
    arrow = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
    text = [name for name in table if table[name].dtype.kind not in "f"]
    pq.write_table(arrow, stream, compression="zstd", use_dictionary=text, store_schema=False)
    return stream.getvalue()


def seal(
    fields: dict[str, Any], scores: pd.DataFrame, projection: pd.DataFrame
) -> tuple[Record, dict[str, bytes]]:
    """The record, and the encoded tables that it holds the hashes of."""
    files = {"scores": _encode(scores), "projection": _encode(projection)}
    hashes = {f"{name}_hash": hashlib.sha256(data).hexdigest() for name, data in files.items()}
    return Record.model_validate(fields | hashes), files


def write_record(out: Path, record: Record, files: dict[str, bytes]) -> Record:
    record._folder = out / record.name
    with cache.locked(cache.entry("record", digest(record.name))):
        atomic.discard_drafts(record.folder)
        with atomic.write_folder(record.folder) as draft:
            for name, data in files.items():
                (draft / f"{name}.parquet").write_bytes(data)
            (draft / "record.json").write_text(record.model_dump_json(indent=1) + "\n", "utf-8")
    return record


def load_record(path: str | Path) -> Record:
    """The record in a folder. Its record.json will do as well."""
    file = Path(path) if Path(path).is_file() else Path(path) / "record.json"
    try:
        record = Record.model_validate_json(file.read_bytes())
    except OSError:
        raise OsrbenchError(f"{path} is not a record: it has no record.json.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise OsrbenchError(f"{file} is not a valid record ({where}: {first['msg']}).") from None
    record._folder = file.parent
    return record


def _checked(record: Record, name: str) -> bytes:
    path = record.folder / f"{name}.parquet"
    data = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(data).hexdigest() != getattr(record, f"{name}_hash"):
        raise OsrbenchError(f"{path} is missing or changed. Run again with --overwrite.")
    return data


def load_whole(path: Path) -> Record:
    """A record whose tables have been checked against their hashes."""
    record = load_record(path)
    for name in TABLES:
        _checked(record, name)
    return record


def load_scores(record: Record) -> pd.DataFrame:
    """One row for each validation and test sample and fold."""
    return pd.read_parquet(io.BytesIO(_checked(record, "scores")))


def load_projection(record: Record) -> pd.DataFrame:
    """Some of the first fold's embeddings on their two principal components."""
    return pd.read_parquet(io.BytesIO(_checked(record, "projection")))
