"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """As a shell would take it: the home of a user that does not exist stays as it is."""
    return Path(os.path.expanduser(path))
