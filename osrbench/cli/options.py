"""The options that several commands share."""

import dataclasses
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_origin

from typer import Context, Option

from osrbench.contracts.request import MACHINE, Request

FIELDS = {field.name: field for field in dataclasses.fields(Request)}

Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an earlier result.", rich_help_panel=MACHINE)
]
Json = Annotated[bool, Option("--json", help="Print a JSON list and nothing else.")]


def _parameter(name: str, repeatable: bool) -> inspect.Parameter:
    about, default = dict(FIELDS[name].metadata), FIELDS[name].default
    typed = list[about["type"]] if repeatable else about["type"]  # type: ignore[valid-type]
    if get_origin(typed) is list:
        about, default = {**about, "help": f"{about['help']} Repeatable."}, None
    option = Option(help=about["help"], metavar=about["metavar"], rich_help_panel=about["section"])
    hint = Annotated[typed | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint)


def takes[F: Callable[..., None]](
    *names: str, repeatable: Collection[str] = ()
) -> Callable[[F], F]:
    """Give a command's `**` parameter these options of a request, or these sections of them."""

    def decorate(command: F) -> F:
        *own, _ = inspect.signature(command).parameters.values()
        chosen = [n for n, field in FIELDS.items() if {n, field.metadata["section"]} & {*names}]
        added = [_parameter(name, name in repeatable) for name in chosen]
        vars(command)["__signature__"] = inspect.Signature([*own, *added])
        return command

    return decorate


def given(context: Context, **changes: object) -> dict[str, Any]:
    """The options that the user typed. The Python API takes them under the same names."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    typed = [name for name, source in sources.items() if source and source.name == "COMMANDLINE"]
    return {name: context.params[name] for name in typed if name != "json"} | changes
