"""What the cells of an input column mean."""

import re

from osrbench.datasets.spelling import canonical

BLANK = re.compile(
    r"|\?|--+|#[a-z/0!?]+|\\n|-99+|<?(n\W?a\W?|na[nt]|null)>?"
    r"|missing|undefined|not (available|recorded)"
)
UNSURE = re.compile(r"-|unk(nown)?|not known")
"""An answer among categories, and a blank among numbers."""
NUMBER = re.compile(r"[-+]?(\d{1,18}([.,]\d*)?|[.,]\d+)(e[-+]?\d\d?)?")


def plain(cell: str) -> str:
    """Equal for `TRUE` and `true`, or `55` and `55.0`, and empty for a blank."""
    text = canonical(cell)
    return "" if BLANK.fullmatch(text) else text


def is_answered(value: str) -> bool:
    """Of a `plain` value."""
    return bool(value) and not UNSURE.fullmatch(value)


def number(value: str) -> float | None:
    """Of a `plain` value."""
    return float(value.replace(",", ".")) if NUMBER.fullmatch(value) else None
