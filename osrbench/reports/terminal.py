"""Records as terminal tables."""

from collections.abc import Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from osrbench import console
from osrbench.metrics.figures import set_key
from osrbench.records.schema import Record
from osrbench.reports.wording import (
    KNOWN,
    UNKNOWN,
    figure,
    overview,
    set_titles,
    short_figure,
    threshold_origin,
)

RANKED = ("oscr", "auroc", "ncs")


def _cell(figure: str) -> Text:
    value, _, interval = figure.partition(" ")
    return Text.assemble((value, "bold"), " ", (interval, "dim"))


def _single(record: Record) -> list[Table]:
    known = console.table("Known classes", "% (95% interval)")
    for key, title in KNOWN.items():
        known.add_row(title, _cell(figure(record.metrics.get(key))))
    sets = set_titles(record)
    unknown = console.table("Unknowns", *sets.values())
    for key, title in UNKNOWN.items():
        metrics = (record.metrics.get(f"{set_key(name)}.{key}") for name in sets)
        unknown.add_row(title, *(_cell(figure(metric)) for metric in metrics))
    return [known, unknown] if sets else [known]


def _ranked(records: Sequence[Record]) -> list[Table]:
    first, *others = [*set_titles(records[0])] or [""]
    columns = {f"{set_key(first)}.{key}": key.upper() for key in RANKED if first}
    columns |= {f"{set_key(name)}.ncs": f"NCS {name}" for name in others}
    columns |= {"mn": "MN", "top1": "Top-1"}
    order = f"{set_key(first)}.oscr" if first else "top1"
    table = console.table("Detector", *columns.values())
    table.caption = Text(f"Ranked by {order}. Percentages, with 95% intervals.")
    table.columns[0].no_wrap = table.collapse_padding = True
    for record in sorted(records, key=lambda record: -record.metrics[order].value):
        figures = (short_figure(record.metrics[key]) for key in columns)
        table.add_row(Text(record.detector.spec()), *map(_cell, figures))
    return [table]


def summary(records: Sequence[Record]) -> Group:
    """The records of one run: one in full, or several ranked."""
    first, single = records[0], len(records) == 1
    detector = f" + {first.detector.name}" if single else ""
    lines: list[Text | Table] = [
        Text(f"{first.embedder.name}{detector} on {first.dataset.name}", "bold"),
        Text(overview(first)),
    ]
    lines += [Text(threshold_origin(first))] if single else []
    for table in _single(first) if single else _ranked(records):
        lines += [Text(), table]
    lines += [Text(), *(Text(f"Note: {note}") for note in first.notes)]
    return Group(*lines)
