"""Rank the methods on a task, or on the tasks of a suite."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from osrbench.contracts.request import REJECT_RATE
from osrbench.errors import refuse, suggest
from osrbench.leaderboards.board import Board, Reference
from osrbench.leaderboards.commands import command
from osrbench.leaderboards.rows import Mean, Row
from osrbench.leaderboards.suite import Suite, load_suite, suites_around
from osrbench.leaderboards.tasks import (
    RankedTask,
    labelled,
    loose_suites,
    method,
    name_of,
    path_of,
    tasks_of,
    unique,
)
from osrbench.leaderboards.verify import BoardRecord
from osrbench.leaderboards.view import View
from osrbench.metrics import catalogue
from osrbench.metrics.means import over_tasks, tied_with_best
from osrbench.records.entry import may_have_seen, slug
from osrbench.records.schema import Record
from osrbench.storage.hashing import digest


def division(record: Record) -> str:
    """What follows a board's or suite's name, for entries that know more and so rank apart."""
    return "/pretrained" * may_have_seen(record) + "/with-inputs" * bool(record.inputs)


@dataclass(frozen=True, eq=False)
class Standings:
    """The methods on one task or on several, best first."""

    name: str
    """The folder of its tables, below the output folder."""
    tasks: Mapping[str, RankedTask]
    """By a short label, such as the held-out class."""
    view: View
    suite: Suite | None = None
    development: Collection[str] = ()
    """The labels of the tasks that methods may be tuned on."""

    @property
    def is_suite(self) -> bool:
        return self.suite is not None or len(self.tasks) > 1

    @property
    def board(self) -> Board | None:
        return None if self.is_suite else next(iter(self.tasks.values())).board

    @property
    def folder(self) -> Path | None:
        place = self.suite or self.board
        return place.folder if place else None

    @property
    def path(self) -> str | None:
        """As `--board` takes it."""
        return path_of(self.folder) if self.folder else None

    @property
    def identity(self) -> str:
        first, *others = identities = [task.identity for task in self.tasks.values()]
        return digest(sorted(identities)) if others else first

    @cached_property
    def records(self) -> list[Record]:
        return [each.record for task in self.tasks.values() for each in task.records]

    @property
    def example(self) -> Record:
        return self.records[0]

    @property
    def has_inputs(self) -> bool:
        return any(record.inputs for record in self.records)

    @property
    def pretrained(self) -> bool:
        """Whether its entries' pretraining may have seen the unknown classes."""
        return any(map(may_have_seen, self.records))

    @property
    def title(self) -> str:
        return self._subject + ", pretrained" * self.pretrained + ", with inputs" * self.has_inputs

    @property
    def _subject(self) -> str:
        if about := self.board.settings if self.board else self.suite:
            return about.title
        datasets = ", ".join(dict.fromkeys(task.dataset for task in self.tasks.values()))
        rate = self.example.protocol.options.reject_rate
        parts = [datasets, f"{self.example.task.split} split"]
        parts += [f"{len(self.tasks)} tasks"] * self.is_suite
        return ", ".join(parts + [f"reject rate {rate:g}"] * (rate != REJECT_RATE))

    @property
    def description(self) -> str:
        about = self.board.settings if self.board else self.suite
        return about.description if about else ""

    @cached_property
    def available(self) -> list[str]:
        """The metrics that every record has."""
        common = set(self.example.metrics).intersection(*(r.metrics for r in self.records))
        return [key for key in self.example.metrics if key in common]

    @cached_property
    def columns(self) -> dict[str, str]:
        """The heading of each metric shown. The first is the one that ranks."""
        return {key: catalogue.heading(key) for key in self.view.keys(self.available)}

    @property
    def ranked_by(self) -> str:
        return next(iter(self.columns))

    @cached_property
    def _means(self) -> list[Mean]:
        methods = sorted({method for task in self.tasks.values() for method in task.methods})
        return [
            Mean(m, {k: t for k, t in self.tasks.items() if m in t.methods}, list(self.columns))
            for m in methods
        ]

    @cached_property
    def entries(self) -> list[Row]:
        """Those that have every task."""
        key, sign = self.ranked_by, catalogue.sign(self.ranked_by)
        values = {m: -sign * m.value(key) for m in self._means if len(m.tasks) == len(self.tasks)}
        if not (means := sorted(values, key=values.__getitem__)):
            return []
        ranks = pd.Series([values[mean] for mean in means]).rank(method="min")
        ties = tied_with_best(np.array([mean.on(self.tasks).rounds[key] for mean in means]))
        by_task = pd.DataFrame([[-sign * c.value(key) for c in m.cells.values()] for m in means])
        datasets = [task.dataset for task in self.tasks.values()]
        mean_ranks = over_tasks(by_task.rank().to_numpy().T, datasets)
        others = self.tasks.keys() - self.development if self.development else ()
        return [
            Row(
                m.method,
                m.tasks,
                m.keys,
                int(r),
                bool(t),
                float(a),
                m.on(others) if others else None,
            )
            for m, r, t, a in zip(means, ranks, ties, mean_ranks, strict=True)
        ]

    @cached_property
    def incomplete(self) -> list[Row]:
        """Those that lack a task, in order of name."""
        return [
            Row(mean.method, mean.tasks, mean.keys, missing=missing)
            for mean in self._means
            if (missing := [label for label in self.tasks if label not in mean.tasks])
        ]

    @property
    def shown(self) -> list[Row]:
        """The entries that tables list."""
        return self.entries[: self.view.top]

    @cached_property
    def references(self) -> list[Reference]:
        """The board's own, then chance."""
        tasks = [task for task in self.tasks.values() if task.records]
        guesses = [1 / len(task.records[0].record.task.classes) for task in tasks]
        guess = float(over_tasks(guesses, [task.dataset for task in tasks]))
        rate = self.example.protocol.options.reject_rate
        chance = {"top1": guess, "balanced_accuracy": guess, "oscr": guess / 2, "auroc": 0.5}
        chance |= {"ncs": rate, "mn": rate, "reject_rate": rate, "ncs_at_mn5": 0.05}
        chance |= {"fpr_at_95_caught": 0.95, "fnr_at_95_kept": 0.95}
        names = {key: catalogue.parse(key).name for key in self.columns}
        metrics = {key: chance[name] for key, name in names.items() if name in chance}
        source = "A random class and a random score, by calculation."
        given = self.board.settings.references if self.board and not self.pretrained else []
        return [*given, Reference(label="Chance", source=source, metrics=metrics)]

    def command(self, entry: Row) -> str:
        """What runs an entry again."""
        return command(entry.records, self.folder, not entry.missing)


