"""How protected classes are spelt, in a scores table and by users."""

from collections.abc import Collection, Iterable, Iterator

PREFIX = "protect."


def protection_column(name: str, rate: float) -> str:
    """Such as `protect.MEL=0.9`. It holds that class's probability."""
    return f"{PREFIX}{name}={rate}"


def protected_in(columns: Iterable[str]) -> Iterator[tuple[str, float]]:
    for column in columns:
        if column.startswith(PREFIX):
            name, _, rate = column.removeprefix(PREFIX).rpartition("=")
            yield name, float(rate)


def members(name: str, classes: Collection[str]) -> list[str]:
    """The classes that a name joins with plus signs, unless they are part of a class's own name."""
    return [name] if name in classes or not all(name.split("+")) else name.split("+")
