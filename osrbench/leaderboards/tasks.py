"""Sort checked records into tasks, and tasks into the suites that they form."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from osrbench.contracts.request import REJECT_RATE
from osrbench.leaderboards.board import Board, load_board
from osrbench.leaderboards.suite import Suite, suites_around
from osrbench.leaderboards.verify import BoardRecord
from osrbench.records.compare import require_one_task
from osrbench.records.entry import Entry, slug
from osrbench.records.schema import Record
from osrbench.storage.hashing import digest

type Method = tuple[str, str]
"""An embedder and a detector, as a table names them."""


@dataclass(frozen=True, eq=False)
class RankedTask:
    """The records that may share a ranking. A suite's board may have none yet."""

    name: str
    """The folder of its tables, below the output folder."""
    identity: str
    """A hash of its samples, folds, far sets and reject rate."""
    dataset: str
    board: Board | None
    records: Sequence[BoardRecord]

    @cached_property
    def methods(self) -> dict[Method, list[BoardRecord]]:
        """Each method's records, in order of seed."""
        found = defaultdict(list)
        for each in sorted(self.records, key=lambda each: each.record.seed):
            found[method(each.record)].append(each)
        return dict(found)


def method(record: Record) -> Method:
    entry = Entry.of(record, record.detector)
    return entry.embedder, entry.detector + " (fixed threshold)" * (not record.detector.calibrated)


def _identity(task: str, far: dict[str, str], reject_rate: float = REJECT_RATE) -> str:
    return digest(task, far, reject_rate) if far or reject_rate != REJECT_RATE else task


def identity(record: Record) -> str:
    far = {each.name: each.hash for each in record.far}
    return _identity(record.task.hash, far, record.protocol.options.reject_rate)


def name_of(folder: Path) -> str:
    """A board's or suite's path, from the outermost suite that holds it."""
    *_, outermost = folder, *suites_around(folder)
    return folder.relative_to(outermost.parent).as_posix()


def path_of(folder: Path) -> str:
    """From the folder that holds the boards, so that tables do not depend on where a clone is."""
    return "/".join(folder.parts[-2 - name_of(folder).count("/") :])


def _standing(records: Iterable[BoardRecord]) -> list[BoardRecord]:
    """One record stands for an entry: the board's first, or else the latest.

    It is never the best, which would reward retries.
    """
    by_age = sorted(records, key=lambda each: (each.record.created, each.record.name))
    entries: dict[Hashable, BoardRecord] = {}
    placed = sorted((r for r in by_age if r.board), key=lambda each: each.record.schema_version)
    for each in [*placed, *(r for r in reversed(by_age) if not r.board)]:
        if entries and not each.board:  # a board has checked its own against its task file
            require_one_task(next(iter(entries.values())), each)
        entries.setdefault((method(each.record), each.record.seed), each)
    return list(entries.values())


def unique(names: Sequence[str], identities: Sequence[str]) -> list[str]:
    """Names that several share get the start of their identity, and a number if they share that."""
    counts, seen = Counter(names), Counter[str]()
    longer = [n + f"-{i[:8]}" * (counts[n] > 1) for n, i in zip(names, identities, strict=True)]
    numbered = []
    for name in longer:
        seen[name] += 1
        numbered.append(name + f"-{seen[name]}" * (seen[name] > 1))
    return numbered


def tasks_of(records: Iterable[BoardRecord], suites: Sequence[Suite] = ()) -> list[RankedTask]:
    """A task for each board. A record on no board joins those of its task, or starts its own."""
    boards: dict[Path, Board] = {}
    placed, loose = defaultdict(list), defaultdict(list)
    for each in records:
        if each.board:
            boards.setdefault(each.board.folder, each.board)
            placed[each.board.folder].append(each)
        else:
            loose[identity(each.record)].append(each)
    for folder in (folder for suite in suites for folder in suite.boards if folder not in boards):
        boards[folder] = load_board(folder)
    tasks = []
    for folder, board in sorted(boards.items()):
        key = _identity(board.settings.task_hash, board.settings.far_hashes)
        standing = _standing([*placed[folder], *loose.get(key, ())])
        tasks.append(RankedTask(name_of(folder), key, board.dataset_name, board, standing))
    for key in sorted(loose.keys() - {task.identity for task in tasks}):
        dataset = min(each.record.dataset.name for each in loose[key])
        name = f"{slug(dataset) or 'data'}-{loose[key][0].record.task.split}-{key[:8]}"
        tasks.append(RankedTask(name, key, dataset, None, _standing(loose[key])))
    return tasks


def labelled(tasks: Sequence[RankedTask]) -> dict[str, RankedTask]:
    """Tasks of no suite, by their held-out classes, and by their dataset if they have several."""
    several = len({task.dataset for task in tasks}) > 1
    labels = [
        f"{task.dataset}/" * several
        + ("+".join(task.records[0].record.protocol.options.unknown) or "none")
        for task in tasks
    ]
    return dict(sorted(zip(unique(labels, [t.identity for t in tasks]), tasks, strict=True)))


def loose_suites(tasks: Sequence[RankedTask]) -> Iterator[list[RankedTask]]:
    """Tasks on no board that differ in their held-out classes alone, with an entry in common."""
    alike = defaultdict(list)
    for task in (task for task in tasks if not task.board):
        record = task.records[0].record
        options = record.protocol.options
        rest = options.model_dump(exclude={"unknown", "first_fold"})
        labels = sorted([*record.task.classes, *options.unknown])
        far = [each.hash for each in record.far]
        key = digest(task.dataset, record.task.split, rest, labels, len(options.unknown), far)
        alike[key].append(task)
    for group in alike.values():
        unknown = {tuple(task.records[0].record.protocol.options.unknown) for task in group}
        if len(unknown) > 1 and set(group[0].methods).intersection(*(t.methods for t in group)):
            yield group
