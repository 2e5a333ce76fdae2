"""The tables of docs/method.md, from the development records and the published boards."""

import functools

import pandas as pd

import osrbench
from osrbench.contracts.registry import create
from osrbench.metrics.bootstrap import interval, replicates
from osrbench.records.schema import Metric
from osrbench.reports.wording import figure, gap
from studies.headline import DATASETS, published
from studies.method.develop import DETECTORS, HELD_OUT, RECIPES, RECORDS, START

PAPER = {  # the paper's figure on PAD-UFES-20, and then on HAM10000
    ("Top-1", "top1"): ("74.3", "85.2"),
    ("Unseen class, AUROC", "near.auroc"): ("", ""),
    ("Unseen class, NCS", "near.ncs_at_mn5"): ("15.3", "8.5"),
    ("Faces, NCS", "far.lfw.ncs_at_mn5"): ("62.5", "23.2"),
    ("Melanoma sensitivity", "sensitivity.mel"): ("66.7", "59.8"),
}


def reached():
    yield "Data, unseen class", "Figure", "With `knn-fusion`", "With `knn-radius`", "The paper"
    for number, (board, title) in enumerate(DATASETS.items()):
        fusion, radius = (
            {k.lower(): v for k, v in published(board, "snn-dinov2", name).metrics.items()}
            for name in ("knn-fusion", "knn-radius")
        )
        for (name, key), paper in PAPER.items():
            yield title, name, figure(fusion[key]), figure(radius[key]), paper[number]


@functools.cache
def records():
    return [osrbench.load_record(folder) for folder in RECORDS.iterdir()]


@functools.cache
def rounds(recipe, detector):
    """The four tasks as the folds of one table, so that every round draws a patient once."""
    asked = [create(osrbench.Embedder, recipe).options, create(osrbench.Detector, detector).options]
    found = {
        r.protocol.options.unknown[0]: osrbench.load_scores(r)
        for r in records()
        if r.embedder.options.items() <= asked[0].items() and r.detector.options == asked[1]
    }
    table = pd.concat([found[name].assign(fold=n) for n, name in enumerate(HELD_OUT)])
    table = table.replace("MEL", "mel").reset_index(drop=True)
    validation = table[table.part == "validation"]
    judged = pd.concat([validation, validation.assign(part="test")], ignore_index=True)
    return replicates(table) | replicates(judged)


def _ablation(title, variants, columns):
    """The first variant's figures, then each other's paired difference from them."""
    yield title, *columns.values()
    (name, first), *others = variants.items()
    yield name, *(figure(Metric(**interval(first[key]))) for key in columns)
    for name, other in others:
        yield name, *(gap(**interval(other[key] - first[key])) for key in columns)


COLUMNS = {
    "top1": "Top-1",
    "sensitivity.mel": "Melanoma sensitivity",
    "near.auroc": "AUROC",
    "near.ncs_at_mn5": "NCS",
}


def _name(spec):
    return "the prototype" if spec == START else f"`{spec.rpartition(':')[2]}`"


def recipe():
    return _ablation("Recipe", {_name(r): rounds(r, DETECTORS[0]) for r in RECIPES}, COLUMNS)


def detector():
    return _ablation("Detector", {_name(d): rounds(RECIPES[0], d) for d in DETECTORS}, COLUMNS)


TABLES = (reached, recipe, detector)
