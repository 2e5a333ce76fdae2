"""Errors that a user can mend. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

SHOWN = 100


class OsrbenchError(Exception):
    """One or more mistakes in the input. Each message names the cause and the remedy."""

    @property
    def problems(self) -> list[str]:
        return [str(problem) for problem in self.args]

    def __str__(self) -> str:
        if len(self.args) == 1:
            return self.problems[0]
        rest = [f"and {len(self.args) - SHOWN:,} more."] if len(self.args) > SHOWN else []
        return "\n- ".join([f"{len(self.args):,} problems:", *self.problems[:SHOWN], *rest])


def refuse(problems: Sequence[str]) -> None:
    """Raise one error that lists every problem, if there is any."""
    if problems:
        raise OsrbenchError(*dict.fromkeys(problems))


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Add the block's problems to the list, so that the user hears of them all at once."""
    try:
        yield
    except OsrbenchError as error:
        problems += error.problems


@contextmanager
def exits_refused() -> Iterator[None]:
    """For calls into plugins, whose `sys.exit(0)` would pass for success."""
    try:
        yield
    except SystemExit as error:
        raise OsrbenchError(f"A plugin ended the program with sys.exit({error.code!r}).") from error


def a_few(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, and how many are left out."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    by_lower = {choice.lower(): choice for choice in sorted(choices)}
    if close := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    return f"Choose from: {a_few(by_lower.values(), 40)}." if by_lower else "There are none."


def not_a(what: str, missing: Path) -> OsrbenchError:
    """For a folder that lacks its main file. Often a folder inside it was meant."""
    folder = missing.parent
    if not folder.exists():
        return OsrbenchError(f"There is no {what} {folder}.")
    inside = sorted(file.parent for file in folder.glob(f"*/{missing.name}"))
    hint = f" Choose one inside it: {a_few(inside)}." if inside else ""
    return OsrbenchError(f"{folder} is not a {what}: it has no {missing.name}.{hint}")


def printable(text: str) -> str:
    """Without the control characters by which a name could steer a terminal."""
    return "".join(c if c.isprintable() or c in "\n\xa0" else "\ufffd" for c in text)


def explain(error: BaseException) -> str:
    """The message of an error, with its type unless it is one of ours."""
    return str(error) if isinstance(error, OsrbenchError) else f"{type(error).__name__}: {error}"
