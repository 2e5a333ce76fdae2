"""Check records, each against its board."""

import functools
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
lazy from joblib.externals.loky import ProcessPoolExecutor

from osrbench.console import progress
from osrbench.errors import a_few, collecting, refuse
from osrbench.leaderboards.board import FIXED_THRESHOLD, Board, load_board
from osrbench.leaderboards.finding import Found, find, refuse_links
from osrbench.leaderboards.finding import Places as Places
from osrbench.leaderboards.view import View
from osrbench.records.entry import name_for
from osrbench.records.schema import Record
from osrbench.records.store import FILES
from osrbench.records.verify import IDENTITY, Depth, VerifiedRecord, verify_record
from osrbench.reports import curves, wording
from osrbench.threads import MOST_THREADS

BATCH = 20
WORTH_A_PROCESS = 50
"""Records that take about as long to check as a process takes to start."""
WORKER = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
"""So that glibc keeps one record's arrays for the next, and takes no fresh pages for each."""


@dataclass(frozen=True, eq=False)
class BoardRecord(VerifiedRecord):
    board: Board | None
    traced: dict[str, np.ndarray] = field(default_factory=dict)

    def curves(self) -> dict[str, np.ndarray]:
        """For each unknown set, the heights of the ROC and the OSCR curve at the site's shares."""
        if not self.traced:
            scores = self.scores
            for name in wording.set_titles(self.record):
                self.traced[name] = np.array(
                    [*curves.trade_offs(scores, name, curves.SHARES).values()]
                )
        return self.traced


def _files(folder: Path) -> Iterator[str]:
    if extra := sorted({path.name for path in folder.iterdir()} - {*FILES, ".DS_Store"}):
        yield f"A record on a board holds {a_few(FILES, len(FILES))} alone. Remove {a_few(extra)}."


def _membership(
    board: Board, scored: pd.DataFrame, record: Record, scores: pd.DataFrame | None
) -> Iterator[str]:
    far = {each.name: each.hash for each in record.far}
    yield from board.differences(record.protocol)
    renamable = record.schema_version == 1 and record.dataset.copy_kind == "own"
    if record.dataset.name != board.dataset_name and not renamable:
        yield f"Its dataset is {record.dataset.name}, and the board's is {board.dataset_name}."
    if record.task.hash != board.task.hash:
        yield f"The ids, labels or groups differ from the board's {board.settings.dataset}."
    if far != board.task.far_hashes:
        yield f"The far sets, or their ids, differ from the board's ({a_few(board.task.far)})."
    if not record.detector.calibrated:
        yield FIXED_THRESHOLD
    if record.folder.resolve().name != record.name:
        yield f"Its folder must be named {record.name}."
    if record.task.hash == board.task.hash and record.task.model_dump() != board.task.description:
        yield "Its classes or counts are not those of the board's task file."
    if scores is None or scores[IDENTITY].equals(scored):
        return
    both = scores[IDENTITY].merge(scored, "outer", indicator="side")
    for side, what in (("right_only", "missing or altered"), ("left_only", "not in the task")):
        if len(ids := both["id"][both["side"] == side]):
            yield f"Against the board's task file, {len(ids):,} rows are {what}: {a_few(ids, 3)}."


@dataclass(frozen=True)
class _Batch:
    """Records of one board, or of none."""

    folders: Sequence[Path]
    board: Board | None
    scored: pd.DataFrame | None
    """The board's samples, in the order in which records store them."""
    depth: Depth
    view: View | None

    def _one(self, folder: Path) -> VerifiedRecord:
        ranked = self.view.of_record if self.view else None
        if self.board is None or self.scored is None:
            return verify_record(folder, self.depth, ranked=ranked)
        refuse([f"{folder}: {problem}" for problem in _files(folder)] if folder.is_dir() else [])
        rules = functools.partial(_membership, self.board, self.scored)
        return verify_record(folder, self.depth, rules, ranked)

    def check(self) -> tuple[list[BoardRecord], list[str]]:
        """The records come without their board, which a process would have to send back."""
        passed, problems = [], list[str]()
        for folder in self.folders:
            with collecting(problems):
                passed.append(BoardRecord(**vars(self._one(folder)), board=None))
                if self.view and self.view.curves:
                    passed[-1].curves()
        return passed, problems


def _checked(batches: Sequence[_Batch]) -> Iterator[tuple[list[BoardRecord], list[str]]]:
    """In processes, since reading a record holds the GIL. Loky's need no `__main__` guard."""
    worthwhile = sum(len(batch.folders) for batch in batches) // WORTH_A_PROCESS
    if (workers := min(os.process_cpu_count() or 1, MOST_THREADS, worthwhile)) < 2:
        yield from map(_Batch.check, batches)
        return
    pool = ProcessPoolExecutor(workers, env=WORKER)
    try:
        yield from pool.map(_Batch.check, batches)
    finally:
        pool.shutdown(kill_workers=True)


def _repeats(records: Sequence[BoardRecord]) -> Iterator[str]:
    """Boards of schema_version 1 took retries, of which the first stands."""
    entries = defaultdict(list)
    for each in records:
        if each.board and (record := each.record).schema_version > 1:
            entries[each.board.folder, name_for(record, record.detector)].append(record.name)
    for (board, _), names in entries.items():
        if len(names) > 1:
            yield f"{board} may hold one record of an entry. Keep the first of {a_few(names)}."


def check_all(found: Found, depth: Depth = "fresh", view: View | None = None) -> list[BoardRecord]:
    """One error names every problem. With a `view`, the records come ready to be ranked."""
    batches, records, problems = [], [], list[str]()
    for home, folders in found.records.items():
        with collecting(problems):
            board = scored = None
            if home:
                refuse_links(home)
                board = load_board(home)
                scored = board.scored[IDENTITY].sort_values(IDENTITY[:3], ignore_index=True)
            parts = itertools.batched(folders, BATCH, strict=False)
            batches += [_Batch(part, board, scored, depth, view) for part in parts]
    for batch, (passed, failed) in zip(
        progress(batches, "Verifying"), _checked(batches), strict=True
    ):
        records += [replace(each, board=batch.board) for each in passed]
        problems += failed
    refuse([*problems, *_repeats(records)])
    return records


def verify(places: Places) -> dict[Path, Path | None]:
    """Check every record in these folders, and raise `OsrbenchError` if any fails.

    Returns each record's folder, with that of the board whose task it was checked against.
    """
    return {c.record.folder: c.board.folder if c.board else None for c in check_all(find(places))}
