"""The tables that sum up the published boards."""

import itertools
from dataclasses import replace
from pathlib import Path

import osrbench
from osrbench.leaderboards.compare import named_entries
from osrbench.leaderboards.rows import difference
from osrbench.metrics.bootstrap import interval, replicates
from osrbench.reports.wording import figure, gap

BOARDS = Path(__file__).parents[1] / "leaderboards"
DATASETS = {"pad-ufes-20": "PAD-UFES-20, SEK", "ham10000": "HAM10000, vasc"}
BEST, BASELINE = ("snn-dinov2", "knn-radius"), ("softmax", "max-logit")
ENTRIES = (
    BEST,
    ("snn-dinov2", "knn-fusion"),
    ("softmax", "knn-fusion"),
    ("frozen", "openmax"),
    BASELINE,
)
COLUMNS = {
    "near.oscr": "OSCR",
    "top1": "Top-1",
    "near.auroc": "AUROC",
    "near.ncs_at_mn5": "Lesions caught",
    "far.lfw.ncs_at_mn5": "Faces caught",
}
CORE = "knn-radius knn-fusion knn-distance mahalanobis knn-probability max-logit energy msp"
ON_FIVE_FOLDS = "knn-radius knn-fusion dbscan mahalanobis knn-probability openmax max-logit msp"
LOSSES = ("supcon", "arpl", "arcface", "logit-norm", "outlier-exposure with tiny-imagenet-1000")
SEEDS = (0, 1, 2)
CLASSIC = {
    "mnist": "MNIST",
    "cifar10": "CIFAR-10",
    "cifar-plus-10": "CIFAR+10",
    "cifar-plus-50": "CIFAR+50",
    "tiny-imagenet": "Tiny-ImageNet",
}


def published(board, embedder, detector, seed=0):
    """The first record with no option changed. Later ones are other people's repeats."""
    folders = (BOARDS / board / "records").glob(f"*_{embedder}_{detector}_*")
    records = [
        r
        for r in map(osrbench.load_record, folders)
        if r.seed == seed and not (r.embedder.changed or r.detector.changed or r.inputs)
    ]
    return min(records, key=lambda record: record.created)


def on_suite(entries, suite="skin", keys=COLUMNS):
    """Each entry's row, by its embedder and detector."""
    rows = named_entries([" + ".join(entry) for entry in entries], BOARDS / suite)
    return {e: replace(row, keys=list(keys)) for e, row in zip(entries, rows, strict=True)}


def lead(first, second, key):
    found = difference(first, second, key)
    return gap(found.value, found.low, found.high)


def _name(entry):
    return "`{}` + `{}`".format(*entry)


def headline():
    first, *others = COLUMNS.values()
    yield "Entry", first, "Worst task", *others
    for entry, row in on_suite(ENTRIES).items():
        worst = row.cells[row.worst].figure.value
        first, *others = (figure(row.metrics[key]) for key in COLUMNS)
        yield _name(entry), first, f"{100 * worst:.1f} ({Path(row.worst).name})", *others


def by_class():
    keys = ("near.oscr", "near.auroc", "near.ncs_at_mn5")
    best, baseline = on_suite((BEST, BASELINE)).values()
    yield "Held out", *(COLUMNS[key] for key in keys), "Baseline's OSCR", "Baseline's AUROC"
    for name, cell in best.cells.items():
        ours, theirs = cell.metrics, baseline.cells[name].metrics
        yield name, *(figure(ours[k]) for k in keys), *(figure(theirs[k]) for k in keys[:2])


def triplet_loss():
    keys, embedders = ("near.oscr", "top1", "near.auroc"), ("snn-dinov2", "softmax")
    rows = on_suite([*itertools.product(embedders, CORE.split())])
    yield "Detector", *(COLUMNS[key] for key in keys), "OSCR, PAD-UFES-20", "OSCR, HAM10000"
    for name in CORE.split():
        pair = [rows[embedder, name] for embedder in embedders]
        parts = [[t for t in pair[0].tasks if t.startswith(dataset)] for dataset in DATASETS]
        yield (
            f"`{name}`",
            *(lead(*pair, key) for key in keys),
            *(lead(*(row.on(tasks) for row in pair), keys[0]) for tasks in parts),
        )


def losses():
    keys, names = ("top1", "near.ncs_at_mn5"), ("snn-dinov2", "softmax", *LOSSES)
    rows = on_suite([*itertools.product(names, ("knn-fusion", "max-logit"))], "skin/pad-ufes-20")
    yield "Embedder", "OSCR", "Less `snn-dinov2`", *map(COLUMNS.get, keys), "OSCR of `max-logit`"
    for name in names:
        row, default = rows[name, "knn-fusion"], rows["snn-dinov2", "knn-fusion"]
        yield (
            f"`{name.split()[0]}`",
            figure(row.figure),
            lead(row, default, "near.oscr") * (row is not default),
            *(figure(row.metrics[key]) for key in keys),
            figure(rows[name, "max-logit"].figure),
        )


def classic():
    detectors = ("max-logit", "knn-radius", "knn-fusion", "mahalanobis")
    keys = ("top1", "near.auroc")
    entries = [("frozen:image_size=112", name) for name in detectors]
    yield "Suite", "Top-1", *(f"`{name}`" for name in detectors)
    for suite, title in CLASSIC.items():
        found = [row.metrics for row in on_suite(entries, f"classic/{suite}", keys).values()]
        yield title, figure(found[0]["top1"]), *(figure(each["near.auroc"]) for each in found)


def seeds():
    """The SNN's OSCR less that of `softmax`. Records of one task share their bootstrap draws."""

    def rounds(*entry):
        return replicates(osrbench.load_scores(published("pad-ufes-20", *entry)))["near.oscr"]

    yield "Detector", *(f"Seed {seed}" for seed in SEEDS), "Mean"
    for name in ON_FIVE_FOLDS.split():
        gaps = [rounds("snn-dinov2", name, seed) - rounds("softmax", name, seed) for seed in SEEDS]
        yield f"`{name}`", *(gap(**interval(each)) for each in (*gaps, sum(gaps) / len(gaps)))
