"""The run: plan an experiment, get its features, and score each detector."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from osrbench.console import progress, say
from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.request import DatasetSpec, DetectorSpec, listed
from osrbench.errors import OsrbenchError, explain, refuse
from osrbench.leaderboards.board import FIXED_THRESHOLD, RECORDS, Board, load_board
from osrbench.records.schema import Record
from osrbench.records.store import build_record, load_intact, write_record
from osrbench.runner.placing import Placement, place
from osrbench.runner.planning import Experiment, choose_detectors, plan, unmet_needs
from osrbench.runner.projection import projection
from osrbench.runner.scoring import score, timed
from osrbench.storage import atomic, cache

RESULTS = Path("results")


class DetectorsFailed(OsrbenchError):
    """Some detectors failed. The others finished, and `records` holds theirs."""

    records: Sequence[Record] = ()


def destination(board: Board | None, out: str | Path | None) -> Path:
    return Path(out or (board.folder / RECORDS if board else RESULTS)).expanduser()


def complete(
    experiment: Experiment,
    placements: Sequence[Placement],
    failures: list[str],
    timings: dict[str, float],
) -> list[Record]:
    """Score each detector and write its record. One that fails does not stop the others."""
    if not placements:
        return []
    with timed(timings, "embedder"):
        folds = experiment.features()
    points, records = projection(experiment.source.task, folds[0]), []
    for each in progress(placements, "Detectors"):
        try:
            fields, scores = score(experiment, folds, each.detector, each.about, dict(timings))
            record, files = build_record(fields | {"name": each.folder.name}, scores, points)
            refuse([FIXED_THRESHOLD] if experiment.board and record.fixed_thresholds else [])
        except Exception as error:
            failures.append(f"{each.about.name} failed: {explain(error)}")
            folds = experiment.features()  # it may have spoilt them
        else:
            records.append(write_record(each.folder.parent, record, files))
    return records


def run(
    dataset: DatasetSpec | None = None,
    detector: DetectorSpec | Sequence[DetectorSpec] = (),
    *,
    board: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> list[Record]:
    """Benchmark one detector, several, or "all" on a dataset, and return a record for each.

    With a `board`, the task is the board's, and so is `out`, which is otherwise "results".
    A request that `out` already answers is read from there, unless `overwrite` is set.
    """
    asked, timings, failures = listed(detector), dict[str, float](), list[str]()
    refuse([] if asked else ["Name at least one detector."])
    named = [registry.create(Detector, spec) for spec in asked if spec != "all"]
    target = load_board(board) if board else None
    folder, wanted = destination(target, out), dict[Path, Placement]()
    with cache.bounded():
        with timed(timings, "data"):
            experiment = plan({"dataset": dataset, **options}, target, atomic.unwritable(folder))
        refuse([problem for each in named for problem in unmet_needs(each, experiment)])
        for chosen in choose_detectors(asked, experiment, failures):
            found = place(experiment.setup, chosen, folder)
            if found.others and target and not (out or overwrite):
                say(f"The board keeps its record of {found.about.name}. This one goes to results.")
                found = place(experiment.setup, chosen, RESULTS, found.about)
            wanted[found.folder] = found
        pending = [each for path, each in wanted.items() if overwrite or not path.exists()]
        records = {path: load_intact(path) for path in wanted if path.exists() and not overwrite}
        records |= {each.folder: each for each in complete(experiment, pending, failures, timings)}
    for path in records if overwrite else ():
        for replaced in wanted[path].others:
            shutil.rmtree(replaced.folder)
    finished = [records[path] for path in wanted if path in records]
    if failures:
        failed = DetectorsFailed(*failures)
        failed.records = finished
        raise failed
    return finished
