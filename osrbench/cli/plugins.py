"""The commands about plugins."""

from dataclasses import asdict
from typing import Annotated

import typer

import osrbench
from osrbench.cli import options
from osrbench.cli.output import quiet_plugins, show, show_json
from osrbench.console import table
from osrbench.contracts import registry
from osrbench.errors import suggest
lazy from osrbench.authoring.conformance import examine

app = typer.Typer(help="Start or check a plugin.", no_args_is_help=True)


def _show_one(name: str, json: bool) -> None:
    with quiet_plugins():
        described = osrbench.describe_plugin(name)
    if json:
        return show_json([*described])
    for about in described:
        show(f"{name} ({about['kind']})\n\n{about['description']}\n\n{about['citation']}\n")
        rows = table("Option", "Default", "Values", "Meaning", left=4)
        for option in about["options"]:
            rows.add_row(*(str(option[key]) for key in ("name", "default", "type", "help")))
        show(rows)


def list_plugins(
    what: Annotated[
        str | None, typer.Argument(help="datasets, embedders, detectors, or one plugin's name.")
    ] = None,
    json: options.Json = False,
) -> None:
    """List the installed plugins, or show one with its options."""
    if what and what.removesuffix("s") not in registry.CONTRACTS:
        names = [
            name for kind in registry.CONTRACTS for name in (f"{kind}s", *registry.installed(kind))
        ]
        if what not in names:
            raise osrbench.OsrbenchError(f"There is no plugin {what!r}. {suggest(what, names)}")
        return _show_one(what, json)
    with quiet_plugins():
        listings = osrbench.plugins(what)
    if json:
        return show_json([asdict(listing) for listing in listings])
    for kind in dict.fromkeys(listing.kind for listing in listings):
        rows = table(f"{kind.title()}s", "Package", "Summary", left=3)
        for each in listings:
            if each.kind == kind:
                rows.add_row(each.name, each.package, each.error or each.summary)
        show(rows)
        show("")
    show("For one plugin's options: osrbench list NAME")


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="Such as my-detector.")],
    kind: Annotated[
        str, typer.Option(help="detector, embedder, objective (a loss) or dataset.")
    ] = "detector",
) -> None:
    """Write ./NAME, an installable package with a working plugin."""
    folder = osrbench.new_plugin(name, kind)
    show(f"Wrote ./{folder}. Next:\n  pip install -e ./{folder}\n  osrbench plugin check {name}")


@app.command()
def check(name: Annotated[str, typer.Argument(help="NAME or NAME:key=value,...")]) -> None:
    """Run the conformance suite on an installed plugin."""
    with quiet_plugins():
        findings = examine(name)
    for each in findings:
        show(f"FAIL  {each.check}: {each.problem}" if each.problem else f"ok    {each.check}")
    if any(each.problem for each in findings):
        raise typer.Exit(1)
