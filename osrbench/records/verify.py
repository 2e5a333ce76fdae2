"""All that can be checked about one record, from its files alone."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from osrbench.errors import OsrbenchError, refuse
from osrbench.metrics import bootstrap, catalogue
from osrbench.metrics.columns import Columns, Scores
from osrbench.metrics.figures import Figures
from osrbench.records import checks, referrals
from osrbench.records.entry import name_for, prefix
from osrbench.records.schema import Record, Setup
from osrbench.records.store import (
    checksum,
    load_neighbours,
    load_projection,
    load_record,
    load_scores,
)
from osrbench.storage import cache
from osrbench.storage.hashing import digest

IDENTITY = ["set", "id", "fold", "part", "label", "group"]
EDITED = "Its settings have been edited: they do not give its hashes."

type Rules = Callable[[Record, pd.DataFrame | None], Iterable[str]]
type Depth = Literal["fresh", "cached", "light"]
"""Its bootstrap is run again always, or for scores not seen before. A light check reads no rows."""


@dataclass(frozen=True, eq=False)
class VerifiedRecord:
    """A record that has passed. Its scores stay on the disk, since a suite has thousands."""

    record: Record
    drawn: Figures = field(default_factory=dict, kw_only=True)

    @property
    def scores(self) -> pd.DataFrame:
        return load_scores(self.record)

    @cached_property
    def unknown_groups(self) -> int:
        """How many independent samples of the held-out classes it tested."""
        scores = self.scores
        return scores["group"][scores["set"] == "near"].nunique()

    @cached_property
    def samples(self) -> str:
        """Equal for records that have scored the same samples of the dataset."""
        rows = self.scores[IDENTITY]
        rows = rows[rows["set"].isin(["known", "near"])].sort_values(["fold", "id"])
        return digest([rows[name].tolist() for name in IDENTITY])

    def rounds(self, keys: Sequence[str], scores: Scores | None = None) -> Figures:
        """These metrics on the table itself, then in rounds that all of a dataset's tasks share."""
        if lacking := [key for key in keys if key not in self.drawn]:
            self.drawn.update(_shared_rounds(self.record, lacking, scores))
        return {key: self.drawn[key] for key in keys}


def _grouped_by_id(scores: pd.DataFrame) -> pd.DataFrame:
    """Group numbers that hold in every task with these samples, whichever others it has."""
    hashes = pd.util.hash_pandas_object(scores["id"], index=False)
    return scores.assign(group=hashes.groupby(scores["group"]).transform("min"))


def _shared_rounds(record: Record, keys: Sequence[str], scores: Scores | None) -> Figures:
    options, fixed = record.protocol.options, record.fixed_thresholds
    # A dataset goes by its classes here, since two files of arrays may hold the same samples.
    classes = digest(sorted({*record.task.classes, *options.unknown, *options.exclude}))
    # Datasets with other classes may be cut from one given test set, as CIFAR+10's splits are.
    family = "given" if record.task.split == "given" else classes

    def compute() -> Figures:
        # Probabilities are a second file, which few metrics need.
        theirs = catalogue.titles("calibration") | catalogue.titles("referral")
        needed = any(catalogue.parse(key).name in theirs for key in keys)
        without = {} if needed else {"probabilities_hash": None}
        table = load_scores(record.model_copy(update=without)) if scores is None else scores
        table = _grouped_by_id(Columns.of(table).scores) if family == "given" else table
        found = bootstrap.replicates(table, options.reject_rate, fixed, keys=keys, family=family)
        # One task's round that drew no unknown must not leave a whole suite's round undefined.
        return {key: np.where(np.isnan(each), each[0], each) for key, each in found.items()}

    rounds = cache.arrays("rounds", digest(_inputs(record), family, keys), compute)
    values = {key: {"value": each[0]} for key, each in rounds.items()}
    refuse([f"{record.folder}: {problem}" for problem in checks.metrics(record, values, keys)])
    return rounds


def _inputs(record: Record) -> str:
    rate, fixed = record.protocol.options.reject_rate, record.fixed_thresholds
    shared = record.samples_hash, record.predictions_hash, record.probabilities_hash
    return digest(record.scores_hash, *shared, rate, fixed, bootstrap.METRIC_VERSION)


def first_version_name(record: Record) -> str:
    """Version 1 has no checksum, and its name hashes all that was known before training."""
    fitted = {"chosen", "linear_probe", "calibrated"}
    fields = record.model_dump(
        mode="json",
        include={*Setup.model_fields, "detector"},
        exclude={"embedder": fitted, "detector": fitted},
        exclude_unset=True,
    )
    detector = fields.pop("detector")
    hashed = digest(fields, detector, record.metric_version)[:12]
    return prefix(record, record.detector) + hashed


def _is_unedited(record: Record) -> bool:
    if record.schema_version == 1:
        return record.name == first_version_name(record)
    named = record.name.startswith(name_for(record, record.detector))
    return named and record.checksum == checksum(record)


def _evaluated(record: Record, table: Columns, depth: Depth) -> dict[str, dict[str, float]]:
    def evaluate() -> dict[str, dict[str, float]]:
        rate = record.protocol.options.reject_rate
        return bootstrap.evaluate(table, rate, record.fixed_thresholds)

    return evaluate() if depth == "fresh" else cache.value("metrics", _inputs(record), evaluate)


def verify_record(
    folder: Path,
    depth: Depth = "fresh",
    rules: Rules = lambda *_: (),
    ranked: Callable[[Record], Sequence[str]] | None = None,
) -> VerifiedRecord:
    """Raises an error with the problems of the first stage that has any.

    `rules` names further problems, such as those of a board. `ranked` names the metrics whose
    rounds will be needed, which are drawn while the scores are at hand.
    """

    def stage(*found: Iterable[str]) -> None:
        if problems := [f"{folder}: {problem}" for problem in itertools.chain(*found)]:
            raise OsrbenchError(*problems)

    record = stated = load_record(folder)
    stage(checks.fields(record))
    if depth == "light":
        stage(rules(record, None))
        table = None
    else:
        table = Columns(load_scores(record))
        stage(rules(record, table.scores), checks.rows(record, table))
        stage(checks.decisions(record, table))
        record = referrals.checkable(record, table)
        stage(referrals.problems(record, table))
        load_projection(record)
        load_neighbours(record)
        stage(checks.metrics(record, _evaluated(record, table, depth), record.metrics))
    stage([] if _is_unedited(stated) else [EDITED])
    verified = VerifiedRecord(record)
    if ranked:
        verified.rounds(ranked(record), table)
    return verified
