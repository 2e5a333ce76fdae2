"""One plugin's documentation, read from its class."""

import ast
import inspect
import itertools
import textwrap
import types
import typing
from contextlib import suppress
from typing import Any

from osrbench.contracts import registry
from osrbench.contracts.plugin import Plugin

SIGNS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def _help(cls: type[Plugin]) -> dict[str, str]:
    """The string below each field, from the nearest class that has one."""
    found = {}
    for base in reversed(cls.__mro__[:-1]):
        with suppress(OSError, TypeError, SyntaxError):
            definition: Any = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
            for field, below in itertools.pairwise(definition.body):
                match field, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = text
    return found | dict(cls.option_help)


def _spelled(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return " | ".join(map(str, arguments))
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(_spelled, arguments))
    if origin is typing.Annotated:
        bounds = (
            (sign, getattr(a, key, None)) for a in arguments[1:] for key, sign in SIGNS.items()
        )
        return " ".join([_spelled(arguments[0]), *(f"{s} {b}" for s, b in bounds if b is not None)])
    return "none" if hint is type(None) else getattr(hint, "__name__", str(hint))


def describe_plugin(name: str) -> list[dict[str, Any]]:
    """The description, citation and options of each plugin with this name."""
    described = []
    for kind in registry.kinds_of(name):
        cls = registry.load(kind, name)
        texts = _help(cls)
        options = [
            {
                "name": key,
                "type": _spelled(hint),
                "default": getattr(cls, key),
                "help": texts.get(key, ""),
            }
            for key, hint in cls.option_types().items()
        ]
        about = {"description": inspect.cleandoc(cls.__doc__ or ""), "citation": cls.citation}
        described.append({"kind": kind, "name": name, **about, "options": options})
    return described
