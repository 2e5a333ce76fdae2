"""The paired differences of two records, or of two entries of a board or suite."""

import os
from collections.abc import Sequence

from osrbench.errors import OsrbenchError, a_few, refuse, suggest
from osrbench.leaderboards.finding import Found, Place, Places, find
from osrbench.leaderboards.ranking import rank_alike
from osrbench.leaderboards.rows import Mean, difference
from osrbench.leaderboards.tasks import method
from osrbench.leaderboards.verify import check_all
from osrbench.leaderboards.view import View
from osrbench.metrics import catalogue
from osrbench.records.compare import Difference, differences
from osrbench.records.store import load_record
from osrbench.records.verify import VerifiedRecord


def _one(place: Place) -> Found:
    found = find(place)
    if (count := sum(map(len, found.records.values()))) != 1:
        raise OsrbenchError(f"{place} holds {count:,} records. Name one.")
    return found


def one_record(place: Place) -> VerifiedRecord:
    return check_all(_one(place), "cached")[0]


def title(place: Place) -> str:
    [folder] = (folder for folders in _one(place).records.values() for folder in folders)
    record = load_record(folder)
    about = f"seed {record.seed}, {record.source.origin} features"
    return f"{' + '.join(method(record))} on {record.dataset.name}, {about}"


def _bare(title: str) -> str:
    return "".join(title.split())


def named_entries(names: Sequence[str], board: Places) -> list[Mean]:
    """Only the records of these entries are verified."""
    found, wanted = find(board), [*map(_bare, names)]
    titles = {f: " + ".join(method(load_record(f))) for fs in found.records.values() for f in fs}
    known = set(map(_bare, titles.values()))
    odd = [name for name in names if _bare(name) not in known]
    refuse([f"There is no entry {name!r}. {suggest(name, titles.values())}" for name in odd])
    kept = {
        home: [folder for folder in folders if _bare(titles[folder]) in wanted]
        for home, folders in found.records.items()
    }
    records = check_all(Found({h: f for h, f in kept.items() if f}, found.suites), "cached")
    rankings = rank_alike(records, found.suites, View())
    widest = max(rankings, key=lambda standings: len(standings.tasks))
    tasks = {task.name for task in widest.tasks.values()}
    if apart := [s.name for s in rankings if not s.is_suite and s.name not in tasks]:
        raise OsrbenchError(
            f"{widest.name} and {a_few(apart)} are ranked apart. Give --board one board or suite."
        )
    lacking = (f"{row.title} lacks the tasks {a_few(row.missing)}." for row in widest.incomplete)
    refuse([f"{problem} Run them, or give --board a part of the suite." for problem in lacking])
    rows = {_bare(row.title): row for row in widest.entries}
    keys = [k for k in widest.available if not (widest.is_suite and catalogue.parse(k).label)]
    return [Mean(rows[name].method, widest.tasks, keys) for name in wanted]


def compare(first: Place, second: Place, board: Places | None = None) -> dict[str, Difference]:
    """Every metric of the first less the second's.

    They are two records of one task, whose far sets count if both have them. With `board`, they
    are two entries of that board or suite, named as its table does: "embedder + detector".
    """
    if board is None:
        if names := [p for p in (first, second) if isinstance(p, str) and " + " in p]:
            refuse(
                [
                    f"To compare the entry {n!r}, add --board."
                    for n in names
                    if not os.path.exists(n)
                ]
            )
        return differences(one_record(first), one_record(second))
    ours, theirs = named_entries([str(first), str(second)], board)
    return {key: difference(ours, theirs, key) for key in ours.keys}
