"""Find plugins through entry points, and build them from `name:key=value,key=value`."""

import functools
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import cast

from osrbench.contracts.dataset import Dataset
from osrbench.contracts.detector import Detector
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.plugin import Plugin
from osrbench.errors import OsrbenchError, explain, suggest

CONTRACTS: dict[str, type[Plugin]] = {c.kind: c for c in (Dataset, Embedder, Detector)}


@dataclass(frozen=True)
class Listing:
    """One installed plugin. `error` says why it cannot be used."""

    kind: str
    name: str
    package: str
    summary: str = ""
    error: str | None = None


@functools.cache
def _entry_points() -> EntryPoints:
    return entry_points()


def installed(kind: str) -> dict[str, list[EntryPoint]]:
    found = defaultdict(list)
    for point in _entry_points().select(group=f"osrbench.{kind}s"):
        found[point.name].append(point)
    return dict(sorted(found.items()))


@functools.cache
def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def load(kind: str, name: str) -> type[Plugin]:
    """Import one plugin's class."""
    points = installed(kind)
    if name not in points:
        raise OsrbenchError(f"There is no {kind} {name!r}. {suggest(name, points)}")
    point, *rivals = points[name]
    if rivals:
        packages = " and ".join(sorted(_package(p) for p in points[name]))
        raise OsrbenchError(f"{packages} both provide a {kind} named {name!r}. Uninstall one.")
    try:
        plugin = point.load()
    except (Exception, SystemExit) as error:
        raise OsrbenchError(
            f"The {kind} {name!r} from {_package(point)} failed to import: {explain(error)}"
        ) from error
    if not (isinstance(plugin, type) and issubclass(plugin, CONTRACTS[kind])):
        raise OsrbenchError(f"{point.value} must be a subclass of osrbench.{kind.title()}.")
    return plugin


def parse_options(text: str) -> dict[str, str]:
    options: dict[str, str] = {}
    # A comma separates only where `key=` follows, so a path may hold one.
    for pair in filter(str.strip, re.split(r",(?=\s*[\w-]+\s*=)", text.strip(", "))):
        key, equals, value = pair.partition("=")
        key = key.strip().replace("-", "_")
        if not equals or key in options:
            raise OsrbenchError(f"Cannot read {text!r}. Write each option once, as key=value.")
        options[key] = value.strip()
    return options


def build[P: Plugin](contract: type[P], name: str | type[P], options: Mapping[str, object]) -> P:
    """A plugin from its name or class, and its options."""
    plugin = load(contract.kind, name) if isinstance(name, str) else name
    if not (isinstance(plugin, type) and issubclass(plugin, contract)):
        raise OsrbenchError(f"{name!r} is neither a name nor an osrbench.{contract.__name__}.")
    try:
        return plugin(**options)
    except (Exception, SystemExit) as error:
        raise OsrbenchError(f"{getattr(name, '__name__', name)}: {explain(error)}") from error


def create[P: Plugin](contract: type[P], spec: str | P | type[P]) -> P:
    """A plugin from its spec, its class, or itself."""
    if isinstance(spec, contract):
        return spec
    if not isinstance(spec, str):
        return build(contract, cast(type[P], spec), {})
    name, _, options = spec.partition(":")
    return build(contract, name.strip(), parse_options(options))


def entry_point(plugin: Plugin) -> EntryPoint | None:
    """The entry point that provides exactly this plugin's class."""
    cls = type(plugin)
    for points in installed(plugin.kind).values():
        for point in points:
            if point.module in sys.modules and _target(point) is cls:
                return point
    return None


def _target(point: EntryPoint) -> object:
    return getattr(sys.modules[point.module], point.attr or "", None)


def name_of(plugin: Plugin) -> str:
    """Its registered name, or else its class's."""
    point = entry_point(plugin)
    return point.name if point else type(plugin).__name__


def kinds_of(name: str) -> list[str]:
    """The kinds that have a plugin of this name: at least one."""
    kinds = [kind for kind in CONTRACTS if name in installed(kind)]
    if not kinds:
        names = [known for kind in CONTRACTS for known in installed(kind)]
        raise OsrbenchError(f"There is no plugin {name!r}. {suggest(name, names)}")
    return kinds


def plugins(kind: str | None = None) -> list[Listing]:
    """The installed plugins of one kind or all. A broken one is listed with its error."""
    listings = []
    for each in [kind.removesuffix("s")] if kind else CONTRACTS:
        for name, points in installed(each).items():
            package = ", ".join(_package(point) for point in points)
            try:
                listings.append(Listing(each, name, package, load(each, name).summary()))
            except OsrbenchError as error:
                listings.append(Listing(each, name, package, error=str(error)))
    return listings
