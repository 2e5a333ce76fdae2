"""Paired differences. Both sides draw the same groups in every bootstrap round."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from osrbench.errors import OsrbenchError
from osrbench.metrics import catalogue
from osrbench.metrics.bootstrap import intervals
from osrbench.records.schema import Metric, Record
from osrbench.records.verify import VerifiedRecord


@dataclass(frozen=True)
class Difference:
    """The first figure less the second, with its 95% interval."""

    first: Metric
    second: Metric
    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, and otherwise 0."""
        return (self.low > 0) - (self.high < 0)


def _task_of(record: Record) -> str:
    options = record.protocol.options
    return (
        f"{record.dataset.name}, {record.task.split}, {options.folds} of the folds, "
        f"split seed {options.split_seed}, task {record.task.hash[:8]}"
    )


def require_one_task(first: VerifiedRecord, second: VerifiedRecord) -> None:
    ours, theirs = first.record, second.record
    if ours.task.hash != theirs.task.hash:
        raise OsrbenchError(
            f"{ours.name} ({_task_of(ours)}) and {theirs.name} ({_task_of(theirs)}) are of "
            "different tasks. Run both with the same dataset, split and unknown classes."
        )
    if first.samples != second.samples:
        raise OsrbenchError(
            f"{ours.name} and {theirs.name} state one task, and have scored different samples."
        )


def paired(
    first: Mapping[str, Metric], second: Mapping[str, Metric], gaps: Mapping[str, np.ndarray]
) -> dict[str, Difference]:
    """`gaps` holds the rounds of the first less those of the second."""
    return {key: Difference(first[key], second[key], **gap) for key, gap in intervals(gaps).items()}


def differences(first: VerifiedRecord, second: VerifiedRecord) -> dict[str, Difference]:
    require_one_task(first, second)
    ours, theirs = first.record, second.record
    shared = {(far.name, far.hash) for far in theirs.far}
    others = {far.name for far in ours.far if (far.name, far.hash) not in shared}
    keys = [k for k in ours.metrics if k in theirs.metrics and catalogue.parse(k).set not in others]
    a, b = first.rounds(keys), second.rounds(keys)
    return paired(ours.metrics, theirs.metrics, {key: a[key] - b[key] for key in keys})
