"""Standard output: results, and nothing else."""

import json
import sys
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from rich.console import RenderableType

PIPED_WIDTH = 200


def show(result: "RenderableType") -> None:
    """Print for people. Names from data and plugins are never read as markup."""
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    console.print(result, soft_wrap=isinstance(result, str))


def show_json(items: list[object]) -> None:
    print(json.dumps(items, indent=1, default=str))


def quiet_plugins() -> AbstractContextManager[object]:
    """Send whatever plugins and libraries print to standard error."""
    return redirect_stdout(sys.stderr)
