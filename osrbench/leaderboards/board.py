"""A board's folder: its settings, its task file and its records."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from osrbench.contracts.request import REJECT_RATE
from osrbench.errors import OsrbenchError
from osrbench.protocols.task import Task, in_hash_order
from osrbench.records import parquet
from osrbench.records.json_files import read_json
from osrbench.records.schema import Hash, ProtocolInfo, Share, Strict
from osrbench.storage import atomic
from osrbench.storage.paths import expanded

SETTINGS, TASK, RECORDS = "board.json", "task.parquet", "records"
FIXED_THRESHOLD = "A board takes calibrated thresholds only, and this detector fixes its own."
SAMPLE: dict[str, type] = {"set": str, "id": str, "label": str, "group": int}


class Reference(Strict):
    """Figures from elsewhere, shown below the ranking and never in it."""

    label: str
    source: str = Field(description="Where they were published, and how their method differs.")
    metrics: dict[str, Share]


class Settings(Strict):
    """The content of board.json."""

    board_version: Literal[1]
    title: str
    description: str = ""
    dataset: str = Field(description="As `--dataset` takes it.")
    far: list[str]
    protocol: ProtocolInfo
    split: Literal["grouped", "paper", "given"]
    task_hash: Hash
    far_hashes: dict[str, Hash]
    task_file_hash: Hash
    references: list[Reference] = []


@dataclass(frozen=True, eq=False)
class Board:
    folder: Path
    settings: Settings
    table: pd.DataFrame
    """Each sample's set, id, label and group, and its part in each fold."""

    @property
    def dataset_name(self) -> str:
        return re.split(r":(?=\w+=)", self.settings.dataset)[0]

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `run` that give this task."""
        settings, options = self.settings, self.settings.protocol.options
        return options.model_dump() | {
            "dataset": settings.dataset,
            "far": settings.far,
            "protocol": settings.protocol.name,
            "unknown": options.unknown or "none",
        }

    @cached_property
    def task(self) -> Task:
        rows = self.table[self.table["set"].isin(["known", "near"])]
        unknown = self.settings.protocol.options.unknown
        parts = [rows[column].to_numpy() for column in _fold_columns(self.settings.protocol)]
        classes = sorted(set(rows["label"]) - set(unknown))
        far, last = {}, rows
        for name, table in self.table.drop(rows.index).groupby("set"):
            far[str(name)] = table.assign(group=table["group"] - last["group"].max() - 1)
            last = table
        return Task(rows, classes, unknown, parts, self.settings.split, far)

    @cached_property
    def scored(self) -> pd.DataFrame:
        """The samples that a record's scores table must have."""
        folds = enumerate(_fold_columns(self.settings.protocol))
        rows = pd.concat(self.table[[*SAMPLE]].assign(fold=n, part=self.table[c]) for n, c in folds)
        return rows[rows["part"].isin(["validation", "test"])]

    def differences(self, protocol: ProtocolInfo) -> Iterator[str]:
        """Why a run with these settings does not belong here."""
        ours, theirs = (
            {"protocol": each.name} | each.options.model_dump()
            for each in (self.settings.protocol, protocol)
        )
        for name in ours:
            if ours[name] != theirs[name]:
                yield f"The board's {name} is {ours[name]}, not {theirs[name]}."


def _fold_columns(protocol: ProtocolInfo) -> list[str]:
    return [f"fold{number}" for number in range(protocol.options.folds)]


def write_board(folder: Path, task: Task, **settings: Any) -> None:
    columns = _fold_columns(settings["protocol"])
    tables = [
        task.table.assign(set=task.sets(task.table), **dict(zip(columns, task.parts, strict=True))),
        *(
            rows.assign(set=name, **dict.fromkeys(columns, "test"))
            for name, rows in task.far_rows.items()
        ),
    ]
    # In the order of the ids, the file packs to a third.
    data = parquet.encode(pd.concat(t.sort_values("id") for t in tables)[[*SAMPLE, *columns]])
    settings |= {"task_hash": task.hash, "task_file_hash": hashlib.sha256(data).hexdigest()}
    written = Settings(board_version=1, split=task.split, far_hashes=task.far_hashes, **settings)
    atomic.write_file(folder / TASK, data)
    atomic.write_file(folder / SETTINGS, written.model_dump_json(indent=1).encode(), b"\n")


def load_board(path: str | Path) -> Board:
    """A board whose task file has been checked against its hashes."""
    folder = expanded(path)
    settings = read_json(Settings, folder / SETTINGS, "board")
    data, changed = parquet.read_bytes(folder / TASK), f"{folder / TASK} has been changed."
    if hashlib.sha256(data).hexdigest() != settings.task_file_hash:
        raise OsrbenchError(changed)
    columns = SAMPLE | dict.fromkeys(_fold_columns(settings.protocol), str)
    table = in_hash_order(parquet.decode(data, columns, folder / TASK))
    board = Board(folder, settings, table.reset_index(drop=True))
    task = board.task
    if (task.hash, task.far_hashes) != (settings.task_hash, settings.far_hashes) or (
        task.table["set"] != task.sets(task.table)
    ).any():
        raise OsrbenchError(changed)
    if settings.protocol.options.reject_rate != REJECT_RATE:
        raise OsrbenchError(f"{folder / SETTINGS}: a board's reject_rate is {REJECT_RATE}.")
    return board
