"""Run the checks that every plugin must pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from osrbench.authoring import dataset_checks, detector_checks, embedder_checks
from osrbench.contracts import registry
from osrbench.contracts.plugin import Plugin
from osrbench.errors import OsrbenchError, explain, refuse

SUITES: dict[str, Sequence[Callable[[Any], None]]] = {
    "dataset": dataset_checks.CHECKS,
    "embedder": embedder_checks.CHECKS,
    "detector": detector_checks.CHECKS,
}


@dataclass(frozen=True)
class Finding:
    check: str
    problem: str | None
    """What to change, or None if the check passed."""


def summary(plugin: Plugin) -> None:
    if not plugin.summary():
        raise OsrbenchError("Give the class a docstring. Its first line is shown in listings.")


def _plugins(spec: str | Plugin | type[Plugin]) -> list[Plugin]:
    kinds = registry.kinds_of(spec.partition(":")[0]) if isinstance(spec, str) else [spec.kind]
    return [registry.create(registry.CONTRACTS[kind], spec) for kind in kinds]


def examine(spec: str | Plugin | type[Plugin]) -> list[Finding]:
    """The outcome of each check. The first is the basis of the rest, which wait for it to pass."""
    findings = []
    for plugin in _plugins(spec):
        suite = SUITES[plugin.kind]
        for check in (*suite, summary):
            try:
                check(plugin)
                problem = None
            except (Exception, SystemExit) as error:
                problem = explain(error)
            findings.append(Finding(check.__name__.replace("_", " "), problem))
            if problem and check is suite[0]:
                break
    return findings


def check_plugin(spec: str | Plugin | type[Plugin]) -> None:
    """Raise `OsrbenchError`, saying what to change, unless the plugin conforms."""
    refuse([f"{finding.check}: {finding.problem}" for finding in examine(spec) if finding.problem])
