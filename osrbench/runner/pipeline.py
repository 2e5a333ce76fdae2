"""The run: data -> task -> features -> scores -> metrics -> record."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from osrbench.console import progress
from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.datasets.manifest import DatasetSpec
from osrbench.errors import OsrbenchError, explain, refuse
from osrbench.features.embedded import FoldFeatures, embed_folds
from osrbench.leaderboards.board import FIXED_THRESHOLD, RECORDS, load_board
from osrbench.metrics.bootstrap import METRIC_VERSION, evaluate
from osrbench.metrics.confusion import confusion
from osrbench.records.names import name_for
from osrbench.records.precision import shortened
from osrbench.records.provenance import describe
from osrbench.records.schema import Record
from osrbench.records.store import build_record, load_intact, write_record
from osrbench.runner.boards import board_problems
from osrbench.runner.detection import fitted
from osrbench.runner.experiment import Experiment, prepare
from osrbench.runner.request import DetectorSpec, Options, Request, listed
from osrbench.runner.selection import select
from osrbench.runner.tables import projection, score_fold
from osrbench.storage import atomic, cache
from osrbench.storage.hashing import digest, plain


class DetectorsFailed(OsrbenchError):
    """Some detectors failed. The others finished, and `records` holds theirs."""

    records: Sequence[Record] = ()


def run(
    dataset: DatasetSpec | None = None,
    detector: DetectorSpec | Sequence[DetectorSpec] = (),
    *,
    board: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> list[Record]:
    """Benchmark one detector, several, or "all" on a dataset, and return a record for each.

    With a `board`, the task is the board's, and so is `out`, which is otherwise "results".
    A request that `out` already answers is read from there, unless `overwrite` is set.
    """
    asked, timings = listed(detector), dict[str, float]()
    refuse([] if asked else ["Name at least one detector."])
    named = [registry.create(Detector, spec) for spec in asked if spec != "all"]
    with cache.bounded():
        with _timed(timings, "data"):
            experiment, out = set_up({"dataset": dataset, **options}, board, out)
        detectors, failures = select(named, "all" in asked, experiment)
        wanted = by_record_name(experiment, detectors)
        records = {n: load_intact(out / n) for n in wanted if (out / n).exists() and not overwrite}
        pending, cause = [name for name in wanted if name not in records], None

        if pending:
            with _timed(timings, "embedder"):
                folds = embed_folds(experiment)
            points = projection(experiment, folds[0])
        for name in progress(pending, "Detectors"):
            try:
                fields, scores = benchmark(experiment, folds, *wanted[name], dict(timings))
                record, files = build_record(fields | {"name": name}, scores, points)
                refuse([FIXED_THRESHOLD] if board and record.fixed_thresholds else [])
            except Exception as error:
                failures.append(f"{wanted[name][1]['name']} failed: {explain(error)}")
                cause, folds = error, embed_folds(experiment)  # it may have spoilt them
            else:
                records[name] = write_record(out, record, files)

    finished = [records[name] for name in wanted if name in records]
    if failures:
        failed = DetectorsFailed(*failures)
        failed.records = finished
        raise failed from cause
    return finished


def set_up(
    arguments: dict[str, Any], board: str | Path | None, out: str | Path | None, **how: bool
) -> tuple[Experiment, Path]:
    """The experiment that `run`'s arguments ask for, and the folder of its records."""
    target = load_board(board) if board else None
    given = {name: value for name, value in arguments.items() if value is not None}
    if not (target or "dataset" in given):
        raise OsrbenchError("Name the data with --dataset, or a board with --board.")
    folder = Path(out or (target.folder / RECORDS if target else "results")).expanduser()
    request = Request(**(target.options if target else {}) | given)
    experiment = prepare(request, atomic.unwritable(folder), **how)
    refuse(list(board_problems(experiment, target)) if target else [])
    return experiment, folder


def by_record_name(
    experiment: Experiment, detectors: Sequence[Detector]
) -> dict[str, tuple[Detector, dict[str, Any]]]:
    """Each detector and its description, by the name that its record has."""
    described = [(each, describe(each)) for each in detectors]
    return {name_for(experiment.description, d[1], METRIC_VERSION): d for d in described}


def benchmark(
    experiment: Experiment,
    folds: Sequence[FoldFeatures],
    detector: Detector,
    about: dict[str, Any],
    timings: dict[str, float],
) -> tuple[dict[str, Any], pd.DataFrame]:
    """One detector's record fields and scores table."""
    tables, thresholds, chosen = [], [], []
    with _timed(timings, "detector"):
        for number, fold in enumerate(folds):
            with fold.guarded():
                ready = fitted(detector, experiment.context, fold.train, fold.validation)
                table, threshold = score_fold(experiment, number, fold, ready)
            tables.append(table)
            thresholds.append(threshold)
            chosen.append(ready.chosen)
    # In this order the table packs a fifth smaller.
    scores = pd.concat(tables).sort_values(["set", "id", "fold"], ignore_index=True)
    scores["score"] = shortened(scores["score"].to_numpy(), thresholds)
    calibrated = ready.fixed_threshold() is None
    with _timed(timings, "metrics"):
        fixed = None if calibrated else thresholds
        metrics = evaluate(scores, experiment.request.reject_rate, fixed)
    embedder = {"linear_probe": folds[0].probed, "chosen": [fold.chosen for fold in folds]}
    fields = experiment.description | {
        "schema_version": 1,
        "metric_version": METRIC_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "embedder": experiment.description["embedder"] | embedder,
        "detector": about | {"calibrated": calibrated, "chosen": plain(chosen)},
        "thresholds": thresholds,
        "metrics": metrics,
        "confusion": confusion(scores, experiment.task.classes),
        "timings": timings,
        "features_hash": digest([fold.hash for fold in folds]),
    }
    return fields, scores


@contextmanager
def _timed(timings: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[name] = round(time.perf_counter() - start, 3)
