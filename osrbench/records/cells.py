"""Text for the cells of a CSV file."""

import re

from osrbench.errors import printable


def text_cell(text: str) -> str:
    """A spreadsheet would run what starts with a formula's sign, after any separator it knows."""
    return re.sub(r"(^|[;,])(?=[\s\"]*[=+\-@])", r"\1'", printable(re.sub(r"\s", " ", text)))