def together(tasks: Sequence[RankedTask], view: View) -> Standings:
    """One ranking over these tasks, whether or not they are a suite."""
    by_label, first = labelled(tasks), tasks[0]
    suites = {suite for task in tasks if task.board for suite in suites_around(task.board.folder)}
    tuned = {board for suite in suites for board in load_suite(suite).development}
    development = [k for k, task in by_label.items() if task.board and task.board.folder in tuned]
    name = f"{slug(first.dataset) or 'data'}-suite-{digest(sorted(t.identity for t in tasks))[:8]}"
    return Standings(name if len(tasks) > 1 else first.name, by_label, view, None, development)


def _of_suite(suite: Suite, tasks: Sequence[RankedTask], view: View) -> Standings:
    by_folder = {task.board.folder: task for task in tasks if task.board}
    labels = {folder: folder.relative_to(suite.folder).as_posix() for folder in suite.boards}
    by_label = {label: by_folder[folder] for folder, label in labels.items()}
    development = [label for folder, label in labels.items() if folder in suite.development]
    return Standings(name_of(suite.folder), by_label, view, suite, development)


def rank_alike(
    records: Iterable[BoardRecord], suites: Sequence[Suite], view: View
) -> list[Standings]:
    """A ranking for each task and each suite that has a record, whatever the records know."""
    tasks = tasks_of(records, suites)
    names = unique([task.name for task in tasks], [task.identity for task in tasks])
    tasks = [replace(task, name=name) for task, name in zip(tasks, names, strict=True)]
    found = [together([task], view) for task in tasks if task.records]
    found += [_of_suite(suite, tasks, view) for suite in suites]
    found += [together(group, view) for group in loose_suites(tasks)]
    return [each for each in found if each.records]


def _divided(whole: Standings) -> Iterator[Standings]:
    """An embedder that may have seen one task's unknown classes ranks apart on the whole suite."""
    seen = {method(r)[0]: division(r) for r in whole.records if may_have_seen(r)}
    suffixes = {r.name: seen.get(method(r)[0], division(r)) for r in whole.records}

    def part(task: RankedTask, suffix: str) -> RankedTask:
        records = [each for each in task.records if suffixes[each.record.name] == suffix]
        own = division(records[0].record) if records else suffix
        return replace(task, name=task.name + own, records=records)

    for suffix in sorted(set(suffixes.values())):
        tasks = {label: part(task, suffix) for label, task in whole.tasks.items()}
        yield replace(whole, name=whole.name + suffix, tasks=tasks)


def rank(records: Sequence[BoardRecord], suites: Sequence[Suite], view: View) -> list[Standings]:
    """The rankings in order of name. Each `division` has its own."""
    found = [each for whole in rank_alike(records, suites, view) for each in _divided(whole)]
    names = unique([each.name for each in found], [each.identity for each in found])
    found = [replace(each, name=name) for each, name in zip(found, names, strict=True)]
    known = {key for standings in found for key in standings.available}
    odd = [key for key in view.asked if key not in known] if found else []
    refuse([f"No ranking has the metric {key!r}. {suggest(key, known)}" for key in odd])
    return sorted(found, key=lambda standings: standings.name.split("/"))
