"""The commands that run a benchmark."""

from pathlib import Path
from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json


def _request(context: typer.Context, **changes: object) -> dict[str, Any]:
    """The command's options, which the Python API takes under the same names."""
    given = context.params | changes
    return {k: v for k, v in given.items() if k != "json" and v not in (None, (), [])}


def run(
    context: typer.Context,
    dataset: options.Dataset,
    detector: Annotated[
        list[str], typer.Option(help="NAME, NAME:key=value,... or all. Repeatable.", metavar="X")
    ],
    embedder: options.Embedder = None,
    protocol: options.Protocol = "grouped",
    folds: Annotated[
        int, typer.Option(help="How many of the 5 folds to run.", rich_help_panel=options.TASK)
    ] = 1,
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
        Path, typer.Option(help="Where records go.", rich_help_panel=options.MACHINE)
    ] = Path("results"),
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train an embedder, score detectors on it, and write a record for each."""
    from osrbench.reports.terminal import summary

    failure = None
    try:
        with quiet_plugins():
            records = osrbench.run(**_request(context))
    except osrbench.DetectorsFailed as error:
        records, failure = list(error.records), error
    if json:
        show_json([record.model_dump(mode="json") for record in records])
    elif records:
        show(summary(records))
        show(f"Record: {records[0].folder}" if len(records) == 1 else f"Records: {out}")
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
        osrbench.export(**_request(context, detector=detector[0]))
    show(f"Model: {out} (its README.md has the test figures)")
