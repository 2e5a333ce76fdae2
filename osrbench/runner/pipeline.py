"""The run: for each task, embedder and seed, plan an experiment and complete it."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from osrbench.console import say
from osrbench.contracts import registry
from osrbench.contracts.detector import Detector
from osrbench.contracts.embedder import Embedder
from osrbench.contracts.request import DatasetSpec, DetectorSpec, Request, listed
from osrbench.errors import OsrbenchError, a_few, collecting, exits_refused, refuse
from osrbench.leaderboards.board import load_board
from osrbench.records.schema import Record
from osrbench.records.verify import verify_record
from osrbench.runner.completion import complete
from osrbench.runner.placing import destination, place
from osrbench.runner.planning import GROUPS, Experiment, choose_detectors, plan, unmet_needs
from osrbench.runner.scoring import timed
from osrbench.runner.variants import passed_over, variants
from osrbench.storage import atomic, cache
from osrbench.storage.outputs import RESULTS

REPEATABLE = ("embedder", "features", "seed")


class DetectorsFailed(OsrbenchError):
    """Some detectors or tasks failed. The others finished, and `records` holds theirs."""

    records: Sequence[Record] = ()


def _stored(folder: Path) -> Record:
    try:
        return verify_record(folder).record
    except OsrbenchError as error:
        raise OsrbenchError(f"{error} Replace the record with --overwrite.") from None


def _records(
    experiment: Experiment,
    detectors: Iterable[Detector],
    out: Path,
    overwrite: bool,
    timings: dict[str, float],
    failures: list[str],
) -> list[Record]:
    """Each detector's record, whether `out` has it already or it is made now."""
    placed = [place(experiment, d, out) for d in detectors]
    if held := [] if overwrite else [each.about.name for each in placed if each.holders]:
        say(
            f"The board keeps its records of {a_few(held)}, which other code, images or libraries "
            f"made, and this run's go to {RESULTS}. Add --overwrite to replace the board's, or "
            "raise the plugin's revision to add a new entry."
        )
        placed = [place(experiment, p.detector, RESULTS) if p.holders else p for p in placed]
    wanted = {each.folder: each for each in placed}
    records = {folder: _stored(folder) for folder in wanted if folder.exists() and not overwrite}
    pending = [each for folder, each in wanted.items() if folder not in records]
    records |= {each.folder: each for each in complete(experiment, pending, failures, timings)}
    return [records[folder] for folder in wanted if folder in records]


def _methods(options: dict[str, Any]) -> list[dict[str, Any]]:
    """Each embedder or set of published features with each seed, checked before any work."""
    embedders, features, seeds = (listed(options.pop(name, None)) for name in REPEATABLE)
    sources = [{"embedder": registry.create(Embedder, spec)} for spec in embedders]
    sources += [{"features": name} for name in features]
    refuse(["--features takes the place of --embedder."] if embedders and features else [])
    for seed in seeds:
        Request(seed=seed)
    return [each | {"seed": seed} for each in sources or [{}] for seed in seeds or [None]]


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

    `options` are those of `osrbench run`. With several embedders or seeds, a suite as `board`, or
    `unknown="each"`, there is a record for every combination. With a `board`, the task is the
    board's, and so is `out`, which is otherwise "results". A request that `out` already answers
    is read from there, unless `overwrite` is set.
    """
    asked, records, failures, left_out = listed(detector), list[Record](), list[str](), list[str]()
    refuse([] if asked else ["Name at least one detector."])
    say_once = functools.cache(say)
    with exits_refused(), cache.bounded():
        named = [registry.create(Detector, spec) for spec in asked if spec not in GROUPS]
        methods, options["dataset"] = _methods(options), dataset
        jobs = list(itertools.product(methods, variants(options, board)))
        for number, (method, task) in enumerate(jobs, 1):
            if len(jobs) > 1:
                say(f"[{number}/{len(jobs)}] {task.name}")
            target, timings = load_board(task.board) if task.board else None, dict[str, float]()
            folder = destination(target, out)
            try:
                with timed(timings, "data"):
                    asking = options | method | task.changes
                    experiment = plan(asking, target, atomic.unwritable(folder))
            except OsrbenchError as error:
                left_out += [passed_over(task, error)] if task.optional else []
                failures += [] if task.optional else error.problems
                continue
            with collecting(failures):
                experiment.require_place(folder)
                refuse([problem for each in named for problem in unmet_needs(each, experiment)])
                chosen = choose_detectors(asked, experiment, failures, say_once)
                records += _records(experiment, chosen, folder, overwrite, timings, failures)
    for reason in dict.fromkeys(left_out if records else ()):
        say(reason)
    records = list({record.folder: record for record in records}.values())
    if failures or not records:
        failed = DetectorsFailed(*dict.fromkeys(failures or left_out))
        failed.records = records
        raise failed
    return records
