"""The commands that make, check and publish many records."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.console import table
from osrbench.errors import a_few, printable, refuse
lazy from osrbench.leaderboards.compare import title
lazy from osrbench.leaderboards.publish import FORMATS
lazy from osrbench.leaderboards.terminal import outermost, terminal
lazy from osrbench.reports import wording

Paths = Annotated[
    list[Path], typer.Argument(help="Records, boards, suites, or folders that hold them.")
]
Side = Annotated[
    str, typer.Argument(help='A record\'s folder or, with --board, "EMBEDDER + DETECTOR".')
]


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
        osrbench.refresh_tables(*{o.board for o in outcomes if o.board and o.made + o.skipped})
    refuse([f"{each.title}: {failure}" for each in outcomes for failure in each.failures])


def verify(
    paths: Paths,
    rerun: Annotated[
        bool,
        typer.Option("--rerun", help="Also run the detectors again on the published features."),
    ] = False,
) -> None:
    """Check records' hashes, thresholds and metrics, and their samples against their board."""
    with quiet_plugins():
        boards = list(osrbench.verify(paths, rerun).values())
    show(f"Records verified: {len(boards):,}.")
    if loose := boards.count(None):
        show(f"On no board, and so not checked against a task file: {loose:,}.")


def compare(
    first: Side,
    second: Side,
    board: Annotated[
        list[Path] | None,
        typer.Option(help="Compare two entries of this board, suite or folder. Repeatable."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Show the first's metrics less the second's, with paired intervals."""
    found = osrbench.compare(first, second, board or None)
    if json:
        return show_json(
            [
                {"metric": key, **asdict(gap), "first": dict(gap.first), "second": dict(gap.second)}
                for key, gap in found.items()
            ]
        )
    for letter, side in zip("AB", (first, second), strict=True):
        show(f"{letter}: {side if board else title(side)}")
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
    rank_by: Annotated[
        str | None, typer.Option(help="Such as auroc. Default: oscr.", metavar="METRIC")
    ] = None,
    columns: Annotated[str, typer.Option(help="The metrics to show.", metavar="A,B,C")] = "",
    top: Annotated[int | None, typer.Option(help="Show the best N alone.", metavar="N")] = None,
    repository: Annotated[
        str | None,
        typer.Option(help="The address of the code, for the site's links.", metavar="URL"),
    ] = None,
) -> None:
    """Verify records, and rank them on each task and each suite."""
    view = rank_by, columns, top
    rankings = osrbench.leaderboard(paths, out, formats or FORMATS, check, *view, repository)
    if check:
        return show(f"The files in {out} are up to date.")
    for standings in outermost(rankings):
        show(terminal(standings))
    if out:
        show(f"Leaderboard: {out}")
