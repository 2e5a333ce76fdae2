"""What the site shows of a ranking, as JSON values. Every figure is computed and worded here."""

import base64
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from osrbench.leaderboards import glossary, summary
from osrbench.leaderboards.ranking import Standings
from osrbench.leaderboards.rows import Mean, Row, difference
from osrbench.metrics import catalogue
from osrbench.metrics.means import over_tasks
from osrbench.records.schema import Metric
from osrbench.reports import curves, wording

type Json = dict[str, Any]
type Writers = Mapping[str, Callable[[Standings], str]]


def _figure(metric: Metric) -> Json:
    text, _, interval = wording.figure(metric).partition(" ")
    return {end: round(100 * value, 4) for end, value in metric} | {"text": text, "aside": interval}


def _number(value: float, factor: int = 100) -> Json:
    return {"value": round(factor * value, 4), "text": f"{factor * value:.1f}"}


def _cells(row: Row, standings: Standings) -> Json:
    """By the key of their column. An entry that lacks a task has no mean."""
    key = standings.ranked_by
    cells = {f"task:{k}": _number(cell.value(key)) for k, cell in row.cells.items()}
    cells = cells if standings.is_suite else {}
    if row.missing:
        return cells
    cells |= {key: _figure(row.metrics[key]) for key in standings.columns}
    if row.held_back:
        cells["held-back"] = _figure(row.held_back.figure)
    if row.mean_rank and standings.is_suite:
        cells["mean-rank"] = _number(row.mean_rank, 1)
    return cells


def _columns(standings: Standings) -> list[Json]:
    """`view` names the view of a suite that shows a column. Without one, both do."""

    def column(key: str, heading: str, meaning: str, sign: int, **more: object) -> Json:
        return {"key": key, "heading": heading, "meaning": meaning, "sign": sign} | more

    first, *others = (
        column(key, heading, glossary.metric(key), catalogue.sign(key))
        for key, heading in standings.columns.items()
    )
    if not standings.is_suite:
        return [first, *others]
    found = [first]
    if any(row.held_back for row in standings.shown):
        found += [column("held-back", "Non-development", glossary.HELD_BACK, first["sign"])]
    found += [column("mean-rank", "Mean rank", glossary.MEAN_RANK, -1, view="metrics")]
    found += [each | {"view": "metrics"} for each in others]
    for label, task in standings.tasks.items():
        group, _, name = label.rpartition("/")
        about = {"view": "tasks", "group": group, "development": label in standings.development}
        if task.records:
            record = task.records[0].record
            names = map(wording.class_names(record).get, record.protocol.options.unknown)
            about |= {"board": task.name, "names": ", ".join(filter(None, names))}
        found += [column(f"task:{label}", name, "", first["sign"], **about)]
    return found


def _verdict(best: Row, rivals: Sequence[Row], key: str) -> str:
    """A lead must hold on the tasks that nothing was tuned on, and agree with the marks of ties."""

    def least_lead(pairs: Iterable[tuple[Mean | None, Mean | None]]) -> int:
        gaps = (difference(ours, theirs, key) for ours, theirs in pairs if ours and theirs)
        return min((catalogue.sign(key) * gap.sign for gap in gaps), default=1)

    lead = least_lead((best, row) for row in rivals)
    if lead > 0 and least_lead((best.held_back, row.held_back) for row in rivals) < 1:
        return "Not clearly. The best SNN leads, but not beyond doubt on the non-development tasks."
    if lead > 0 and any(row.tied for row in rivals):
        return "Not clearly. The best SNN leads, but not beyond doubt among so many entries."
    return {
        1: "Yes. The best SNN is ahead of every other kind of network here.",
        0: "Not clearly. These data cannot tell the best SNN from its strongest alternative.",
        -1: "No. Another kind of network is ahead of the best SNN.",
    }[lead]


def _compared_on(standings: Standings) -> list[str]:
    """The options with which `compare` takes entries. Without them it takes single records."""
    means = any(len(row.checked) > 1 for row in standings.shown)
    return ["--board", standings.path or "."] if standings.path or means else []


def _curves(row: Row, sets: Sequence[str]) -> list[Any]:
    """By set and kind, in thousandths, and as the same mean as the row's figures."""
    by_task = [
        np.mean([[c.curves()[name] for name in sets] for c in cell.checked], 0).ravel()
        for cell in row.cells.values()
    ]
    mean = over_tasks(by_task, [task.dataset for task in row.tasks.values()])
    return (1000 * mean).round().astype(int).reshape(len(sets), len(curves.KINDS), -1).tolist()


def _entry(row: Row, standings: Standings, sets: Sequence[str]) -> Json:
    entry: Json = {
        "title": row.title,
        "embedder": row.embedder,
        "detector": row.detector,
        "family": row.record.embedder.family,
        "tags": [
            f"{row.features} features",
            *[f"{len(row.seeds)} seeds"] * bool(row.seeds[1:]),
        ],
        "rank": row.rank,
        "tied": row.tied,
        "cells": _cells(row, standings),
        "facts": glossary.facts(row, standings),
        "command": standings.command(row),
        "needs": glossary.needs(row, standings),
    }
    if not row.missing:
        rounds = row.rounds[standings.ranked_by].astype("<f4").tobytes()
        name = row.title if _compared_on(standings) else row.record.name
        entry |= {"rounds": base64.b64encode(rounds).decode(), "argument": shlex.quote(name)}
        entry["curves"] = _curves(row, sets) if sets else []
    return entry


def content(standings: Standings, tables: Writers) -> Json:
    rows = [*standings.shown, *standings.incomplete]
    shared = set.intersection(*({*wording.set_titles(each)} for each in standings.records))
    sets = [name for name in wording.set_titles(standings.example) if name in shared]
    *introduction, reading = summary.introduction(standings)
    best, others = summary.rivals(standings)
    rivals = [row for row in others if row.record.embedder.family != "siamese"]
    # With inputs, the rival may be the inputs alone, which is no kind of network.
    decided = best and rivals and not standings.has_inputs
    return {
        "title": standings.title,
        "suite": standings.is_suite,
        "introduction": introduction,
        "classes": glossary.classes(standings),
        "verdict": _verdict(best, rivals, standings.ranked_by) if best and decided else "",
        "answer": list(summary.snn_against_alternatives(standings)) if best else [],
        "pair": [row.title for row in (best, *rivals) if row and row in standings.shown][:2],
        "compare": shlex.join(_compared_on(standings)),
        "folder": "a clone" if standings.path else "the folder of the records",
        "reading": reading,
        "columns": _columns(standings),
        "entries": [_entry(row, standings, sets) for row in rows],
        "references": [
            {"title": each.label, "source": each.source}
            | {"cells": {key: _number(value) for key, value in each.metrics.items()}}
            for each in standings.references
        ],
        "sets": ["near" if name == "near" else f"far: {name}" for name in sets],
        "kinds": [[kind.upper(), *curves.AXES[kind]] for kind in curves.KINDS],
        "shares": (100 * curves.SHARES).round(4).tolist(),
        "embedders": glossary.embedders(rows),
        "credits": summary.credits(standings),
        "downloads": {
            f"{standings.name.replace('/', '-')}.{suffix}": write(standings)
            for suffix, write in tables.items()
        },
    }
