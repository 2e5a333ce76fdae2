"""The `osrbench` program."""

import errno
import gc
import os
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from osrbench.cli import benchmark, boards, data, models, plugins, results, setup
from osrbench.console import say
from osrbench.errors import OsrbenchError

NO_SPACE = ". Free some space, or set OSRBENCH_CACHE to a larger disk, and run it again."

app = typer.Typer(
    help="Open-set recognition benchmarks: classify what is known, and say 'new' to the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(benchmark.run)
app.command("list")(plugins.list_plugins)
app.command()(results.report)
app.command()(results.plot)
for command in (boards.compare, boards.verify, boards.sweep, boards.leaderboard, *models.COMMANDS):
    app.command()(command)
app.add_typer(setup.app, name="board")
app.add_typer(data.app, name="data")
app.add_typer(plugins.app, name="plugin")
app.add_typer(data.cache_app, name="cache")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"osrbench {version('osrbench')}")
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # collecting takes a tenth of the time of importing torch
    try:
        app(arguments, prog_name="osrbench")
    except (OsrbenchError, OSError) as error:
        if os.environ.get("OSRBENCH_DEBUG"):
            raise
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        say(f"Error: {error}{NO_SPACE if full else ''}")
        sys.exit(1)
