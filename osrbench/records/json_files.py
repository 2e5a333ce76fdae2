"""Checked JSON files. In a suite, a record has two: its own, and a shared setup."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from osrbench.errors import OsrbenchError, not_a
from osrbench.records import parquet
from osrbench.records.schema import Record, Setup
from osrbench.storage import atomic

MOST_BYTES = 100_000_000


class _Part(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    setup: str = Field("", pattern="^[0-9a-f]{16}$")


@contextmanager
def _validating(file: Path, what: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise OsrbenchError(f"{file} is not a valid {what} ({where}: {first['msg']}).") from None


def read_json[M: BaseModel](model: type[M], file: Path, what: str) -> M:
    if not file.is_file():
        raise not_a(what, file)
    with _validating(file, what):
        return model.model_validate_json(parquet.read_bytes(file, MOST_BYTES))


def _setup_file(records: Path, name: str) -> Path:
    return records.absolute().parent / "setups" / f"{name}.json"


def write(record: Record, file: Path, records: Path) -> None:
    """Write a record.json. What a suite's records share goes beside the folder `records`."""
    if record.samples_hash:
        shared = {*Setup.model_fields}
        setup = record.model_dump_json(indent=1, include=shared).encode() + b"\n"
        name = hashlib.sha256(setup).hexdigest()[:16]
        atomic.write_file(_setup_file(records, name), setup)
        text = to_json({"setup": name} | record.model_dump(mode="json", exclude=shared)).decode()
    else:
        text = record.model_dump_json(indent=1)
    file.write_text(text + "\n", "utf-8")


def read(file: Path) -> Record:
    """The record of a record.json. Its checksum covers both parts."""
    parts = [own := read_json(_Part, file, "record")]
    if own.setup:
        setup = _setup_file(file.parent.resolve().parent, own.setup)
        if not setup.is_file():
            raise OsrbenchError(
                f"{file.parent} is a suite's record, and needs its board's setups/{setup.name}. "
                "Copy the whole board, or make a record that stands alone with --out."
            )
        parts.insert(0, read_json(_Part, setup, "setup"))
    fields = {name: value for part in parts for name, value in part if name != "setup"}
    with _validating(file, "record"):
        return Record.model_validate(fields)
