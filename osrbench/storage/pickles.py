"""Spot pickles, which can run code when they are loaded."""

import zipfile
from pathlib import Path


def _is_pickle(path: Path) -> bool:
    if path.suffix in (".pkl", ".pickle", ".joblib"):
        return True
    if path.suffix == ".safetensors" or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as zipped:  # as torch.save writes them
        return any(name.endswith(".pkl") for name in zipped.namelist())


def pickles_in(folder: Path) -> list[str]:
    return [path.name for path in folder.rglob("*") if path.is_file() and _is_pickle(path)]
