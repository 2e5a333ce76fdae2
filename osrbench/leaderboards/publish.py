"""From records to the files of a leaderboard."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from osrbench.errors import OsrbenchError, refuse, suggest
from osrbench.leaderboards.finding import Places, absolute, find
from osrbench.leaderboards.formats import GENERATED, comma_separated, markdown
from osrbench.leaderboards.latex import latex
from osrbench.leaderboards.ranking import Standings, division, rank
from osrbench.leaderboards.suite import suites_around
from osrbench.leaderboards.verify import check_all
from osrbench.leaderboards.view import View
from osrbench.records.schema import Record
from osrbench.records.verify import Depth
from osrbench.storage import atomic, cache, outputs
from osrbench.storage.paths import expanded
lazy from osrbench.leaderboards import site

TABLES = {"md": markdown, "csv": comma_separated, "tex": latex}
FORMATS = (*TABLES, "html")


def _files(
    rankings: Sequence[Standings], out: Path, formats: Sequence[str], repository: str | None = None
) -> dict[Path, bytes]:
    writers = {kind: write for kind, write in TABLES.items() if kind in formats}
    texts = {
        out / each.name / f"leaderboard.{kind}": write(each)
        for each in rankings
        for kind, write in writers.items()
    }
    if "html" in formats:
        texts |= site.files(rankings, out, writers, repository)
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


def _write(files: dict[Path, bytes]) -> None:
    others = [path for path in files if path.exists() and not _is_ours(path)]
    refuse([f"{path} is not a leaderboard's file. Choose another --out." for path in others])
    for path, data in files.items():
        atomic.write_file(path, data)


def _ranked(places: Places, depth: Depth, view: View) -> list[Standings]:
    found = find(places)
    with cache.bounded():
        return rank(check_all(found, depth, view), found.suites, view)


def leaderboard(
    places: Places,
    out: str | Path | None = None,
    formats: Sequence[str] = FORMATS,
    check: bool = False,
    rank_by: str | None = None,
    columns: str | Sequence[str] = (),
    top: int | None = None,
    repository: str | None = None,
) -> list[Standings]:
    """Verify the records in these folders, and rank those of each task and each suite.

    `out` gets a site, and a folder of tables for each ranking. With `check`, nothing is written,
    and it is an error if a file there is not what would be written. `rank_by` and `columns` name
    metrics, `top` limits the rows, and `repository` is the address that the site links to.
    """
    refuse([f"No format {f!r}. {suggest(f, FORMATS)}" for f in formats if f not in FORMATS])
    if check and out is None:
        raise OsrbenchError("--check needs the folder to check. Add --out.")
    refuse([] if out is None else outputs.misplaced(expanded(out)))
    view = replace(View.of(rank_by, columns, top), curves=out is not None and "html" in formats)
    if not (rankings := _ranked(places, "cached", view)):
        raise OsrbenchError("There is no record to rank. Add one with osrbench run --board.")
    if out is not None:
        files = _files(rankings, expanded(out), formats, repository)
        if check:
            refuse(_stale(files))
        else:
            _write(files)
    return rankings


def refresh_tables(*boards: str | Path, like: Record | None = None) -> Standings | None:
    """Bring the tables of boards or suites up to date, with those of the suites around them.

    Returns the first's main ranking, or the one for entries `like` this record, if there is any.
    Every figure that is ranked is computed again, but the intervals that records state are left
    to `verify`.
    """
    folders, roots = [absolute(board) for board in boards], dict[Path, list[Path]]()
    for folder in folders:
        roots.setdefault([folder, *suites_around(folder)][-1], []).append(folder)
    first, suffix = None, division(like) if like else ""
    for root, changed in roots.items():
        rankings = [
            each
            for each in _ranked(root, "light", View())
            if (home := each.folder)
            and any(home.is_relative_to(f) or f.is_relative_to(home) for f in changed)
        ]
        _write(_files(rankings, root.parent, list(TABLES)))
        wanted = (s for s in rankings if s.folder == folders[0] and division(s.example) == suffix)
        first = first or next(wanted, None)
    return first
