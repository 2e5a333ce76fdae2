"""Verify records, and run their detectors again on the published features."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from osrbench.console import progress, say
from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.datasets.inputs import listed_samples
from osrbench.errors import OsrbenchError, a_few, explain, refuse
from osrbench.features.published import Unavailable
from osrbench.features.source import FoldFeatures
from osrbench.leaderboards.board import load_board
from osrbench.leaderboards.verify import Places
from osrbench.leaderboards.verify import verify as verify_files
from osrbench.metrics import catalogue
from osrbench.metrics.bootstrap import replicates
from osrbench.records.entry import label, reading
from osrbench.records.schema import Record
from osrbench.records.store import load_record, load_scores
from osrbench.runner.planning import Experiment, plan
from osrbench.runner.scoring import score_folds

SCORE_TOLERANCE = 1e-3
"""Of the range of the middle 90% of the scores, plus of the score itself."""
STRAY_SHARE = 0.01
"""Rounding may tip this share of the samples over an edge, such as another neighbour."""
FIGURE_TOLERANCE = 0.005
COMPARED = {"top1", "auroc", "oscr"}


class _CannotRun(Exception):
    """Why a record cannot be run again here, which is no fault of the record."""


def _detector(record: Record) -> Detector:
    about = record.detector
    if about.name not in registry.installed("detector"):
        raise _CannotRun("the detector is not installed")
    try:
        changed = {name: value for name, value in about.options.items() if name in about.changed}
        detector = registry.build(Detector, about.name, changed)
    except OsrbenchError as error:
        raise _CannotRun(str(error).rstrip(".")) from None
    if detector.revision != about.revision:
        raise _CannotRun(f"revision {detector.revision} of the detector is installed")
    return detector


def _differences(record: Record, again: pd.DataFrame) -> Iterator[str]:
    order = ["set", "id", "fold"]
    stored, again = (t.sort_values(order, ignore_index=True) for t in (load_scores(record), again))
    low, high = np.quantile(again["score"], [0.05, 0.95])
    tolerance = SCORE_TOLERANCE * (high - low + 0.1 * again["score"].abs())
    strays = (stored["score"] - again["score"]).abs() > tolerance
    strays |= stored["predicted"] != again["predicted"]
    for name in again.filter(regex=r"^(confidence|brier|protect\.)"):
        ours, theirs = again[name], stored.get(name, again[name])
        strays |= ~np.isclose(theirs, ours, rtol=0.03, atol=0.005 * ("." not in str(name)))
    if strays.mean() > STRAY_SHARE:
        yield f"{strays.sum():,} of its {len(stored):,} samples get another score or class."
    found = replicates(again, rounds=0)
    for key, metric in record.metrics.items():
        compared = catalogue.parse(key).name in COMPARED
        if compared and abs(metric.value - found[key][0]) > FIGURE_TOLERANCE:
            yield f"{key} is {found[key][0]:.4f}, not {metric.value:.4f}."


@functools.lru_cache(maxsize=1)
def _published(board: Path, name: str, *inputs: str) -> tuple[Experiment, list[FoldFeatures]]:
    experiment = plan({"features": name, "input": inputs}, load_board(board))
    return experiment, experiment.features()


@functools.lru_cache(maxsize=1)
def _has_table(board: Path) -> bool:
    try:
        return bool(listed_samples(load_board(board).settings.dataset, None))
    except OsrbenchError:
        return False


def _problems(record: Record, board: Path | None) -> list[str]:
    if record.source.origin != "published":
        raise _CannotRun("the features are not published")
    if board is None:
        raise _CannotRun("the record is on no board")
    detector = _detector(record)
    if record.inputs and not _has_table(board):
        raise _CannotRun(f"their inputs need the table of {record.dataset.name}")
    try:
        experiment, folds = _published(board, record.source.name, *record.inputs)
    except Unavailable as error:
        raise _CannotRun(str(error).rstrip(".")) from None
    setup = experiment.setup
    stated = [
        (s.source, label(s.embedder), s.embedder.pretraining, s.seed) for s in (setup, record)
    ]
    if stated[0] != stated[1]:
        return [f"the board's features {record.source.name} are not those that it names."]
    if setup.inputs_hash != record.inputs_hash:
        return [f"the table of {record.dataset.name} here has other values than those it read."]
    return list(_differences(record, score_folds(experiment, folds, detector).table))


def _rerun(boards: dict[Path, Path | None]) -> None:
    problems, skipped, count = list[str](), defaultdict[str, list[Record]](list), 0
    records = {folder: load_record(folder) for folder in boards}
    # In this order, those that share their features follow each other.
    order = sorted(
        boards, key=lambda f: (str(boards[f]), records[f].source.name, records[f].inputs)
    )
    for folder in progress(order, "Running again"):
        record, board = records[folder], boards[folder]
        try:
            found = _problems(record, board)
            count += 1
        except _CannotRun as reason:
            skipped[str(reason)].append(record)
            continue
        except (Exception, SystemExit) as error:
            _published.cache_clear()  # the detector may have spoilt the features
            found = [explain(error)]
        problems += [f"{folder}: Run again, {problem}" for problem in found]
    _published.cache_clear()
    _has_table.cache_clear()
    say(f"Records run again: {count:,}.")
    for why, left in skipped.items():
        entries = defaultdict[str, set[str]](set)
        for each in left:
            entries[label(each.embedder) + reading(each.inputs)].add(label(each.detector))
        say(f"Not run again, since {why} ({len(left):,} records):")
        for embedder, detectors in sorted(entries.items()):
            say(f"  {embedder} + {a_few(sorted(detectors), 200)}")
    refuse(problems)


def verify(places: Places, rerun: bool = False) -> dict[Path, Path | None]:
    """Check every record in these folders, and raise `OsrbenchError` if any fails.

    With `rerun`, each installed detector also runs again on its board's published features, and
    must give the record's scores. Those that cannot be run are named on standard error.
    Returns each record's folder, with that of the board whose task it was checked against.
    """
    boards = verify_files(places)
    if rerun:
        _rerun(boards)
    return boards
