"""The command that runs a benchmark."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.contracts.request import MACHINE, METHOD, TASK
lazy from osrbench.leaderboards.terminal import terminal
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
    failure = None
    try:
        with quiet_plugins():
            records = osrbench.run(**options.given(context))
    except osrbench.DetectorsFailed as error:
        records, failure = list(error.records), error
    if json:
        show_json([record.model_dump(mode="json") for record in records])
    elif len(records) == 1:
        show(summary(records[0]))
        show(f"Record: {records[0].folder}")
    elif records:
        for standings in osrbench.leaderboard(records):
            show(terminal(standings))
        show(f"Records: {os.path.commonpath([each.folder.absolute().parent for each in records])}")
    if board and any(each.projection_shared for each in records):
        osrbench.refresh_tables(board)
    if failure:
        raise failure
