"""The command that runs a benchmark."""

from pathlib import Path
from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.contracts.request import MACHINE, METHOD, TASK
from osrbench.errors import a_few, collecting, refuse
lazy from osrbench.leaderboards.terminal import run_table
lazy from osrbench.reports.terminal import summary


@options.takes(TASK, METHOD, MACHINE, repeatable=("embedder", "features", "seed"))
def run(
    context: typer.Context,
    detector: Annotated[
        list[str],
        typer.Option(help="NAME, NAME:key=value,..., all, or network. Repeatable.", metavar="X"),
    ],
    board: Annotated[
        Path | None,
        typer.Option(help="Take the task from this board or suite, and add the records to it."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Where records go. Default: results, or the board.", rich_help_panel=MACHINE
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    **_: Any,
) -> None:
    """Train an embedder, score detectors on it, and write a record for each."""
    problems, ranking = list[str](), None
    try:
        with quiet_plugins():
            records = osrbench.run(**options.given(context))
    except osrbench.DetectorsFailed as error:
        records, problems = list(error.records), error.problems
    on_board = board and any(each.projection_shared for each in records)
    with collecting(problems):
        if board and on_board:
            ranking = osrbench.refresh_tables(board, like=records[0])
    if json:
        show_json([record.model_dump(mode="json") for record in records])
    elif records:
        if len(records) == 1:
            show(summary(records[0]))
        if len(records) > 1 or ranking:
            show(run_table(records, ranking))
        folders = a_few(dict.fromkeys(each.folder.parent for each in records), 2)
        show(f"Record: {records[0].folder}" if len(records) == 1 else f"Records: {folders}")
    refuse(problems)
