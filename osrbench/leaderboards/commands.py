"""The command that runs a table's entry again."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from osrbench.contracts.request import REJECT_RATE
from osrbench.leaderboards.tasks import path_of
from osrbench.records.schema import Record


def _task(record: Record) -> list[str]:
    options = record.protocol.options
    values: dict[str, Sequence[object]] = {
        "dataset": [record.dataset.spec()],
        "protocol": [record.protocol.name],
        "folds": [options.folds],
        "first-fold": [options.first_fold] * bool(options.first_fold),
        "split-seed": [options.split_seed] * bool(options.split_seed),
        "unknown": options.unknown or ["none"],
        "exclude": options.exclude,
        "far": [far.spec() for far in record.far],
        "group-by": [options.group_by] * bool(options.group_by),
        "reject-rate": [options.reject_rate] * (options.reject_rate != REJECT_RATE),
    }
    return [word for name, each in values.items() for v in each for word in (f"--{name}", str(v))]


def _method(record: Record) -> list[str]:
    outliers = ["--outliers", record.outliers.spec()] if record.outliers else []
    words = {
        "trained": ["--embedder", record.embedder.spec(), *outliers],
        "published": ["--features", record.source.name],
        "supplied": [],
    }
    rates = [f"{name}={rate:g}" for name, rate in (record.protect or {}).items()] or ["none"]
    protect = [word for each in rates for word in ("--protect", each)] * (
        record.protect is not None
    )
    inputs = [word for name in record.inputs for word in ("--input", name)]
    return [*words[record.source.origin], *inputs, "--detector", record.detector.spec(), *protect]


def _runs(records: Sequence[Record], folder: Path | None, whole: bool = True) -> list[list[str]]:
    """One run if the records were all made alike, and otherwise the runs of each part."""
    by_task: dict[str, list[Record]] = {}
    for record in records:
        by_task.setdefault(record.task.hash, []).append(record)
    ways = {tuple((r.seed, *_method(r)) for r in task) for task in by_task.values()}
    if whole and len(ways) == 1 and (folder or len(by_task) == 1):
        seeds: dict[tuple[str, ...], list[int]] = {}
        for record in next(iter(by_task.values())):
            task = ["--board", path_of(folder)] if folder else _task(record)
            given = record.source.origin == "published"  # which have their seed already
            seeds.setdefault((*task, *_method(record)), []).append(0 if given else record.seed)
        return [
            [*words, *(w for seed in each if each != [0] for w in ("--seed", str(seed)))]
            for words, each in seeds.items()
        ]
    parts: dict[Path | str, list[Record]] = {}
    for record in records:
        home = Path(os.path.abspath(record.folder)).parent.parent
        below = home.relative_to(folder).parts if folder and home.is_relative_to(folder) else ()
        part = folder / below[0] if folder and below else record.task.hash
        parts.setdefault(part, []).append(record)
    return [w for p, each in parts.items() for w in _runs(each, p if isinstance(p, Path) else None)]


def command(records: Sequence[Record], folder: Path | None, whole: bool) -> str:
    """`folder` is that of the records' board or suite, and `whole` whether they cover it."""
    return " && ".join(
        shlex.join(["osrbench", "run", *words]) for words in _runs(records, folder, whole)
    )
