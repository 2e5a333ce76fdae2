"""A ranking for the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

from osrbench.console import table
from osrbench.errors import printable
from osrbench.leaderboards import sheets, summary
from osrbench.leaderboards.ranking import Standings

GAP = 2


@dataclass(frozen=True)
class _Fitted:
    """A sheet with the figures that the terminal has room for, so that no cell is torn apart."""

    sheet: sheets.Sheet

    def __rich_console__(
        self, console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        sheet = self.sheet
        headers, *rows = [[*map(printable, row)] for row in (sheet.headers, *sheet.rows)]
        widths = [GAP + max(map(cell_len, column)) for column in zip(headers, *rows, strict=True)]
        fewest = sheet.numeric.start + 1 if options.is_terminal else len(widths)
        while len(widths) > fewest and sum(widths) - GAP > options.max_width:
            widths.pop()
        shown = table(*headers[: len(widths)], left=sheet.numeric.start)
        shown.collapse_padding = True
        for row in rows:
            shown.add_row(*row[: len(widths)])
        yield shown
        if hidden := headers[len(widths) :]:
            yield f"Widen the terminal, or add --out, to see: {', '.join(hidden)}."


def _parts(standings: Standings) -> Iterator[RenderableType]:
    yield Text(printable(standings.title), "bold")
    yield from map(printable, summary.introduction(standings))
    for sheet in (sheets.ranking(standings, brief=True), *sheets.spread(standings)):
        yield Group("", _Fitted(sheet), "", *map(printable, sheet.notes))
    yield from ("", *map(printable, summary.snn_against_alternatives(standings)), "")


def terminal(standings: Standings) -> Group:
    return Group(*_parts(standings))
