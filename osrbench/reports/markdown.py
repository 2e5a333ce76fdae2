"""Markdown in which any text shows as it is."""

import re
from collections.abc import Container, Iterable, Sequence

from osrbench.errors import printable

MARKUP = re.compile(r"[\\`*_\[\]<>|&#~!$@]|:(?=//|\w+:)|(?<=www)\.|^[-+]|(?<=^\d)[.)](?= )")


def escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", printable(" ".join(text.split())))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], numeric: Container[int]) -> str:
    rule = ["---:" if column in numeric else "---" for column in range(len(headers))]
    first, *body = ([escaped(cell) for cell in row] for row in (headers, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (first, rule, *body))
