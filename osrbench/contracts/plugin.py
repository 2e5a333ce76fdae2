"""What all plugins share: typed options, a summary, and the run they work in."""

import inspect
import time
import typing
from annotationlib import Format, get_annotations
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from annotated_types import Ge, Gt, Interval
lazy import pydantic

from osrbench.errors import OsrbenchError, suggest
lazy from osrbench.storage import cache

Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Interval(ge=0, le=1)]


@dataclass(frozen=True)
class Context:
    """The run that a plugin works in."""

    seed: int = 0
    device: str = "cpu"
    bfloat16: bool = False
    """Whether the device computes in bfloat16 natively."""
    _checkpoint: Path | None = None

    def save_checkpoint(self, state: bytes) -> None:
        """Keep the state of an unfinished fit, in case this run is interrupted."""
        if self._checkpoint:
            cache.write(self._checkpoint, state)

    def load_checkpoint(self) -> bytes | None:
        """What an interrupted run of this same fit last saved."""
        return cache.read(self._checkpoint) if self._checkpoint else None


class Plugin:
    """Options are annotated class attributes with defaults. The docstring's first line sums up."""

    kind: ClassVar[str]
    citation: ClassVar[str] = ""
    revision: int = 1
    """Raise it when a change alters the results, so that boards take them as a new entry."""
    option_help: ClassVar[Mapping[str, str]] = {}
    """What each option means. A string on the line below an option's field does the same."""
    _reserved: ClassVar[set[str]] = {
        "kind",
        "citation",
        "revision",
        "option_help",
        "context",
        "chosen",
    }
    _defined_at: ClassVar[float]

    context: Context
    chosen: dict[str, Any]
    """What fitting decided, such as an epoch or a k. JSON values put here go into the record."""

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise OsrbenchError(
                f"{cls.__name__} defines __init__, whose arguments could not be recorded. "
                "Declare options as fields (`k: int = 5`), and set other state in fit."
            )
        cls._defined_at = time.time()

    def __init__(self, **options: Any) -> None:
        self.context = Context()
        self.chosen = {}
        types = self.option_types()
        for name, value in options.items():
            if name not in types:
                raise OsrbenchError(f"There is no option {name!r}. {suggest(name, types)}")
            setattr(self, name, _validate(name, value, types[name]))
        self.validate()

    def validate(self) -> None:
        """Raise `OsrbenchError` for options that do not go together."""

    @classmethod
    def summary(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def option_types(cls) -> dict[str, Any]:
        declared = {
            name: (hint, base)
            for base in reversed(cls.__mro__)
            for name, hint in get_annotations(base, format=Format.FORWARDREF).items()
            if name[0] != "_" and name not in cls._reserved and hasattr(cls, name)
        }
        # Only these hints are resolved: others may name types that exist for checkers alone.
        hints = {name: _resolve(hint, base) for name, (hint, base) in declared.items()}
        return {k: v for k, v in hints.items() if (typing.get_origin(v) or v) is not ClassVar}

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.option_types()}

    def fresh(self, context: Context) -> Self:
        """An unfitted plugin with the same options."""
        plugin = type(self)(**self.options)
        plugin.context, plugin.revision = context, self.revision
        return plugin


def _resolve(hint: Any, owner: type) -> Any:
    """A hint may be quoted, as all are under postponed evaluation."""
    holder = type("Holder", (), {"__annotations__": {"x": hint}, "__module__": owner.__module__})
    return typing.get_type_hints(holder, include_extras=True)["x"]


def _validate(name: str, value: Any, hint: Any) -> Any:
    config = pydantic.ConfigDict(allow_inf_nan=False)
    if str(value).lower() == "none" and type(None) in typing.get_args(hint):
        return None
    try:
        return pydantic.TypeAdapter(hint, config=config).validate_python(value)
    except pydantic.ValidationError as error:
        reasons = dict.fromkeys(e["msg"].removeprefix("Input should be ") for e in error.errors())
        raise OsrbenchError(f"{name}={value} is invalid: give {', or '.join(reasons)}.") from None
