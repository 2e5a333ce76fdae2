"""The tables of docs/comparisons.md, from the classic boards and the records beside this file."""

from pathlib import Path
from statistics import fmean

import osrbench
from osrbench.reports.wording import figure

FOLDER = Path(__file__).parent
SUITE = FOLDER.parents[1] / "leaderboards/classic/tiny-imagenet"
THEIR_NAMES = {
    "msp": "Softmax",
    "odin": "ODIN",
    "mahalanobis": "Mahalanobis",
    "multi-mahalanobis": "Mahalanobis",
    "gram:by_confidence=true": "Gram",
}
# Published by Sastry and Oore, arXiv:1912.12510, in percent. The accuracies are their notebooks'.
TABLE_5 = {
    "Cifar10": {
        "Accuracy": 95.19,
        "Softmax": 89.3,
        "ODIN": 90.2,
        "Mahalanobis": 58.5,
        "Gram": 72.0,
    },
    "Cifar100": {
        "Accuracy": 77.63,
        "Softmax": 75.9,
        "ODIN": 74.2,
        "Mahalanobis": 60.1,
        "Gram": 64.2,
    },
}


def _records(folder, pattern="*"):
    return [osrbench.load_record(path) for path in sorted((folder / "records").glob(pattern))]


def vaze():
    keys, records = ("near.auroc", "top1"), []
    yield "Class split", "AUROC", "Top-1"
    for split in range(5):
        found = _records(SUITE / f"split-{split}", "*_classifier_max-logit_*")
        [record] = [r for r in found if r.embedder.options["weights"].startswith("vaze2022#")]
        records.append(record)
        yield str(split), *(figure(record.metrics[key]) for key in keys)
    yield "**Mean**", *(f"{100 * fmean(r.metrics[k].value for r in records):.2f}" for k in keys)
    yield "Published", "83.0", "84.2"


def sastry():
    yield (
        "Known",
        "Their figure",
        "Ours",
        "Training images",
        "Scored images",
        "Published",
        "Measured",
    )
    records = _records(FOLDER)
    records.sort(key=lambda r: (r.dataset.options["test"], r.dataset.options["train"]))
    for known, title in (("Cifar10", "CIFAR-10"), ("Cifar100", "CIFAR-100")):
        ours = [record for record in records if record.dataset.name == known]
        rows = [(next(r for r in ours if r.detector.name == "msp"), "top1", "Accuracy", "top-1")]
        rows += [
            (r, f"far.{r.far[0].name}.auroc", theirs, f"`{spec}`")
            for spec, theirs in THEIR_NAMES.items()
            for r in ours
            if r.detector.spec() == spec
        ]
        for number, (record, key, theirs, name) in enumerate(rows):
            counts = record.task.counts[0]
            unknown = sum(record.confusion.new[record.far[0].name]) * (key != "top1")
            yield (
                title * (not number),
                theirs,
                name,
                f"{counts.train:,}" * (theirs in ("Mahalanobis", "Gram")),
                f"{counts.known:,}" + f" + {unknown:,}" * bool(unknown),
                str(TABLE_5[known][theirs]),
                figure(record.metrics[key]),
            )


TABLES = [vaze, sastry]
