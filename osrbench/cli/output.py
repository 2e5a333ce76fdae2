"""Standard output: results, and nothing else."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from rich.console import Console
lazy from rich.console import RenderableType

from osrbench.errors import exits_refused, printable

PIPED_WIDTH = 200


def show(result: RenderableType) -> None:
    """Print for people. Names from data and plugins are never read as markup."""
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    text = isinstance(result, str)
    console.print(printable(str(result)) if text else result, soft_wrap=text)


def show_json(items: list[object]) -> None:
    print(json.dumps(items, indent=1, default=str))


@contextmanager
def quiet_plugins() -> Iterator[None]:
    """Send whatever plugins and libraries print to standard error."""
    with redirect_stdout(sys.stderr), exits_refused():
        yield
