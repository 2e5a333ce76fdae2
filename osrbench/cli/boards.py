"""The commands that make, check and publish many records."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.console import table
from osrbench.contracts.request import TASK
from osrbench.errors import a_few, printable, refuse
lazy from osrbench.leaderboards.publish import FORMATS
lazy from osrbench.leaderboards.terminal import terminal
lazy from osrbench.reports import wording

app = typer.Typer(help="Start a board.", no_args_is_help=True)

Paths = Annotated[list[Path], typer.Argument(help="Records, boards, or folders that hold them.")]
Record = Annotated[Path, typer.Argument(help="A record's folder.")]


@app.command()
@options.takes(TASK, "data_dir")
def new(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Such as leaderboards/my-task.")],
    title: Annotated[str | None, typer.Option(help="The heading of its tables.")] = None,
    **task: Any,
) -> None:
    """Write the settings and task file that records are verified against."""
    with quiet_plugins():
        osrbench.new_board(**options.given(context, dataset=task["dataset"]))
    show(f"Board: {folder}. Next: osrbench run --board {folder} --detector NAME")


def sweep(
    plan: Annotated[Path, typer.Argument(metavar="PLAN.toml")],
    scheduler: Annotated[
        str | None, typer.Option(help="Run on this Dask scheduler.", metavar="ADDRESS")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would run.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Where records go, in place of the plan's folders.")
    ] = None,
) -> None:
    """Run a plan's datasets x embedders x detectors x options x seeds."""
    with quiet_plugins():
        outcomes = osrbench.sweep(plan, out, scheduler, dry_run)
    rows = table("Job", "To run" if dry_run else "Not run", "Finished before", "Made", left=2)
    for each in outcomes:
        rows.add_row(
            each.title, a_few(each.pending, 40), *map(str, map(len, (each.skipped, each.made)))
        )
    show(rows)
    if not dry_run:
        for board in dict.fromkeys(o.board for o in outcomes if o.board and o.made + o.skipped):
            osrbench.refresh_tables(board)
    refuse([f"{each.title}: {failure}" for each in outcomes for failure in each.failures])


def verify(paths: Paths) -> None:
    """Check records' hashes, thresholds and metrics, and their samples against their board."""
    boards = list(osrbench.verify(paths).values())
    show(f"Records verified: {len(boards):,}.")
    if loose := boards.count(None):
        show(f"On no board, and so not checked against a task file: {loose:,}.")


def compare(first: Record, second: Record, json: options.Json = False) -> None:
    """Show the first record's metrics less the second's, with paired intervals."""
    found = osrbench.compare(first, second)
    if json:
        return show_json(
            [
                {"metric": key, **asdict(gap), "first": dict(gap.first), "second": dict(gap.second)}
                for key, gap in found.items()
            ]
        )
    for letter, record in zip("AB", map(osrbench.load_record, (first, second)), strict=True):
        specs = f"{record.embedder.spec()} + {record.detector.spec()}"
        show(f"{letter}: {specs} on {record.dataset.name}, seed {record.seed}")
    rows = table("Metric", "A", "B", "A - B", "")
    for key, gap in found.items():
        figures = map(wording.figure, (gap.first, gap.second))
        change = wording.gap(gap.value, gap.low, gap.high)
        rows.add_row(printable(key), *figures, change, "*" * abs(gap.sign))
    show(rows)
    show("Percentage points, with 95% intervals. A * marks those that leave out zero.")


def leaderboard(
    paths: Paths,
    out: Annotated[
        Path | None, typer.Option(help="Write the site and the tables here.", metavar="DIR")
    ] = None,
    formats: Annotated[
        list[str] | None, typer.Option("--format", help="Only md, csv, tex or html. Repeatable.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a file is out of date.")
    ] = False,
) -> None:
    """Verify and rank records, one board a task."""
    rankings = osrbench.leaderboard(paths, out, formats or FORMATS, check)
    if check:
        return show(f"The files in {out} are up to date.")
    for standings in rankings:
        show(terminal(standings))
    if out:
        show(f"Leaderboard: {out}")
