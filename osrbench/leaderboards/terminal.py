"""A ranking for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.segment import Segments
from rich.text import Text

from osrbench.console import table
from osrbench.errors import printable
from osrbench.leaderboards import sheets, summary
from osrbench.leaderboards.finding import absolute, find
from osrbench.leaderboards.ranking import Standings, together
from osrbench.leaderboards.tasks import method, tasks_of
from osrbench.leaderboards.verify import check_all
from osrbench.leaderboards.view import View
from osrbench.records.schema import Record
from osrbench.reports.wording import short_figure

GAP = 2
LEADERS = 3


@dataclass(frozen=True)
class _Fitted:
    """A sheet with the figures that the terminal has room for, so that no cell is torn apart."""

    sheet: sheets.Sheet
    kept: int = 1
    """The figures that are shown in any case."""

    def __rich_console__(
        self, console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        sheet = self.sheet
        headers, *rows = [[*map(printable, row)] for row in (sheet.headers, *sheet.rows)]
        widths = [GAP + max(map(cell_len, column)) for column in zip(headers, *rows, strict=True)]
        while (
            options.is_terminal
            and len(widths) > sheet.numeric.start + self.kept
            and sum(widths) - GAP > options.max_width
        ):
            widths.pop()
        shown = table(*headers[: len(widths)], left=sheet.numeric.start)
        shown.collapse_padding = True
        for row in rows:
            shown.add_row(*row[: len(widths)])
        whole = options if options.is_terminal else options.update_width(sum(widths))
        yield Segments(console.render(shown, whole))
        if hidden := headers[len(widths) :]:
            yield f"Widen the terminal to see: {', '.join(hidden)}."


def _parts(standings: Standings) -> Iterator[RenderableType]:
    yield Text(printable(standings.title), "bold")
    yield from map(printable, summary.introduction(standings))
    for number, sheet in enumerate(sheets.all_of(standings, True, short_figure)):
        if number or not standings.entries:
            yield Text(f"\n{printable(sheet.title)}", "bold")
        yield Group("", _Fitted(sheet), *[""] * bool(sheet.notes), *map(printable, sheet.notes))
    yield from ("", *map(printable, summary.snn_against_alternatives(standings)), "")


def terminal(standings: Standings) -> Group:
    return Group(*_parts(standings))


def outermost(rankings: Sequence[Standings]) -> list[Standings]:
    """Those that are no part of a suite with a complete entry, whose table shows them already."""
    held = {each: {record.folder for record in each.records} for each in rankings}
    suites = [each for each in rankings if each.is_suite and each.entries]
    return [
        each
        for each in rankings
        if not any(len(each.tasks) < len(s.tasks) and held[each] <= held[s] for s in suites)
    ]


def _holds(standings: Standings, records: Sequence[Record]) -> bool:
    ranked = {absolute(record.folder) for row in standings.entries for record in row.records}
    return all(absolute(record.folder) in ranked for record in records)


def run_table(records: Sequence[Record], among: Standings | None = None) -> Group:
    """One short table for the records of a run.

    If the ranking `among` holds them, they are shown at their places in it, below its leaders.
    """
    if among is None or not _holds(among, records):
        among = together(tasks_of(check_all(find(records), "light", View())), View())
    ours = set(map(method, records))
    rows = [row for n, row in enumerate(among.entries) if n < LEADERS or row.method in ours]
    parts: list[RenderableType] = [Text(printable(among.title), "bold")]
    parts += [printable(summary.subject(among)), ""]
    if rows:
        sheet = sheets.ranking(among, rows, True, short_figure)
        notes = [summary.reading(among), *summary.too_few_unknowns(among), *sheet.notes]
        parts += [_Fitted(sheet, 1 + among.is_suite), "", *map(printable, notes)]
    if lacking := [row for row in among.incomplete if row.method in ours]:
        parts += ["", "Not ranked:", _Fitted(sheets.incomplete(lacking))]
    return Group(*parts, "")
