"""The commands that set up a board."""

from pathlib import Path
from typing import Annotated, Any

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show
from osrbench.contracts.request import MACHINE, TASK

app = typer.Typer(help="Start a board or suite, or publish features on it.", no_args_is_help=True)


@app.command()
@options.takes(TASK, "data_dir")
def new(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Such as leaderboards/my-task.")],
    title: Annotated[str | None, typer.Option(help="The heading of its tables.")] = None,
    **task: Any,
) -> None:
    """Fix the task that records are verified against. With --unknown each, a suite of them."""
    with quiet_plugins():
        osrbench.new_board(**options.given(context, dataset=task["dataset"]))
    show(f"Board: {folder}. Next: osrbench run --board {folder} --detector NAME")


@app.command()
@options.takes("dataset", "far", "embedder", "outliers", "seed", MACHINE)
def features(
    context: typer.Context,
    board: Annotated[Path, typer.Argument(help="A board or a suite.")],
    name: Annotated[str | None, typer.Option(help="Default: the embedder's name.")] = None,
    url: Annotated[
        list[str] | None,
        typer.Option(help="A folder on the web that you will copy the files to. Repeatable."),
    ] = None,
    **_: Any,
) -> None:
    """Publish an embedder's features, so that detectors can be scored with no images."""
    with quiet_plugins():
        folders = osrbench.publish_features(**options.given(context))
    for folder in folders:
        show(f"Features: {folder}")
    show(f"Next: osrbench run --board {board} --features {folders[0].name} --detector NAME")
