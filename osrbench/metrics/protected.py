"""How protected classes are spelt, in a scores table and by users."""

from collections.abc import Collection, Iterable, Iterator

PREFIX = "protect."


def protection_column(name: str, rate: float, fixed: float | None = None) -> str:
    """Such as `protect.MEL=0.9`, or `protect.MEL=0.9@0.04` if the threshold was set elsewhere.

    The column holds that class's probability.
    """
    return f"{PREFIX}{name}={rate}" + ("" if fixed is None else f"@{fixed}")


def protected_in(columns: Iterable[str]) -> Iterator[tuple[str, float, float | None]]:
    for column in columns:
        if column.startswith(PREFIX):
            name, _, numbers = column.removeprefix(PREFIX).rpartition("=")
            rate, _, fixed = numbers.partition("@")
            yield name, float(rate), float(fixed) if fixed else None


def members(name: str, classes: Collection[str]) -> list[str]:
    """The classes that a name joins with plus signs, unless they are part of a class's own name."""
    return [name] if name in classes or not all(name.split("+")) else name.split("+")
