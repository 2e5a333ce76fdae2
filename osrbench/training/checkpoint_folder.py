"""A folder with one checkpoint for each task of a suite."""

from collections.abc import Sequence
from pathlib import Path

from osrbench.errors import OsrbenchError, a_few
from osrbench.training import class_names

LISTS = (".txt", ".json")


def checkpoint_for(folder: Path, classes: Sequence[str]) -> tuple[Path, Path]:
    """The checkpoint that knows just these classes, and the file of its name that lists them."""
    files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    lists = [path for path in files if path.suffix.lower() in LISTS]
    pairs = [
        (p, names) for p in files for names in lists if p not in lists and p.stem == names.stem
    ]
    found = [p for p in pairs if not class_names.differences(class_names.read(p[1]), classes)]
    if not found:
        raise OsrbenchError(
            f"No checkpoint in {folder} knows just this task's classes, {a_few(classes)}. Beside "
            "each checkpoint NAME.pth, list the classes of its outputs in NAME.txt or NAME.json."
        )
    if len(found) > 1:
        both = [f"{checkpoint.name} with {names.name}" for checkpoint, names in found]
        raise OsrbenchError(f"{a_few(both)} all fit this task. Keep one of them in {folder}.")
    return found[0]
