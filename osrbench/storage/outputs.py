"""Where results may be written, and what they may replace."""

from collections.abc import Collection, Iterable
from pathlib import Path

RESULTS = Path("results")
LEFT_BY_SYSTEMS = {".DS_Store", "Thumbs.db", "desktop.ini"}


def misplaced(path: Path, datasets: Iterable[Path] = ()) -> list[str]:
    """Why `path` cannot take an output: it is in a record, a board's records or a dataset."""
    around = [path.resolve(), *path.resolve().parents]
    places = {
        "the record": [p for p in around if {"record.json", "scores.parquet"} <= _names(p)],
        "the board's records": [
            p for p in around if p.name == "records" and "board.json" in _names(p.parent)
        ],
        "the dataset": [p for p in datasets if p.resolve() in around],
    }
    return [
        f"{path} is inside {what} {found[0]}. Choose another place with --out."
        for what, found in places.items()
        if found
    ]


def _names(folder: Path) -> set[str]:
    marks = ("record.json", "scores.parquet", "board.json")
    return {name for name in marks if (folder / name).is_file()}


def foreign(folder: Path, ours: Collection[str]) -> list[str]:
    """Why `folder` cannot be replaced: it holds files that we did not write.

    `ours` are paths below it, with forward slashes.
    """
    if folder.is_file() or folder.is_symlink():
        return [f"{folder} is a file or a link. Move it, or choose another place."]
    files = (p for p in folder.rglob("*") if p.is_symlink() or not p.is_dir())
    names = {p.relative_to(folder).as_posix() for p in files if p.name not in LEFT_BY_SYSTEMS}
    return [
        f"{folder / name} was not written by osrbench, and would be lost. Move it first."
        for name in sorted(names - {*ours})
    ]
