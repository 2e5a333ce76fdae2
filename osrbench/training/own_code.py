"""A user's own network: a module in hand, or a factory named as package.module:factory."""

import copy
import inspect
import pkgutil
import sys
from contextlib import suppress
from pathlib import Path

from torch import nn

from osrbench.errors import OsrbenchError, explain


def _call(name: str, classes: int) -> object:
    """The factory gets `num_classes` if it takes that."""
    here = str(Path.cwd())
    sys.path.append(here)  # as for a script, but behind all that is installed
    try:
        factory = pkgutil.resolve_name(name)
        if isinstance(factory, nn.Module):
            return copy.deepcopy(factory)
        arguments = {}
        with suppress(TypeError):
            inspect.signature(factory).bind(num_classes=classes)
            arguments = {"num_classes": classes}
        return factory(**arguments)
    except Exception as error:
        raise OsrbenchError(f"Cannot make a model with {name}: {explain(error)}") from error
    finally:
        sys.path.pop(len(sys.path) - 1 - sys.path[::-1].index(here))


def own_model(module: object, classes: int) -> nn.Module:
    """A copy on the CPU, in float32 and evaluation mode. The user's module stays as it is."""
    made = _call(module, classes) if isinstance(module, str) else copy.deepcopy(module)
    made = getattr(made, "_orig_mod", made)  # torch.compile's wrapper
    if isinstance(made, nn.DataParallel | nn.parallel.DistributedDataParallel):
        made = made.module
    if not isinstance(made, nn.Module):
        raise OsrbenchError(f"Expected a torch.nn.Module, but got a {type(made).__name__}.")
    return made.cpu().float().eval()
