"""Carry out an experiment: get its features, then score each detector and write its record."""

import os
import shutil
import traceback
from collections.abc import Sequence

from osrbench.console import progress
from osrbench.errors import explain, refuse
from osrbench.features.source import FoldFeatures
from osrbench.leaderboards.board import FIXED_THRESHOLD
from osrbench.leaderboards.suite import suites_around
from osrbench.records import parquet
from osrbench.records.schema import Record
from osrbench.records.store import FILES, build_record, shared_projection, write_record
from osrbench.runner.nearest import nearest_training
from osrbench.runner.placing import Placement
from osrbench.runner.planning import Experiment
from osrbench.runner.projection import projection
from osrbench.runner.scoring import features_hash, score, timed
from osrbench.storage.outputs import foreign


def _points(experiment: Experiment, folds: list[FoldFeatures], first: Placement) -> bytes:
    shared = shared_projection(first.folder.parent, features_hash(folds))
    if first.on_board and shared.is_file():
        return shared.read_bytes()
    return parquet.encode(projection(experiment.source.task, folds[0]))


def complete(
    experiment: Experiment,
    placements: Sequence[Placement],
    failures: list[str],
    timings: dict[str, float],
) -> list[Record]:
    """A detector that fails is added to `failures`, and does not stop the others."""
    if not placements:
        return []
    replaced = [folder for each in placements for folder in (each.folder, *each.holders)]
    refuse([problem for folder in replaced for problem in foreign(folder, FILES)])
    with timed(timings, "embedder"):
        folds = experiment.features()
    first = max(placements, key=lambda each: each.on_board)
    tables = {"projection": _points(experiment, folds, first)}
    if experiment.setup.source.origin != "supplied":
        tables["neighbours"] = parquet.encode(nearest_training(experiment.source.task, folds))
    records = []
    for each in progress(placements, "Detectors"):
        try:
            fields, scores = score(experiment, folds, each.detector, each.about, dict(timings))
            fields |= {"name": each.folder.name, "projection_shared": each.on_board}
            in_suite = each.on_board and any(suites_around(each.folder.parents[1]))
            record, files = build_record(fields, scores, in_suite, **tables)
            refuse([FIXED_THRESHOLD] if experiment.board and record.fixed_thresholds else [])
        except (Exception, SystemExit) as error:
            failures.append(f"{each.about.name} failed: {explain(error)}")
            if os.environ.get("OSRBENCH_DEBUG"):
                traceback.print_exception(error)
            folds = experiment.features()  # it may have spoilt them
            continue
        records.append(write_record(each.folder.parent, record, files))
        for folder in {*each.holders} - {each.folder}:
            shutil.rmtree(folder)
    return records
