"""The tables that sum up the published boards."""

import functools
from dataclasses import replace
from pathlib import Path

import osrbench
from osrbench.leaderboards.compare import named_entries
from osrbench.leaderboards.rows import difference
from osrbench.metrics.bootstrap import interval, replicates
from osrbench.reports.wording import figure, gap

BOARDS = Path(__file__).parents[1] / "leaderboards"
DATASETS = {"pad-ufes-20": "PAD-UFES-20, SEK", "ham10000": "HAM10000, vasc"}
BEST, BASELINE = ("supcon", "knn-fusion"), ("softmax", "max-logit")
ENTRIES = (
    BEST,
    ("snn-dinov2", "knn-radius"),
    ("arpl", "knn-fusion"),
    ("snn-dinov2", "knn-fusion"),
    ("softmax", "knn-fusion"),
    BASELINE,
    ("frozen", "knn-fusion"),
)
COLUMNS = {
    "near.oscr": "OSCR",
    "top1": "Top-1",
    "near.auroc": "AUROC",
    "near.ncs_at_mn5": "Lesions caught",
    "far.lfw.ncs_at_mn5": "Faces caught",
}
CORE = "knn-radius knn-fusion dbscan mahalanobis knn-probability openmax max-logit msp"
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


@functools.cache
def on_the_suite(embedder, detector):
    """An entry's row in the PAD-UFES-20 suite."""
    [row] = named_entries([f"{embedder} + {detector}"], BOARDS / "skin/pad-ufes-20")
    return replace(row, keys=list(COLUMNS))


def _name(entry):
    return "`{}` + `{}`".format(*entry)


def headline():
    first, *others = COLUMNS.values()
    yield "Entry", first, "Worst task", *others
    for entry in ENTRIES:
        row = on_the_suite(*entry)
        worst = row.cells[row.worst].figure.value
        first, *others = (figure(row.metrics[key]) for key in COLUMNS)
        yield _name(entry), first, f"{100 * worst:.1f} ({row.worst})", *others


def by_class():
    entries, keys = (BEST, BASELINE), ("near.oscr", "near.auroc", "near.ncs_at_mn5")
    yield "Held out", "Entry", *(COLUMNS[key] for key in keys)
    for name in on_the_suite(*entries[0]).cells:
        for entry in entries:
            metrics = on_the_suite(*entry).cells[name].metrics
            yield name * (entry == entries[0]), _name(entry), *(figure(metrics[k]) for k in keys)


def triplet_loss():
    keys = ("near.oscr", "top1", "near.auroc")
    yield "Detector", *(COLUMNS[key] for key in keys)
    for name in CORE.split():
        rows = [on_the_suite(embedder, name) for embedder in ("snn-dinov2", "softmax")]
        gaps = (difference(*rows, key) for key in keys)
        yield f"`{name}`", *(gap(each.value, each.low, each.high) for each in gaps)


def losses():
    def oscr(embedder, detector):
        return figure(on_the_suite(embedder, detector).metrics["near.oscr"])

    keys, default = ("top1", "near.ncs_at_mn5"), on_the_suite("snn-dinov2", "knn-fusion")
    yield "Embedder", "OSCR", "Less `snn-dinov2`", *map(COLUMNS.get, keys), "OSCR of `max-logit`"
    for name in ("snn-dinov2", "softmax", *LOSSES):
        row = on_the_suite(name, "knn-fusion")
        lead = difference(row, default, "near.oscr")
        yield (
            f"`{name.split()[0]}`",
            oscr(name, "knn-fusion"),
            gap(lead.value, lead.low, lead.high) * (row is not default),
            *(figure(row.metrics[key]) for key in keys),
            oscr(name, "max-logit"),
        )


def classic():
    detectors = ("max-logit", "knn-radius", "knn-fusion", "mahalanobis")
    names = [f"frozen:image_size=112 + {name}" for name in detectors]
    yield "Suite", "Top-1", *(f"`{name}`" for name in detectors)
    for suite, title in CLASSIC.items():
        rows = named_entries(names, BOARDS / "classic" / suite)
        found = [replace(row, keys=["top1", "near.auroc"]).metrics for row in rows]
        yield title, figure(found[0]["top1"]), *(figure(each["near.auroc"]) for each in found)


def seeds():
    """The SNN's OSCR less that of `softmax`. Records of one task share their bootstrap draws."""

    def rounds(*entry):
        return replicates(osrbench.load_scores(published("pad-ufes-20", *entry)))["near.oscr"]

    yield "Detector", *(f"Seed {seed}" for seed in SEEDS), "Mean"
    for name in CORE.split():
        gaps = [rounds("snn-dinov2", name, seed) - rounds("softmax", name, seed) for seed in SEEDS]
        yield f"`{name}`", *(gap(**interval(each)) for each in (*gaps, sum(gaps) / len(gaps)))
