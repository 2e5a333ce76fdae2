"""The commands that run a benchmark."""

from pathlib import Path
from typing import Annotated

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
lazy from osrbench.reports.terminal import summary


def run(
    context: typer.Context,
    detector: Annotated[
        list[str], typer.Option(help="NAME, NAME:key=value,... or all. Repeatable.", metavar="X")
    ],
    dataset: Annotated[str | None, options.DATASET] = None,
    board: Annotated[
        Path | None, typer.Option(help="Take the task from this board, and add the records to it.")
    ] = None,
    embedder: options.Embedder = None,
    protocol: options.Protocol = "grouped",
    folds: options.Folds = 1,
    seed: options.Seed = 0,
    split_seed: options.SplitSeed = 0,
    unknown: options.Unknown = None,
    exclude: options.Exclude = None,
    far: options.Far = None,
    group_by: options.GroupBy = None,
    reject_rate: options.RejectRate = 0.05,
    device: options.Device = "auto",
    data_dir: options.DataDir = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Where records go. Default: results, or the board.",
            rich_help_panel=options.MACHINE,
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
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
    elif records:
        show(summary(records))
        folder = records[0].folder
        show(f"Record: {folder}" if len(records) == 1 else f"Records: {folder.parent}")
    if board and records and not out:
        osrbench.refresh_tables(board)
    if failure:
        raise failure


def export(
    context: typer.Context,
    dataset: options.Dataset,
    detector: Annotated[list[str], typer.Option(help="NAME or NAME:key=value,...", metavar="X")],
    out: Annotated[Path, typer.Option(help="The model's folder.", metavar="MODEL")],
    embedder: options.Embedder = None,
    protocol: options.Protocol = "grouped",
    folds: Annotated[int, typer.Option(hidden=True)] = 1,
    seed: options.Seed = 0,
    split_seed: options.SplitSeed = 0,
    unknown: options.Unknown = None,
    exclude: options.Exclude = None,
    far: options.Far = None,
    group_by: options.GroupBy = None,
    reject_rate: options.RejectRate = 0.05,
    device: options.Device = "auto",
    data_dir: options.DataDir = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Save one embedder and detector as a model that `predict` can use."""
    if len(detector) > 1:
        raise osrbench.OsrbenchError("A model is one detector. Give --detector once.")
    with quiet_plugins():
        osrbench.export(**options.given(context, detector=detector[0]))
    show(f"Model: {out} (its README.md has the test figures)")
