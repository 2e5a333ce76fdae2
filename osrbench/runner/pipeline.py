"""The run: data -> task -> features -> scores -> metrics -> record."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from osrbench import registry
from osrbench.console import progress, say
from osrbench.contracts.detector import Detector
from osrbench.data.manifest import DatasetSpec
from osrbench.errors import OsrbenchError, explain, refuse, some
from osrbench.metrics.bootstrap import METRIC_VERSION, evaluate
from osrbench.metrics.confusion import confusion
from osrbench.records.schema import Record
from osrbench.records.store import load_whole, seal, write_record
from osrbench.runner.detection import fitted
from osrbench.runner.embedding import Fit, FoldFeatures
from osrbench.runner.experiment import Experiment, prepare
from osrbench.runner.provenance import describe
from osrbench.runner.request import DetectorSpec, Options, Request, listed
from osrbench.runner.tables import projection, score_fold
from osrbench.storage import atomic, cache
from osrbench.storage.hashing import digest, plain


class DetectorsFailed(OsrbenchError):
    """Some detectors failed. The others finished, and `records` holds theirs."""

    records: Sequence[Record] = ()


def run(
    dataset: DatasetSpec,
    detector: DetectorSpec | Sequence[DetectorSpec],
    *,
    out: str | Path = "results",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> list[Record]:
    """Benchmark one detector, several, or "all" on a dataset, and return a record for each.

    A request that `out` already answers is read from there, unless `overwrite` is set.
    """
    out, timings = Path(out).expanduser(), dict[str, float]()
    asked = listed(detector)
    named = [registry.create(Detector, spec) for spec in asked if spec != "all"]
    refuse([] if asked else ["Name at least one detector."])
    with cache.bounded():
        with _timed(timings, "data"):
            experiment = prepare(Request(dataset, **options), atomic.unwritable(out))
        refuse([problem for each in named for problem in unmet_needs(each, experiment)])
        failures: list[str] = []
        cause = None
        everything = list(_all_detectors(experiment, failures)) if "all" in asked else []
        described = [(each, describe(each)) for each in (*named, *everything)]
        wanted = {_record_name(experiment, about): (each, about) for each, about in described}
        done = [] if overwrite else [name for name in wanted if (out / name).exists()]
        records = {name: load_whole(out / name) for name in done}

        if pending := [name for name in wanted if name not in records]:
            with _timed(timings, "embedder"):
                folds = [Fit(experiment, n).features() for n in range(len(experiment.task.parts))]
            points = projection(experiment, folds[0])
        for name in progress(pending, "Detectors"):
            try:
                fields, scores = benchmark(experiment, folds, *wanted[name], dict(timings))
            except Exception as error:
                failures.append(f"{wanted[name][1]['name']} failed: {explain(error)}")
                cause = error
            else:
                records[name] = write_record(out, *seal(fields | {"name": name}, scores, points))

    finished = [records[name] for name in wanted if name in records]
    if failures:
        failed = DetectorsFailed(*failures)
        failed.records = finished
        raise failed from cause
    return finished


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
            ready = fitted(detector, experiment.context, fold.train, fold.validation)
            table, threshold = score_fold(experiment, number, fold, ready)
            tables.append(table)
            thresholds.append(threshold)
            chosen.append(ready.chosen)
    scores, calibrated = pd.concat(tables, ignore_index=True), ready.fixed_threshold() is None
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


def unmet_needs(detector: Detector, experiment: Experiment) -> list[str]:
    lacking = sorted({detector.space, *detector.needs} - experiment.offers)
    if not lacking:
        return []
    return [
        f"{registry.name_of(detector)} needs {some(lacking)}, and these features have only "
        f"{some(sorted(experiment.offers), 12)}."
    ]


def _all_detectors(experiment: Experiment, failures: list[str]) -> Iterator[Detector]:
    for name in registry.installed("detector"):
        try:
            detector = registry.create(Detector, name)
        except OsrbenchError as error:
            failures.append(str(error))
            continue
        if unmet := unmet_needs(detector, experiment):
            say(f"Skipped: {unmet[0]}")
        else:
            yield detector


def _record_name(experiment: Experiment, detector: dict[str, Any]) -> str:
    about = experiment.description
    names = (about["dataset"]["name"], about["embedder"]["name"], detector["name"])
    slug = "_".join(re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] for name in names)
    return f"{slug}_{digest(about, detector, METRIC_VERSION)[:12]}"


@contextmanager
def _timed(timings: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[name] = round(time.perf_counter() - start, 3)
