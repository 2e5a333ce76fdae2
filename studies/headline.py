"""The tables that sum up the published boards."""

from pathlib import Path

import osrbench
from osrbench.metrics.bootstrap import interval, replicates
from osrbench.reports.wording import figure, gap

BOARDS = Path(__file__).parents[1] / "leaderboards"
DATASETS = {"pad-ufes-20": "PAD-UFES-20, SEK", "ham10000": "HAM10000, vasc"}
ENTRIES = (
    ("snn-dinov2", "knn-fusion"),
    ("snn-dinov2", "knn-radius"),
    ("softmax", "knn-fusion"),
    ("softmax", "max-logit"),
    ("frozen", "knn-fusion"),
)
CORE = "knn-radius knn-fusion dbscan mahalanobis knn-probability openmax max-logit msp"
SEEDS = (0, 1, 2)


def published(board, embedder, detector, seed=0):
    """The first record with no option changed. Later ones are other people's repeats."""
    folders = (BOARDS / board / "records").glob(f"*_{embedder}_{detector}_*")
    records = [
        r
        for r in map(osrbench.load_record, folders)
        if r.seed == seed and not (r.embedder.changed or r.detector.changed)
    ]
    return min(records, key=lambda record: record.created)


def headline():
    yield "Data, unseen class", "Entry", "OSCR", "Top-1", "AUROC", "Unseen caught", "Faces caught"
    keys = ("near.oscr", "top1", "near.auroc", "near.ncs_at_mn5", "far.lfw.ncs_at_mn5")
    for board, title in DATASETS.items():
        for number, entry in enumerate(ENTRIES):
            cells = (figure(published(board, *entry).metrics[key]) for key in keys)
            yield title * (not number), "`{}` + `{}`".format(*entry), *cells


def seeds():
    """The SNN's OSCR less that of `softmax`. Records of one task share their bootstrap draws."""

    def rounds(*entry):
        return replicates(osrbench.load_scores(published("pad-ufes-20", *entry)))["near.oscr"]

    yield "Detector", *(f"Seed {seed}" for seed in SEEDS), "Mean"
    for name in CORE.split():
        gaps = [rounds("snn-dinov2", name, seed) - rounds("softmax", name, seed) for seed in SEEDS]
        yield f"`{name}`", *(gap(**interval(each)) for each in (*gaps, sum(gaps) / len(gaps)))
