"""Sort checked records into one ranking a task."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from osrbench.contracts.request import REJECT_RATE
from osrbench.leaderboards.board import Board, Reference
from osrbench.leaderboards.verify import BoardRecord
from osrbench.metrics import catalogue
from osrbench.metrics.catalogue import parse
from osrbench.records.compare import difference, require_one_task
from osrbench.records.entry import Entry, slug
from osrbench.records.schema import Metric, Record

NEAR = ("near.oscr", "top1", "near.auroc", "near.ncs_at_mn5", "near.ncs", "mn")
CLOSED = ("top1", "balanced_accuracy", "mn")


@dataclass(frozen=True, eq=False)
class Row:
    verified: BoardRecord
    embedder: str
    detector: str
    """With their changed options, and any revision."""
    rank: int
    tied: bool
    """Whether a paired test cannot tell it from the best. True of the best itself."""
    metrics: dict[str, Metric]
    """Those that are comparable across the ranking."""

    @property
    def record(self) -> Record:
        return self.verified.record

    @property
    def title(self) -> str:
        return f"{self.embedder} + {self.detector}"

    @property
    def copy(self) -> str:
        """Which pixels it was measured on."""
        return f"{self.record.dataset.copy_kind} {self.record.dataset.fingerprint[:6]}"


@dataclass(frozen=True, eq=False)
class Standings:
    """The entries of one task, best first."""

    name: str
    board: Board | None
    entries: Sequence[Row]
    columns: dict[str, str]
    """The heading of each metric shown. The first is the one that ranks."""

    @property
    def ranked_by(self) -> str:
        return next(iter(self.columns))

    @property
    def example(self) -> Record:
        return self.entries[0].record

    @property
    def title(self) -> str:
        default = f"{self.example.dataset.name}, {self.example.task.split} split"
        return self.board.settings.title if self.board else default

    @cached_property
    def references(self) -> list[Reference]:
        """The board's own, then chance."""
        guess = 1 / len(self.example.task.classes)
        chance = dict.fromkeys(self.columns, REJECT_RATE) | {"near.auroc": 0.5}
        chance |= {"top1": guess, "balanced_accuracy": guess, "near.oscr": guess / 2}
        source = "A random class and a random score, by calculation."
        given = self.board.settings.references if self.board else []
        return [*given, Reference(label="Chance", source=source, metrics=chance)]

    def command(self, entry: Row) -> str:
        record = entry.record
        if self.board:
            words = ["--board", "/".join(self.board.folder.resolve().parts[-2:])]
        else:
            words = _task_options(record)
        words += ["--embedder", record.embedder.spec()] * (record.embedder.family != "precomputed")
        words += ["--detector", record.detector.spec()]
        words += ["--seed", str(record.seed)] * bool(record.seed)
        return shlex.join(["osrbench", "run", *words])


def _task_options(record: Record) -> list[str]:
    options = record.protocol.options
    values: dict[str, Sequence[object]] = {
        "dataset": [record.dataset.spec()],
        "protocol": [record.protocol.name],
        "folds": [options.folds],
        "split-seed": [options.split_seed] * bool(options.split_seed),
        "unknown": options.unknown or ["none"],
        "exclude": options.exclude,
        "far": [far.spec() for far in record.far],
        "group-by": [options.group_by] * bool(options.group_by),
        "reject-rate": [options.reject_rate] * (options.reject_rate != REJECT_RATE),
    }
    return [word for name, each in values.items() for v in each for word in (f"--{name}", str(v))]


def _standings(name: str, group: Sequence[BoardRecord]) -> Standings:
    keys = NEAR if group[0].record.protocol.options.unknown else CLOSED
    key = keys[0]
    group = sorted(group, key=lambda c: (-c.record.metrics[key].value, c.record.name))
    board = next((each.board for each in group if each.board), None)
    # Of two far sets with one name, the board's counts, or else the commoner.
    commonest = Counter((f.name, f.hash) for c in group for f in c.record.far).most_common()
    far = dict(pair for pair, _ in reversed(commonest))
    far |= board.settings.far_hashes if board else {}
    values = [each.record.metrics[key].value for each in group]
    entries = []
    for each, value in zip(group, values, strict=True):
        require_one_task(group[0], each)
        others = {f.name for f in each.record.far if far[f.name] != f.hash}
        metrics = {k: v for k, v in each.record.metrics.items() if parse(k).set not in others}
        tied = difference(group[0], each, key).sign < 1
        entry = Entry.of(each.record, each.record.detector)
        entries.append(
            Row(each, entry.embedder, entry.detector, values.index(value) + 1, tied, metrics)
        )
    shown = [*keys, *(catalogue.key("ncs", name) for name in sorted(far))]
    return Standings(name, board, entries, {each: catalogue.heading(each) for each in shown})


def rank(records: Iterable[BoardRecord]) -> list[Standings]:
    """A ranking for each task, in order of name. One record stands for an entry.

    That is the board's first, or else the latest. It is never the best, which would reward retries.
    """
    tasks: dict[str, dict[object, BoardRecord]] = defaultdict(dict)
    by_age = sorted(records, key=lambda each: (each.record.created, each.record.name))
    for each in [*(r for r in by_age if r.board), *(r for r in reversed(by_age) if not r.board)]:
        tasks[each.record.task.hash].setdefault(Entry.of(each.record, each.record.detector), each)
    named: dict[str, Sequence[BoardRecord]] = {}
    for task, by_name in sorted(tasks.items()):
        first, *_ = group = list(by_name.values())
        default = (
            f"{slug(first.record.dataset.name) or 'data'}-{first.record.task.split}-{task[:8]}"
        )
        name = first.board.folder.resolve().name if first.board else default
        named[f"{name}-{task[:8]}" if name in named else name] = group
    return [_standings(name, group) for name, group in sorted(named.items())]
