"""A suite: a folder with suite.toml, whose sub-folders are boards or suites."""

import json
import os
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from osrbench.errors import OsrbenchError, refuse, suggest
from osrbench.leaderboards.board import SETTINGS
from osrbench.records import parquet
from osrbench.records.schema import Strict
from osrbench.storage import atomic
from osrbench.storage.paths import expanded

SUITE = "suite.toml"
MOST_BYTES = 1_000_000


class SuiteSettings(Strict):
    """The content of suite.toml."""

    suite_version: Literal[1] = 1
    title: str = ""
    description: str = ""
    development: list[str] = Field([], description="The folders below it that may be tuned on.")


@dataclass(frozen=True)
class Suite:
    """All its paths are absolute."""

    folder: Path
    title: str
    description: str
    boards: Sequence[Path]
    """The folder of every board below it, at any depth, in order of name."""
    development: frozenset[Path]
    """Those of its boards that it, or a suite in or around it, names as development tasks."""


def is_suite(folder: str | Path) -> bool:
    return (expanded(folder) / SUITE).is_file()


def suites_around(folder: Path) -> Iterator[Path]:
    """The suites that hold a board or suite, from the innermost outwards."""
    for parent in Path(os.path.abspath(folder)).parents:
        if not is_suite(parent):
            return
        yield parent


def boards_in(folder: str | Path) -> list[Path]:
    """A suite's boards. Any other folder stands for itself."""
    folder = expanded(folder)
    if not is_suite(folder):
        return [folder]
    inside = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    members = [path for path in inside if (path / SETTINGS).exists() or is_suite(path)]
    refuse([f"{p} is a link, and a suite holds its own boards." for p in members if p.is_symlink()])
    refuse([] if members else [f"The suite {folder} has no board. Add one with: board new."])
    return [board for member in members for board in boards_in(member)]


def _settings(folder: Path) -> SuiteSettings:
    try:
        text = parquet.read_bytes(folder / SUITE, MOST_BYTES).decode("utf-8-sig")
        return SuiteSettings.model_validate(tomllib.loads(text))
    except ValidationError as error:
        reason = "{loc[0]}: {msg}".format(**error.errors()[0])
    except (ValueError, RecursionError) as error:
        reason = str(error)
    raise OsrbenchError(f"{folder / SUITE} is not a valid suite ({reason}).")


def _development(folder: Path) -> Iterator[Path]:
    boards = {board.relative_to(folder).as_posix(): board for board in boards_in(folder)}
    for name in _settings(folder).development:
        named = [board for board in boards.values() if board.is_relative_to(folder / name)]
        if not named:
            raise OsrbenchError(f"{folder / SUITE} has no task {name!r}. {suggest(name, boards)}")
        yield from named


def load_suite(path: str | Path) -> Suite:
    folder = Path(os.path.abspath(expanded(path)))
    settings, boards = _settings(folder), boards_in(folder)
    related = {suite for board in boards for suite in suites_around(board)}
    development = {board for suite in related for board in _development(suite)} & {*boards}
    title = settings.title or folder.name
    return Suite(folder, title, settings.description, boards, frozenset(development))


def write_suite(folder: Path, title: str) -> None:
    lines = [
        "suite_version = 1",
        f"title = {json.dumps(title, ensure_ascii=False)}",
        "# The boards that methods may be tuned on. Tables also give the mean over the others.",
        "development = []",
    ]
    atomic.write_file(folder / SUITE, "".join(f"{line}\n" for line in lines).encode())
