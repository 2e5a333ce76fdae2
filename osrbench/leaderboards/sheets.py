"""A ranking as rows of plain text, which each format then escapes in its own way."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from osrbench.leaderboards.ranking import Row, Standings
from osrbench.metrics.bootstrap import interval
from osrbench.records.schema import Metric
from osrbench.reports import wording

FACTS: dict[str, Callable[[Row], str]] = {
    "Rank": lambda entry: f"{entry.rank}{'*' * entry.tied}",
    "Embedder": lambda entry: entry.embedder,
    "Detector": lambda entry: entry.detector,
    "Seed": lambda entry: str(entry.record.seed),
    "Family": lambda entry: entry.record.embedder.family,
    "Pretraining": lambda entry: entry.record.embedder.pretraining,
    "Copy": lambda entry: entry.copy,
}
SPREAD_COLUMNS = 3


@dataclass(frozen=True)
class Sheet:
    title: str
    headers: list[str]
    rows: list[list[str]]
    numeric: range
    """The columns of figures."""
    notes: list[str]


def published(metrics: Mapping[str, float], key: str) -> str:
    return f"{100 * metrics[key]:.1f}" if key in metrics else ""


def ranking(standings: Standings, brief: bool = False) -> Sheet:
    """With `brief`, what each embedder has seen moves from the columns to the notes."""
    entries, columns = standings.entries, standings.columns
    seeds = ["Seed"] * any(entry.record.seed for entry in entries)
    before, after = ["Rank", "Embedder", "Detector", *seeds], ["Family", "Pretraining", "Copy"]
    notes = [f"{each.label}: {each.source}" for each in standings.references]
    if brief:
        facts = {
            e.embedder + e.copy: [FACTS[name](e) for name in ("Embedder", *after)] for e in entries
        }
        notes += [f"{e}: {f}, pretraining {p}; data: {c}." for e, f, p, c in facts.values()]
        after = []
    figure = wording.short_figure if brief else wording.figure
    rows = [
        [FACTS[name](entry) for name in before]
        + [figure(entry.metrics.get(key)) for key in columns]
        + [FACTS[name](entry) for name in after]
        for entry in entries
    ] + [
        ["", each.label, "(reference)", *[""] * len(seeds)]
        + [published(each.metrics, key) for key in columns]
        + [""] * len(after)
        for each in standings.references
    ]
    numeric = range(len(before), len(before) + len(columns))
    return Sheet("Ranking", [*before, *columns.values(), *after], rows, numeric, notes)


def spread(standings: Standings) -> list[Sheet]:
    """The entries that were trained with several seeds, if there are any."""
    repeats: dict[tuple[str, str], dict[int, Row]] = defaultdict(dict)
    for entry in standings.entries:
        repeats[entry.embedder, entry.detector].setdefault(entry.record.seed, entry)
    keys = list(standings.columns)[:SPREAD_COLUMNS]
    rows = []
    for names, by_seed in sorted(repeats.items(), key=lambda item: item[0][::-1]):
        if len(by_seed) > 1:
            rows.append([*names, ", ".join(map(str, sorted(by_seed)))])
            for key in keys:
                rounds = np.array([by_seed[seed].verified.rounds[key] for seed in sorted(by_seed)])
                mean = wording.figure(Metric(**interval(rounds.mean(0))))
                rows[-1] += [
                    mean,
                    f"{100 * rounds[:, 0].min():.1f} to {100 * rounds[:, 0].max():.1f}",
                ]
    headers = [word for key in keys for word in (f"Mean {standings.columns[key]}", "Range")]
    note = "The range is that of the seeds. The interval of their mean covers the samples alone."
    sheet = Sheet(
        "Spread over training seeds",
        ["Embedder", "Detector", "Seeds", *headers],
        rows,
        range(3, 3 + len(headers)),
        [note],
    )
    return [sheet] if rows else []
