"""Start a plugin package from a template."""

import keyword
import re
from importlib.resources import files
from pathlib import Path

from osrbench.contracts import registry
from osrbench.errors import OsrbenchError, suggest
from osrbench.storage import atomic

TEMPLATES = {kind: kind for kind in registry.CONTRACTS} | {"objective": "embedder"}
"""The kind of plugin that each template makes."""


def new_plugin(name: str, kind: str = "detector", parent: str | Path = ".") -> Path:
    """Write `parent/name`: an installable package with a working plugin, a test and a README."""
    if kind not in TEMPLATES:
        raise OsrbenchError(f"There is no kind {kind!r}. {suggest(kind, TEMPLATES)}")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or name in ("all", "network"):
        raise OsrbenchError(f"{name!r} cannot name a plugin. Use lower case, as in my-{kind}.")
    if name in registry.installed(TEMPLATES[kind]):
        raise OsrbenchError(f"A plugin named {name!r} is installed already. Choose another name.")
    folder = Path(parent) / name
    if folder.exists():
        raise OsrbenchError(f"{folder} exists already. Move it, or choose another name.")
    words = re.split("[-_]", name)
    title = "".join(word.title() for word in words)
    names = {
        f"my-{kind}": name,
        f"my_{kind}": "_".join(words),
        f"My{kind.title()}": title + kind.title() * keyword.iskeyword(title),
    }

    def renamed(text: str) -> str:
        return re.sub("|".join(names), lambda match: names[match[0]], text)

    with atomic.write_folder(folder) as draft:
        for file in (files("osrbench_templates") / kind).iterdir():
            if file.is_file():
                (draft / renamed(file.name)).write_text(renamed(file.read_text("utf-8")), "utf-8")
    return folder
