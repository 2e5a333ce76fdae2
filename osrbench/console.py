"""Terminal pieces. Messages and progress go to standard error: standard output is for results."""

from collections.abc import Collection, Iterator

from rich.console import Console
lazy from rich import box
lazy from rich import progress as columns
lazy from rich.table import Table

from osrbench.errors import printable

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    """Tell the user something while work goes on."""
    stderr.print(printable(message), soft_wrap=True)


def table(*headers: str, left: int = 1) -> Table:
    """A plain table. Columns after the first `left` hold numbers."""
    rows = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, header in enumerate(headers):
        rows.add_column(header, justify="left" if number < left else "right", overflow="fold")
    return rows


def bar(*amounts: columns.ProgressColumn) -> columns.Progress:
    """A progress display with the given columns between the bar and the clock."""
    return columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        *amounts,
        columns.TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        refresh_per_second=2,
        redirect_stdout=False,
    )


def progress[T](items: Collection[T], description: str) -> Iterator[T]:
    """Iterate under a progress bar. A single step needs none."""
    if len(items) <= 1:
        yield from items
        return
    with bar(columns.TaskProgressColumn()) as display:
        task = display.add_task(description, total=len(items))
        for item in items:
            yield item
            display.advance(task)
