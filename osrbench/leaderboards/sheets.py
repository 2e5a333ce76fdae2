"""A ranking as rows of plain text, which each format then escapes in its own way."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from osrbench.errors import a_few
from osrbench.leaderboards.ranking import Standings
from osrbench.leaderboards.rows import Mean, Row
from osrbench.metrics import catalogue
from osrbench.records.schema import Metric
from osrbench.reports import wording

FACTS: dict[str, Callable[[Row], str]] = {
    "Rank": lambda row: f"{row.rank}{'*' * row.tied}",
    "Embedder": lambda row: row.embedder,
    "Detector": lambda row: row.detector,
    "Seeds": lambda row: " ".join(map(str, row.seeds)),
    "Features": lambda row: row.features,
    "Family": lambda row: row.record.embedder.family,
    "Pretraining": lambda row: row.record.embedder.pretraining,
    "Copy": lambda row: row.copy,
}
ABOUT_THE_EMBEDDER = ["Family", "Pretraining", "Copy"]


@dataclass(frozen=True)
class Sheet:
    title: str
    headers: list[str]
    rows: list[list[str]]
    numeric: range
    """The columns of figures."""
    notes: list[str]
    best: set[tuple[int, int]] = field(default_factory=set)
    """The row and column of each column's best figure."""
    tasks: range = range(0)
    """The columns whose headings are the labels of tasks."""


@dataclass(frozen=True)
class _Column:
    heading: str
    text: Callable[[Row], str]
    merit: Callable[[Row], float]
    key: str = ""
    """The metric that a reference may give for it."""


def published(metrics: Mapping[str, float], key: str) -> str:
    return f"{100 * metrics[key]:.1f}" if key in metrics else ""


def _with_deviation(mean: Mean) -> str:
    spread = "" if mean.deviation is None else f" ± {100 * mean.deviation:.1f}"
    return f"{100 * mean.value(mean.keys[0]):.1f}{spread}"


def _of(heading: str, mean: Callable[[Row], Mean], text: Callable[[Mean], str]) -> _Column:
    """A column of the metric that ranks."""
    return _Column(
        heading,
        lambda row: text(mean(row)),
        lambda row: catalogue.sign(row.keys[0]) * mean(row).value(row.keys[0]),
    )


def _figures(standings: Standings, figure: Callable[[Metric], str]) -> Iterator[_Column]:
    def metric(key: str) -> _Column:
        return _Column(
            standings.columns[key],
            lambda row: figure(row.metrics[key]),
            lambda row: catalogue.sign(key) * row.value(key),
            key,
        )

    def worst(cell: Mean) -> str:
        return f"{100 * cell.value(cell.keys[0]):.1f} ({next(iter(cell.tasks))})"

    first, *others = map(metric, standings.columns)
    yield first
    if standings.is_suite:
        yield _of("Worst task", lambda row: row.cells[row.worst], worst)
        if any(row.held_back for row in standings.entries):
            yield _of(
                "Non-development", lambda row: row.held_back or row, lambda m: figure(m.figure)
            )
        yield _Column("Mean rank", lambda r: f"{r.mean_rank:.1f}", lambda r: -(r.mean_rank or 0))
    yield from others


def _sheet(
    title: str,
    standings: Standings,
    shown: Sequence[Row],
    columns: Sequence[_Column],
    brief: bool,
    notes: list[str],
    after: Sequence[str] = (),
) -> Sheet:
    """With `brief`, what all rows have in common goes to the notes."""
    origins = {row.features for row in shown}
    before = ["Rank", "Embedder", "Detector"] + ["Seeds"] * any(r.seeds != [0] for r in shown)
    if brief and len(origins) == 1:
        notes = [f"Features: {origins.pop()}.", *notes]
    else:
        before += ["Features"]
    rows = [
        [FACTS[name](row) for name in before]
        + [column.text(row) for column in columns]
        + [FACTS[name](row) for name in after]
        for row in shown
    ]
    best = set()
    for place, column in enumerate(columns, len(before)):
        most = max(map(column.merit, shown))
        best |= {(number, place) for number, row in enumerate(shown) if column.merit(row) == most}
    for each in standings.references:
        if any(figures := [published(each.metrics, column.key) for column in columns]):
            names = ["", each.label, "(reference)", *[""] * (len(before) - 3)]
            rows.append([*names, *figures, *[""] * len(after)])
            notes = [*notes, f"{each.label}: {each.source}"]
    headers = [*before, *(column.heading for column in columns), *after]
    return Sheet(title, headers, rows, range(len(before), len(before) + len(columns)), notes, best)


def ranking(
    standings: Standings,
    shown: Sequence[Row],
    brief: bool = False,
    figure: Callable[[Metric], str] = wording.figure,
) -> Sheet:
    """With `brief`, what each embedder has seen moves from the columns to the notes."""
    facts = {
        tuple(FACTS[name](row) for name in ("Embedder", *ABOUT_THE_EMBEDDER)): 0 for row in shown
    }
    notes = [f"{e}: {f}, pretraining {p}; data: {c}." for e, f, p, c in facts] * brief
    count = len(standings.entries)
    notes += [f"Shown: {len(shown):,} of {count:,} entries."] * (len(shown) < count)
    columns, after = list(_figures(standings, figure)), () if brief else ABOUT_THE_EMBEDDER
    return _sheet("Ranking", standings, shown, columns, brief, notes, after)


def by_task(standings: Standings, brief: bool = False) -> Sheet:
    def task(label: str) -> _Column:
        heading = label + "†" * (label in standings.development)
        return _of(heading, lambda row: row.cells[label], _with_deviation)

    columns = [_of("Mean", lambda row: row, _with_deviation), *map(task, standings.tasks)]
    notes = ["A † marks a development task."] * bool(standings.development)
    if any(len(row.seeds) > 1 for row in standings.shown):
        notes += ["After ± comes the standard deviation over seeds."]
    title = f"{standings.columns[standings.ranked_by]} by task"
    sheet = _sheet(title, standings, standings.shown, columns, brief, notes)
    return replace(sheet, tasks=sheet.numeric[1:])


def by_seed(standings: Standings) -> Sheet:
    def each(row: Row) -> str:
        return ", ".join(f"{seed}: {100 * value:.1f}" for seed, value in row.by_seed.items())

    repeated = (row for row in standings.shown if len(row.by_seed) > 1)
    rows = [[*row.method, row.features, _with_deviation(row), each(row)] for row in repeated]
    headers = ["Embedder", "Detector", "Features", "Mean ± deviation", "Each seed"]
    return Sheet(
        f"{standings.columns[standings.ranked_by]} by seed", headers, rows, range(3, 5), []
    )


def incomplete(rows: Sequence[Row]) -> Sheet:
    lines = [[*row.method, row.features, a_few(row.missing, 4)] for row in rows]
    headers = ["Embedder", "Detector", "Features", "Tasks that it lacks"]
    return Sheet("Incomplete entries", headers, lines, range(4, 4), ["They are not ranked."])


def all_of(
    standings: Standings, brief: bool = False, figure: Callable[[Metric], str] = wording.figure
) -> list[Sheet]:
    """Those that have rows."""
    found = [by_seed(standings), incomplete(standings.incomplete)]
    if standings.entries:
        tasks = [by_task(standings, brief)] if standings.is_suite else []
        found = [ranking(standings, standings.shown, brief, figure), *tasks, *found]
    return [sheet for sheet in found if sheet.rows]
