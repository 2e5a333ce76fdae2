"""The tables of the trials on the skin suite's development tasks."""

from dataclasses import replace

from osrbench.leaderboards.finding import find
from osrbench.leaderboards.ranking import together
from osrbench.leaderboards.tasks import tasks_of
from osrbench.leaderboards.verify import check_all
from osrbench.leaderboards.view import View
from osrbench.reports.wording import figure
from studies.headline import COLUMNS, lead
from studies.plus.develop import RECORDS

KEYS = ["near.oscr", "top1", "near.auroc", "near.ncs_at_mn5"]


def trials(dataset=""):
    """The default's figures, then each other recipe's paired difference from them."""
    records = check_all(find(sorted(RECORDS.glob(f"{dataset}*"))), "cached")
    ranking = together(tasks_of(records), View())
    rows = {row.embedder: replace(row, keys=KEYS) for row in reversed(ranking.entries)}
    default = rows.pop("snn-dinov2")
    yield "Recipe", *map(COLUMNS.get, KEYS)
    yield "`snn-dinov2`", *(figure(default.metrics[key]) for key in KEYS)
    for name, row in rows.items():
        yield f"`{name.removeprefix('snn-dinov2:')}`", *(lead(row, default, key) for key in KEYS)


def pad_trials():
    return trials("pad-ufes-20")
