"""The classes of a trained classifier's outputs, and whether they are the task's."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from osrbench.datasets.logits import better_order
from osrbench.datasets.spelling import as_spelt, canonical, tidy
from osrbench.datasets.tables import as_text
from osrbench.errors import OsrbenchError, a_few
from osrbench.storage.paths import expanded


def _parsed(path: Path) -> Any:
    if not path.is_file():
        raise OsrbenchError(f"classes={path}: there is no such file.")
    try:
        text = as_text(path.read_bytes())
        if text.lstrip().startswith(("[", "{")):
            return json.loads(text)
    except (OsrbenchError, ValueError) as error:
        raise OsrbenchError(f"Cannot read the classes in {path}: {error}") from None
    return [line for line in text.splitlines() if tidy(line)]


def _numbered(mapping: Mapping[Any, Any]) -> list[Any]:
    """From torchvision's class_to_idx, or transformers' id2label."""
    by_name = not any(isinstance(value, str) for value in mapping.values())
    names = {str(v): k for k, v in mapping.items()} if by_name else mapping
    names = {str(number): name for number, name in names.items()}
    if names.keys() != {*map(str, range(len(mapping)))}:
        raise OsrbenchError(f"The classes must be numbered from 0 to {len(mapping) - 1}.")
    return [names[str(number)] for number in range(len(mapping))]


def read(given: Iterable[object] | Path) -> list[str]:
    """The names in the order of the outputs."""
    listed = _parsed(expanded(given)) if isinstance(given, Path | str) else given
    if isinstance(listed, set | frozenset):
        raise OsrbenchError("A set has no order. List the classes in the order of the outputs.")
    names = [tidy(str(n)) for n in (_numbered(listed) if isinstance(listed, Mapping) else listed)]
    if len(names) < 2:
        raise OsrbenchError("Name at least two classes, each on a line of its own.")
    times = Counter(map(canonical, names))
    if repeated := [name for name in names if times[canonical(name)] > 1]:
        raise OsrbenchError(f"Several outputs have one class: {a_few(repeated)}. Name each once.")
    return names


def differences(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    own, problems = {*as_spelt(names, classes)}, []
    if extra := sorted(own - {*classes}):
        problems.append(
            f"The model was trained on {a_few(extra)}, but the task's known classes are "
            f"{a_few(classes)}. A class that it knows cannot be unknown, excluded or absent."
        )
    if lacking := [name for name in classes if name not in own]:
        problems.append(
            f"The model has no output for {a_few(lacking)}. Use --unknown or --exclude for each."
        )
    return problems


def places(names: Sequence[str], classes: Sequence[str]) -> list[int]:
    """The output of each of the task's classes."""
    return [*map(as_spelt(names, classes).index, classes)]


def check_order(logits: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> None:
    if (order := better_order(logits, labels)) is not None:
        moved = [f"{names[i]!r} finds {names[to]!r}" for i, to in enumerate(order) if i != to]
        raise OsrbenchError(
            f"The validation images contradict the order of the classes: the output named "
            f"{a_few(moved)}. List them in the order of the model's outputs."
        )
