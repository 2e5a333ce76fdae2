"""Load a user's weights, wherever in their file they are."""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from osrbench.console import say
from osrbench.errors import OsrbenchError, a_few, explain
from osrbench.storage.paths import expanded

type State = dict[str, Tensor]

PREFERRED = ("state_dict_ema", "model_ema", "state_dict", "model")
"""timm's order, for a file that holds a model more than once."""


def _read(path: Path) -> object:
    if not path.is_file():
        raise OsrbenchError(f"weights={path}: there is no such file.")
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        # torch wraps the cause in advice to switch the safety off, which we do not offer.
        cause = error.__context__ if error.__suppress_context__ and error.__context__ else error
        if named := re.search(r"GLOBAL (\S+)", str(cause)):
            reason = f"it holds a {named[1]}, and unpickling that could run code"
        else:
            reason = " ".join(explain(cause).split()).partition(". ")[0].removesuffix(".")
        raise OsrbenchError(
            f"Cannot read {path} as weights: {reason}. If you trust the file, load it where it "
            "was made, and save the tensors alone: torch.save(model.state_dict(), PATH)."
        ) from error


def _tensors(value: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Every tensor under a dotted name, so that nesting and prefixes are one thing."""
    if isinstance(value, Tensor):
        yield name.removesuffix(".").replace("_orig_mod.", ""), value  # torch.compile's wrapper
    elif isinstance(value, Mapping | list | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors(inner, f"{name}{key}.")


def _parts(tensors: State, fewest: int) -> dict[str, State]:
    """The whole file, and each dotted prefix that has enough tensors."""
    counts = Counter(name[: dot.end()] for name in tensors for dot in re.finditer(r"\.", name))
    return {
        prefix[:-1]: {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
        for prefix in ("", *(prefix for prefix, count in counts.items() if count >= fewest))
    }


def _converted(state: State, model: nn.Module) -> State:
    """timm knows each architecture's original layout, and resizes position embeddings."""
    module = sys.modules[type(model).__module__]
    if not (module.__name__.startswith("timm.") and hasattr(module, "checkpoint_filter_fn")):
        return state
    if "mask_token" in state:  # DINOv2's trainer numbers the blocks within chunks
        state = {re.sub(r"^blocks\.\d+\.(?=\d)", "blocks.", k): v for k, v in state.items()}
    try:
        return module.checkpoint_filter_fn(dict(state), model)
    except Exception:  # another architecture's weights can fail in any way
        return state


def _misfits(state: State, model: nn.Module, headless: bool) -> list[str]:
    wanted = model.state_dict()
    heads = getattr(model, "pretrained_cfg", {}).get("classifier") or ()
    heads = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))

    def spare(name: str) -> bool:
        """Of a classifier, or of a part that the architecture does not know, such as a decoder."""
        return headless and (name.startswith(heads) or not hasattr(model, name.partition(".")[0]))

    return [
        *(
            f"its {k} is {[*state[k].shape]}, not {[*v.shape]}"
            for k, v in wanted.items()
            if k in state and state[k].shape != v.shape
        ),
        *(f"it lacks {k}" for k in wanted if k not in state and "num_batches_tracked" not in k),
        *(f"the model has no {k}" for k in state if k not in wanted and not spare(k)),
    ]


def _choose(path: Path, fitting: dict[str, State], key: str | None) -> State:
    if key is not None:
        keys = [name for name in fitting if f"{name}.".startswith(f"{key}.")]
        fitting = {name: fitting[name] for name in keys} or fitting
        if not keys:
            raise OsrbenchError(f"weights_key={key} is none of {a_few(fitting)}, in {path}.")
    first, *others = fitting.values()
    if all(torch.equal(v, other.get(k, v)) for other in others for k, v in first.items()):
        return first
    for top in PREFERRED:
        if len(keys := [name for name in fitting if name.partition(".")[0] == top]) == 1:
            say(f"{path.name} holds {a_few(fitting)}. Using {keys[0]}; weights_key chooses.")
            return fitting[keys[0]]
        if keys:
            break
    raise OsrbenchError(
        f"{path} holds several sets of weights: {a_few(fitting)}. Choose one with weights_key=NAME."
    )


def load_weights(model: nn.Module, path: Path, key: str | None, headless: bool) -> None:
    """Load the part of the file that fits the model. If `headless`, leave out other heads."""
    wanted = model.state_dict()
    tensors = dict(_tensors(_read(expanded(path))))
    parts = {k: _converted(v, model) for k, v in _parts(tensors, len(wanted) // 2).items()}
    misfits = {name: _misfits(state, model, headless) for name, state in parts.items()}
    fitting = {
        name: {k: v for k, v in state.items() if k in wanted}
        for name, state in parts.items()
        if not misfits[name]
    }
    if not fitting:
        nearest = max(parts, key=lambda name: len(parts[name].keys() & wanted))
        what = "backbone" if headless else "model"
        raise OsrbenchError(
            f"{path} does not fit this {what}: {a_few(misfits[nearest], 3)}. "
            f"Name its architecture with {what}=NAME."
        )
    model.load_state_dict(_choose(path, fitting, key), strict=False)
