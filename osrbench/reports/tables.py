"""The tables of a report: the record's own figures, and counts that pool its folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from osrbench.metrics import catalogue
from osrbench.metrics.bootstrap import evaluate
from osrbench.metrics.shares import counted
from osrbench.records.layout import SCORES
from osrbench.records.schema import Metric, Record
from osrbench.reports import wording

MOST_VALUES = 30
"""A breakdown shows this many of its commonest values."""
MOST_NUMBERS, BINS = 10, 4
"""An attribute with more numbers than the first is divided into as many ranges as the second."""
FEWEST_RANKED = 5
"""With fewer samples on one side, the interval of an AUROC would be far too narrow."""


class Cell(NamedTuple):
    text: str
    aside: str = ""
    """In small print below it."""


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    headers: list[Cell]
    rows: list[list[Cell]]


def _figure(metric: Metric | None) -> Cell:
    value, _, interval = wording.figure(metric).partition(" ")
    return Cell(value, interval)


def _count(rows: pd.DataFrame, hit: pd.Series) -> Cell:
    if rows.empty:
        return Cell("n/a")
    found = counted(rows, hit)
    share = wording.figure(Metric(value=found.value, low=found.low, high=found.high))
    return Cell(f"{found.hits:,} of {found.total:,}", share.replace(" ", "% "))


def _correct(rows: pd.DataFrame) -> pd.Series:
    return rows["label"] == rows["predicted"]


def _class(record: Record, name: str) -> Cell:
    return Cell(name, wording.class_names(record).get(name, ""))


def repeats(unknown: pd.DataFrame) -> str:
    """Says so if these rows hold a sample more than once."""
    sets = unknown.groupby("set", sort=False)["id"].agg(["nunique", "size"])
    sizes = [
        f"the {n:,} {name} samples give {tests:,} tests" for name, n, tests in sets.itertuples()
    ]
    return (
        " An unknown sample is tested by every fold that has not trained on its group, and counts "
        f"once for each: {', and '.join(sizes)}."
    ) * bool((sets["nunique"] < sets["size"]).any())


def headline(record: Record) -> Iterator[Table]:
    def rows(about: str, *sets: str) -> list[list[Cell]]:
        return [
            [Cell(title, wording.explanation(name))]
            + [_figure(record.metrics.get(catalogue.key(name, s) if s else name)) for s in sets]
            for name, title in catalogue.titles(about).items()
            if any((catalogue.key(name, s) if s else name) in record.metrics for s in sets)
        ]

    caption = "Known classes are those that the model was trained on."
    yield Table("Known classes", caption, [Cell("Figure"), Cell("%")], rows("known", ""))
    if sets := wording.set_titles(record):
        caption = (
            "Near unknowns are classes of the same dataset that were held out of training. Far "
            'ones come from another dataset. Only NCS and top-1 with "new" use the threshold: '
            "the others are read off the curves, so no count gives them."
        )
        headers = [Cell("Figure"), *map(Cell, sets.values())]
        yield Table("Unknowns", caption, headers, rows("set", *sets))
    if found := rows("calibration", ""):
        caption = "Whether the class probabilities can be believed. These pool the folds."
        yield Table("Probabilities", caption, [Cell("Figure"), Cell("%")], found)
    if record.protections:
        caption = (
            "A referred sample goes to a person. These pool the folds, as the counts above do."
        )
        found = [
            [
                Cell(catalogue.heading(key), wording.explanation(catalogue.parse(key).name)),
                _figure(record.metrics[key]),
            ]
            for key in wording.referral_keys(record)
        ]
        yield Table("Referrals", caption, [Cell("Figure"), Cell("%")], found)


def known_classes(record: Record, test: pd.DataFrame) -> Table:
    known = test.loc[test["set"] == "known", ["id", "group", "label", "predicted", "rejected"]]

    def outcomes(rows: pd.DataFrame) -> list[Cell]:
        right, rejected = _correct(rows), rows["rejected"]
        return [_count(rows, h) for h in (~rejected & right, ~rejected & ~right, rejected, right)]

    rows = []
    for name in record.task.classes:
        ours, others = known[known["label"] == name], known[known["label"] != name]
        specificity = _count(others, others["predicted"] != name)
        rows.append([_class(record, name), *outcomes(ours), specificity])
    headers = [
        Cell("Class"),
        Cell("Right", "accepted, and named correctly"),
        Cell("Wrong", "accepted as another class"),
        Cell("Rejected", "called new"),
        Cell("Sensitivity", "named correctly, if nothing is rejected"),
        Cell("Specificity", "other classes not taken for it, if nothing is rejected"),
    ]
    caption = (
        "Each test sample is right, wrong or rejected, as in the confusion matrix. Sensitivity "
        "adds to the right ones those that were rejected though their likeliest class was correct."
    )
    return Table(
        "By known class", caption, headers, [*rows, [Cell("All"), *outcomes(known), Cell("")]]
    )


def unknown_classes(record: Record, test: pd.DataFrame) -> Table:
    unknown = test[test["set"] != "known"]
    near = unknown[unknown["set"] == "near"]
    parts = [(_class(record, str(name)), rows) for name, rows in near.groupby("label")]
    parts += [(Cell(f.name, "far"), unknown[unknown["set"] == f.name]) for f in record.far]
    rows = []
    for title, part in parts:
        taken = part["predicted"][~part["rejected"]].value_counts().head(3)
        rows.append(
            [
                title,
                Cell(f"{part['id'].nunique():,}"),
                _count(part, part["rejected"]),
                Cell(", ".join(f"{name}: {count:,}" for name, count in taken.items())),
            ]
        )
    headers = [Cell("Unknown"), Cell("Samples"), Cell("Caught", "tests that called it new")]
    headers += [Cell("Accepted as", "the three commonest classes")]
    caption = f"The model should call all of these new.{repeats(unknown)}"
    return Table("By unknown class", caption, headers, rows)


def _pooled_auroc(rows: pd.DataFrame) -> Metric | None:
    samples = rows.groupby("set")["id"].nunique()
    if len(samples) < 2 or samples.min() < FEWEST_RANKED:
        return None
    return Metric(**evaluate(rows[[*SCORES]].assign(fold=0), fixed=[0.0])["near.auroc"])


def _binned(values: pd.Series) -> tuple[pd.Series, list[str]]:
    """Many different numbers become ranges of like size. Numbers come first, and blanks last."""
    numbers = pd.to_numeric(values, errors="coerce")
    numbers = numbers.where(np.isfinite(numbers))
    if numbers.nunique() > MOST_NUMBERS:
        edges = numbers.quantile(np.arange(1, BINS) / BINS, "lower")
        bins = numbers.groupby(np.searchsorted(edges, numbers))
        ends = zip(bins.transform("min"), bins.transform("max"), strict=True)
        ranges = [
            f"{low:.10g} to {high:.10g}" if low < high else f"{low:.10g}" for low, high in ends
        ]
        values = values.where(numbers.isna(), np.array(ranges))
    keys = pd.DataFrame({"blank": values == "", "number": numbers, "text": values})
    return values, list(keys.sort_values(list(keys.columns))["text"].unique())


def breakdown(test: pd.DataFrame, attribute: str) -> Table:
    test = test[test["set"].isin(["known", "near"])]
    # Folds score on scales of their own, and ranks put them on one.
    test = test.assign(score=test.groupby("fold")["score"].rank(pct=True))
    values, order = _binned(test[f"attribute.{attribute}"])
    commonest = {*values.value_counts().index[:MOST_VALUES]}
    name, held_out = attribute.replace("_", " "), test[test["set"] == "near"]
    headers = [
        Cell(name.capitalize()),
        Cell("Top-1", "knowns named correctly, if nothing is rejected"),
        Cell("Rejected", "knowns called new"),
        Cell("Unknowns", "samples of the held-out classes"),
        Cell("Caught", "tests that called them new"),
        Cell("AUROC", "from the scores' ranks, so no count gives it"),
    ][: 6 if len(held_out) else 3]
    rows = []
    for value in (value for value in order if value in commonest):
        among = test[values == value]
        known, near = (among[among["set"] == each] for each in ("known", "near"))
        cells = [
            Cell(value or "not recorded"),
            _count(known, _correct(known)),
            _count(known, known["rejected"]),
            Cell(f"{near['id'].nunique():,}"),
            _count(near, near["rejected"]),
            _figure(_pooled_auroc(among)),
        ]
        rows.append(cells[: len(headers)])
    caption = "The rows share their thresholds, and differ in their mix of classes as well."
    caption += f" These are its {MOST_VALUES} commonest values." * (values.nunique() > MOST_VALUES)
    caption += f" AUROC needs {FEWEST_RANKED} samples on each side." * bool(len(held_out))
    return Table(f"By {name}", caption + repeats(held_out), headers, rows)


def counts(record: Record, scores: pd.DataFrame, by: Sequence[str] = ()) -> Iterator[Table]:
    """`by` names attributes of the scores beside the record's own."""
    test = scores[scores["part"] == "test"]
    yield known_classes(record, test)
    if wording.set_titles(record):
        yield unknown_classes(record, test)
    yield from (breakdown(test, name) for name in (*record.dataset.breakdowns, *by))
