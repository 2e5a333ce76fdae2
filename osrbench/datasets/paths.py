"""Samples' ids from their paths. Records hold ids, so these never say whose machine it was."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from osrbench.storage.paths import expanded

HOME = re.compile(
    r"([^/]*/){1,4}?(home\d*|users|documents and settings)/[^/]+/|~[^/]*/|/root/", re.IGNORECASE
)


def readable(name: str) -> str:
    """A file's name as text. Old systems wrote Latin-1, and macOS splits accented letters."""
    latin = re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)
    return unicodedata.normalize("NFC", latin)


def typed_path(text: str) -> Path:
    return expanded(text.replace("\\", "/"))


def _home(path: str) -> str:
    match = HOME.match(path)
    own = f"{expanded('~').as_posix()}/"
    return match[0] if match else own * path.startswith(own)


def relative_ids(paths: Sequence[str]) -> list[str]:
    """Paths below their common folder. Home folders that would still show become numbers."""
    steps = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    common = "".join(f"{step}/" for (step, *_) in takewhile(lambda s: len({*s}) == 1, steps))
    homes = [_home(path) for path in paths]
    numbers = {home: number for number, home in enumerate(sorted({*homes} - {""}), 1)}
    return [
        readable(
            f"home-{numbers[home]}/{path.removeprefix(home)}"
            if len(home) > len(common)
            else path.removeprefix(common)
        )
        for path, home in zip(paths, homes, strict=True)
    ]


def without_machine(ids: Sequence[str]) -> list[str]:
    """Ids of which some may be absolute paths, of any system."""
    paths = {name: re.sub(r"\\+", "/", name) for name in ids}
    rooted = {n: p for n, p in paths.items() if PureWindowsPath(p).anchor or _home(p)}
    relative = dict(zip(rooted, relative_ids([*rooted.values()]), strict=True))
    return [relative.get(name, name) for name in ids]
