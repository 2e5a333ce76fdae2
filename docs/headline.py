"""The README's table, from the published boards."""

from pathlib import Path

import osrbench
from osrbench.reports.wording import figure

BOARDS = Path(__file__).parents[1] / "leaderboards"
DATASETS = {"pad-ufes-20": "PAD-UFES-20, SEK", "ham10000": "HAM10000, vasc"}
ENTRIES = (
    ("snn-dinov2", "knn-fusion"),
    ("snn-dinov2", "knn-radius"),
    ("softmax", "knn-fusion"),
    ("softmax", "max-logit"),
    ("frozen", "knn-fusion"),
)


def published(board, embedder, detector):
    """The record with seed 0 and no option changed."""
    folders = (BOARDS / board / "records").glob(f"*_{embedder}_{detector}_*")
    [record] = [
        r
        for r in map(osrbench.load_record, folders)
        if not (r.seed or r.embedder.changed or r.detector.changed)
    ]
    return record


def headline():
    yield "Data, unseen class", "Entry", "OSCR", "Top-1", "AUROC", "Unseen caught", "Faces caught"
    keys = ("near.oscr", "top1", "near.auroc", "near.ncs_at_mn5", "far.lfw.ncs_at_mn5")
    for board, title in DATASETS.items():
        for number, entry in enumerate(ENTRIES):
            cells = (figure(published(board, *entry).metrics[key]) for key in keys)
            yield title * (not number), "`{}` + `{}`".format(*entry), *cells


TABLES = (headline,)
