"""Sort checked records into one ranking a task."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from osrbench.leaderboards.board import REJECT_RATE, Board, Reference
from osrbench.records.compare import difference, require_one_task
from osrbench.records.names import slug
from osrbench.records.schema import Metric, Record
from osrbench.records.verify import VerifiedRecord
from osrbench.reports import wording

NEAR = {
    "near.oscr": "OSCR",
    "top1": "Top-1",
    "near.auroc": "AUROC",
    "near.ncs_at_mn5": "NCS at MN 5%",
    "near.ncs": "NCS",
    "mn": "MN",
}
CLOSED = {"top1": "Top-1", "balanced_accuracy": "Balanced accuracy", "mn": "MN"}


@dataclass(frozen=True, eq=False)
class Entry:
    verified: VerifiedRecord
    embedder: str
    detector: str
    """As a command takes them, with enough options to tell them from their namesakes."""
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
    entries: Sequence[Entry]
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

    def command(self, entry: Entry) -> str:
        record = entry.record
        if self.board:
            words = ["--board", "/".join(self.board.folder.resolve().parts[-2:])]
        else:
            words = _task_options(record)
        words += ["--embedder", entry.embedder] * (record.embedder.family != "precomputed")
        words += ["--detector", entry.detector] + ["--seed", str(record.seed)] * bool(record.seed)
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


def _standings(name: str, group: Sequence[VerifiedRecord]) -> Standings:
    columns = NEAR if group[0].record.protocol.options.unknown else CLOSED
    key = next(iter(columns))
    group = sorted(group, key=lambda c: (-c.record.metrics[key].value, c.record.name))
    board = next((each.board for each in group if each.board), None)
    # Of two far sets with one name, the board's counts, or else the commoner.
    commonest = Counter((f.name, f.hash) for c in group for f in c.record.far).most_common()
    far = dict(pair for pair, _ in reversed(commonest))
    far |= board.settings.far_hashes if board else {}
    embedders = wording.labels([each.record.embedder for each in group])
    detectors = wording.labels([each.record.detector for each in group])
    values = [each.record.metrics[key].value for each in group]
    entries = []
    for each, value, *labels in zip(group, values, embedders, detectors, strict=True):
        require_one_task(group[0], each)
        others = {f"far.{f.name}" for f in each.record.far if far[f.name] != f.hash}
        metrics = {
            k: v for k, v in each.record.metrics.items() if k.rpartition(".")[0] not in others
        }
        tied = difference(group[0], each, key).sign < 1
        entries.append(Entry(each, labels[0], labels[1], values.index(value) + 1, tied, metrics))
    columns = columns | {f"far.{name}.ncs": f"NCS {name}" for name in sorted(far)}
    return Standings(name, board, entries, columns)


def rank(records: Iterable[VerifiedRecord]) -> list[Standings]:
    """A ranking for each task, in order of name. A record that is given twice counts once."""
    tasks: dict[str, dict[object, VerifiedRecord]] = defaultdict(dict)
    for each in sorted(records, key=lambda each: each.board is None):
        tasks[each.record.task.hash].setdefault((each.record.name, each.record.scores_hash), each)
    named: dict[str, Sequence[VerifiedRecord]] = {}
    for task, by_name in sorted(tasks.items()):
        first, *_ = group = list(by_name.values())
        default = (
            f"{slug(first.record.dataset.name) or 'data'}-{first.record.task.split}-{task[:8]}"
        )
        name = first.board.folder.resolve().name if first.board else default
        named[f"{name}-{task[:8]}" if name in named else name] = group
    return [_standings(name, group) for name, group in sorted(named.items())]
