"""From records to the files of a leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from osrbench.errors import OsrbenchError, refuse, suggest
from osrbench.leaderboards.formats import GENERATED, comma_separated, latex, markdown
from osrbench.leaderboards.ranking import Standings, rank
from osrbench.leaderboards.site import page
from osrbench.leaderboards.verify import Places, check_all
from osrbench.storage import atomic, cache

TABLES = {"md": markdown, "csv": comma_separated, "tex": latex}
FORMATS = (*TABLES, "html")
PAGE = "index.html"


def _files(rankings: Sequence[Standings], out: Path, formats: Sequence[str]) -> dict[Path, bytes]:
    names = {f"leaderboard.{kind}": write for kind, write in TABLES.items() if kind in formats}
    texts = {out / r.name / name: write(r) for r in rankings for name, write in names.items()}
    if "html" in formats:
        texts[out / PAGE] = page(rankings, list(names))
    return {path: text.encode() for path, text in texts.items()}


def _is_ours(path: Path) -> bool:
    start = path.read_bytes()[:400]
    return GENERATED.encode() in start or b"kind,rank,tied_with_best" in start


def _stale(files: dict[Path, bytes]) -> list[str]:
    return [
        f"{path} is missing or out of date. Run this command without --check."
        for path, data in files.items()
        if not path.is_file() or path.read_bytes().replace(b"\r\n", b"\n") != data
    ]


def leaderboard(
    places: Places,
    out: str | Path | None = None,
    formats: Sequence[str] = FORMATS,
    check: bool = False,
) -> list[Standings]:
    """Verify the records in these folders, and rank those of each task.

    `out` gets a site, and a folder of tables for each task. With `check`, nothing is written, and
    it is an error if a file there is not what would be written.
    """
    refuse([f"No format {f!r}. {suggest(f, FORMATS)}" for f in formats if f not in FORMATS])
    if check and out is None:
        raise OsrbenchError("--check needs the folder to check. Add --out.")
    with cache.bounded():
        rankings = rank(check_all(places, cached=True))
    if not rankings:
        raise OsrbenchError("There is no record to rank. Add one with osrbench run --board.")
    if out is None:
        return rankings
    files = _files(rankings, Path(out).expanduser(), formats)
    if check:
        refuse(_stale(files))
        return rankings
    others = [path for path in files if path.exists() and not _is_ours(path)]
    refuse([f"{path} is not a leaderboard's file. Choose another --out." for path in others])
    for path, data in files.items():
        atomic.write_file(path, data)
    return rankings


def refresh_tables(board: str | Path) -> None:
    """Bring the tables in a board's own folder up to date with its records."""
    folder = Path(board).expanduser().resolve()
    leaderboard(folder, folder.parent, list(TABLES))
