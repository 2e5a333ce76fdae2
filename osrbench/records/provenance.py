"""Describe a plugin exactly: its name, options, package and code."""

import ast
import functools
import os
import platform
import re
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal, TypeGuard, get_origin

import pydantic_core

from osrbench.contracts import registry
from osrbench.contracts.plugin import Plugin
from osrbench.errors import OsrbenchError
from osrbench.storage.hashing import digest, file_digest, file_digests, stamp
from osrbench.storage.paths import expanded

LIBRARIES = ("osrbench", "numpy", "pillow", "torch", "timm", "scikit-learn", "scipy", "pytorch-ood")


@functools.cache
def libraries() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


@functools.cache
def core_hash(*packages: str) -> str:
    """Of parts of osrbench itself, which `code_hash` leaves out."""
    files = (file for name in packages for file in Path(__file__).parents[1].glob(f"{name}/*.py"))
    return digest(sorted(map(file_digest, files)))


@functools.cache
def _imports(file: Path, changed: object) -> list[tuple[int, str]]:
    """The level and dotted name of all that a file may import, inside functions too."""
    found = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = node.module or ""
            found += [(node.level, f"{base}.{alias.name}") for alias in node.names]
    return found


def _imported_files(file: Path, root: Path, package: str) -> Iterator[Path]:
    """Its imports from its own package and, outside site-packages, from modules beside that."""
    for level, name in _imports(file, stamp(file)):
        parts = [part for part in name.split(".") if part]
        if level or parts[0] == package or not root.name.endswith("-packages"):
            base = file.parents[level - 1] if level else root
            for depth in range(1, len(parts) + 1):
                target = base.joinpath(*parts[:depth])
                if parts[0] != "osrbench":
                    yield from filter(
                        Path.is_file, (target.with_suffix(".py"), target / "__init__.py")
                    )


def _source_files(cls: type) -> set[Path] | None:
    """The files of a class and its bases, and what they import. None if it is in no such file."""
    if getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is not cls:
        return None  # made at run time, so its file does not determine it
    files: set[Path] = set()
    for base in cls.__mro__:
        package = base.__module__.partition(".")[0]
        if package in ("osrbench", *sys.stdlib_module_names):
            continue
        source = getattr(sys.modules.get(base.__module__), "__file__", None) or ""
        if package == "__main__" or "<locals>" in base.__qualname__ or not source.endswith(".py"):
            return None
        start = Path(source)
        root = start.parents[base.__module__.count(".") + (start.name == "__init__.py")]
        waiting = [start]
        while waiting:
            if (file := waiting.pop()) not in files:
                files.add(file)
                waiting += _imported_files(file, root, package)
    return files


def code_hash(cls: type[Plugin]) -> str:
    """A hash of the plugin's source.

    Code from a notebook, script or function, or edited since its import, cannot be pinned down.
    It gets a new hash every time, so nothing stale is ever reused for it.
    """
    files = _source_files(cls)
    if files is None or any(cls._defined_at < f.stat().st_mtime <= time.time() for f in files):
        return digest(uuid.uuid4().hex)
    return digest(sorted(file_digest(file) for file in files))


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | set | frozenset | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


def _content(path: Path) -> str:
    return digest([*file_digests(path).values()] if path.is_dir() else [file_digest(path)])


def _is_path(value: object) -> TypeGuard[str | Path]:
    return isinstance(value, Path) or (
        isinstance(value, str) and os.path.isabs(value) and bool(Path(value).name)
    )


def _recorded(name: str, value: object) -> Any:
    """A path is recorded as its name and a hash of its content."""
    if isinstance(value, dict):
        return {str(key): _recorded(name, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_recorded(name, each) for each in value]
    if isinstance(value, str) and (marked := re.fullmatch(r"(\w\w+:)(/[^/].*)", value)):
        return marked[1] + _recorded(name, marked[2])  # such as hf:/models/ours
    if not _is_path(value):
        return pydantic_core.to_jsonable_python(value)
    path = expanded(value)
    if not (path.is_file() or path.is_dir()):
        raise OsrbenchError(f"{name}={value}: there is no such file.")
    return f"{path.name}#{_content(path)[:16]}"


def _named_files(plugin: Plugin) -> list[str]:
    """The content of what its text options may name. Such a file counts as part of its code."""
    types = plugin.option_types()
    free = [
        value
        for k, value in plugin.options.items()
        if get_origin(types[k]) is not Literal and k != "space"
    ]
    texts = sorted(v for v in _leaves(free) if isinstance(v, str) and not _is_path(v))
    paths = (os.path.expanduser(text) for text in texts if text.strip("./~"))
    return [_content(Path(p)) for p in paths if os.path.isfile(p) or os.path.isdir(p)]


def describe(plugin: Plugin) -> dict[str, Any]:
    """The fields of `PluginInfo`."""
    point = registry.entry_point(plugin)
    package = point.dist if point else None
    code, named = code_hash(type(plugin)), _named_files(plugin)
    return {
        "name": registry.name_of(plugin),
        "options": {name: _recorded(name, value) for name, value in plugin.options.items()},
        "changed": [k for k, value in plugin.options.items() if value != getattr(type(plugin), k)],
        "revision": plugin.revision,
        "distribution": package.name if package else None,
        "version": package.version if package else None,
        "code": digest(code, named) if named else code,
        "citation": plugin.citation,
    }
