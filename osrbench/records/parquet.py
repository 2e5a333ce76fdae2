"""Flat tables as Parquet. A file may come from a stranger, so reading it is bounded."""

import io
from collections.abc import Mapping
from pathlib import Path

lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from osrbench.errors import OsrbenchError, a_few

MOST_ROWS = 20_000_000
MOST_BYTES = 2_000_000_000
"""Of a file, and of the text in it once unpacked."""
TYPES = {str: "string", int: "int64", float: "double", bool: "bool"}
WIDENED = {("large_string", "string"), ("float", "double")}


def encode(table: pd.DataFrame) -> bytes:
    """Packed small, since boards keep their records in git."""
    stream = io.BytesIO()
    arrow = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()
    floats = [name for name in table if table[name].dtype.kind == "f"]
    pq.write_table(
        arrow,
        stream,
        compression="zstd",
        compression_level=7,
        use_dictionary=[name for name in table if name not in (*floats, "id", "group")],
        use_byte_stream_split=floats,
        store_schema=False,
    )
    return stream.getvalue()


def read_bytes(path: Path, most: int = MOST_BYTES) -> bytes:
    if not path.is_file():
        raise OsrbenchError(f"{path} is missing.")
    if path.stat().st_size > most:
        raise OsrbenchError(f"{path} is over the limit of {most:,} bytes.")
    return path.read_bytes()


def _unpacked(data: bytes, columns: Mapping[str, type]) -> pa.Table:
    found = pq.read_schema(pa.BufferReader(data))
    if sorted(found.names) != sorted(columns):
        raise ValueError(f"its columns must be {a_few(columns, 20)}")
    schema = pa.schema([(name, TYPES[columns[name]]) for name in found.names])
    for ours, theirs in zip(schema, found, strict=True):
        if theirs.type != ours.type and (str(theirs.type), str(ours.type)) not in WIDENED:
            raise ValueError(f"the column {ours.name} must hold {ours.type}")
    # A long text that many rows repeat stays one text until its total size is known.
    text = [name for name, kind in columns.items() if kind is str]
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=text)
    batches, rows, size = [], file.metadata.num_rows, 0
    for batch in file.iter_batches(use_threads=False) if rows <= MOST_ROWS else ():
        if any(column.null_count for column in batch.columns):
            raise ValueError("it has empty cells")
        for column in map(batch.column, text):
            size += pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py()
        batches.append(batch)
        if size > MOST_BYTES or (rows := max(rows, sum(map(len, batches)))) > MOST_ROWS:
            break
    if size > MOST_BYTES or rows > MOST_ROWS:
        raise ValueError(f"it is over the limit of {MOST_ROWS:,} rows or {MOST_BYTES:,} bytes")
    table = pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)
    table.validate(full=True)
    return table


def decode(data: bytes, columns: Mapping[str, type], path: Path) -> pd.DataFrame:
    """A table with exactly these columns and types, and a value in every cell."""
    try:
        table: pd.DataFrame = _unpacked(data, columns).to_pandas(
            ignore_metadata=True, use_threads=False
        )
    except (pa.ArrowException, ValueError, OSError) as error:
        raise OsrbenchError(f"Cannot read {path}: {str(error).rstrip('.')}.") from None
    return table
